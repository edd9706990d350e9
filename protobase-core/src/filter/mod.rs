//! What compiled filters call.
//!
//! The macro turns `AND`, `OR` and `NOT` into Rust's own operators, and each comparison into a
//! constant [`Test`]. Evaluating that constant checks it against the field's type, so a mistake is
//! a compile error, and `filter!` gets the same checks as the derive without seeing the struct.

mod check;
mod compare;
mod lookup;
mod test;

pub use check::{Operator, Term};
pub use lookup::{Path, check_changed};
pub use test::{Pattern, Test};
