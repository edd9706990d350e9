//! The operations of `db`: Diesel's statements, with listeners around them.

mod by_key;
mod call;
mod read;
mod statements;
mod write;
