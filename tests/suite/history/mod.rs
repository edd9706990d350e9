mod as_of;
mod entries;
mod equal_keys;
mod plans;
mod retention;
