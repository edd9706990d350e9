//! `db`, its operations, and the listeners around them.

mod attribute;
mod background;
mod bus;
mod connection;
mod entity_events;
mod fixture;
mod model_shapes;
mod operations;
mod query_events;
mod raw_filters;
mod snapshots;
