//! One tiny program per mistake. `TRYBUILD=overwrite` rewrites the expected messages.

#[test]
fn each_mistake_is_one_clear_error() {
    let cases = trybuild::TestCases::new();
    for folder in ["events", "field", "filter", "model"] {
        cases.compile_fail(format!("compile_errors/{folder}/*.rs"));
    }
}
