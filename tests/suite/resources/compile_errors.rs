//! One tiny program per mistake. `TRYBUILD=overwrite` rewrites the expected messages.

#[rustversion::attr(not(stable(1.95)), ignore = "the expected messages are those of rustc 1.95")]
#[test]
fn each_mistake_is_one_clear_error() {
    trybuild::TestCases::new().compile_fail("compile_errors/*/*.rs");
}
