//! Every field type arrives in an event as Diesel reads it from the table.

mod built_in;
mod derived;
mod limits;
mod round_trip;
mod samples;
