mod as_of;
mod entries;
mod plans;
mod retention;
