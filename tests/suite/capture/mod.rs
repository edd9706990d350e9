//! Capture and migrations. What depends on the triggers runs against both of their forms.

/// Declares each function as two tests, one per form.
macro_rules! in_both_forms {
    ($($test:ident),* $(,)?) => {
        mod rows {
            $(#[test] fn $test() { super::$test(crate::capture::rig::Form::Rows) })*
        }
        mod statements {
            $(#[test] fn $test() { super::$test(crate::capture::rig::Form::Statements) })*
        }
    };
}

mod backfill;
mod builds;
mod drift;
mod key_order;
mod keys;
mod lineage;
mod old_values;
mod partitions;
mod planning;
mod renames;
mod reverting;
pub mod rig;
mod scrub;
mod search_path;
mod swaps;
mod values;
mod writers;
mod writes;
