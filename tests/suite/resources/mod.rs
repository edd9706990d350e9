//! `#[derive(Resource)]`: what it declares, which models it fits, and what it refuses.

mod compile_errors;
mod declared_events;
mod descriptors;
pub mod feed;
mod model_shapes;
mod tidy_code;
