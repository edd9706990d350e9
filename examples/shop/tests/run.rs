use std::process::Command;

use diesel_migrations::{EmbeddedMigrations, embed_migrations};
use protobase::testing::TestDatabase;

const MIGRATIONS: EmbeddedMigrations = embed_migrations!();

#[test]
fn shows_all_nine_events_and_no_sensitive_value() {
    let database = TestDatabase::new();
    database.migrate(MIGRATIONS);
    let run = Command::new(env!("CARGO_BIN_EXE_shop"))
        .env("DATABASE_URL", database.url())
        .output()
        .unwrap();
    assert!(run.status.success(), "{}", String::from_utf8_lossy(&run.stderr));

    let shown = String::from_utf8(run.stdout).unwrap();
    let names = shown.lines().filter_map(|line| line.strip_prefix("  orders.")?.split(' ').next());
    assert_eq!(
        names.collect::<Vec<_>>().join(" "),
        "created rush updated statusChanged refundAccountChanged updated large updated statusChanged \
         updated statusChanged reopened deleted undeleted"
    );
    assert!(shown.contains("rollback\n  (no event)"), "{shown}");
    assert!(
        shown.contains(r#"id 1  by u_42   status: "open" → "paid", iban: (sensitive)"#),
        "{shown}"
    );
    assert!(!shown.contains("NL91"));
}
