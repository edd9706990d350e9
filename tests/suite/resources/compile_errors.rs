//! One tiny program per mistake. `TRYBUILD=overwrite` rewrites the expected messages.

#[test]
fn each_mistake_is_one_clear_error() {
    trybuild::TestCases::new().compile_fail("compile_errors/*/*.rs");
}
