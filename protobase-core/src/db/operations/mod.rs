//! The operations of `db`: Diesel's statements, with listeners around them.

mod call;
mod read;
mod statements;
mod where_clause;
mod write;
