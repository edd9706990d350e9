//! Every field type arrives in an event as Diesel reads it from the table.

mod advice;
mod built_in;
mod composite;
mod derived;
mod earlier_labels;
mod limits;
mod round_trip;
mod samples;
