use std::process::Command;

use diesel_migrations::{EmbeddedMigrations, embed_migrations};
use protobase::testing::TestDatabase;

const MIGRATIONS: EmbeddedMigrations = embed_migrations!();

#[test]
fn prints_what_its_listeners_did() {
    let database = TestDatabase::new();
    database.migrate(MIGRATIONS);
    let mut example = Command::new(env!("CARGO_BIN_EXE_listeners"));
    let output = example.env("DATABASE_URL", database.url()).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    assert_eq!(
        String::from_utf8_lossy(&output.stdout).lines().collect::<Vec<_>>(),
        [
            "log: after.User.create by u_42",
            "mail to ada@example.com: your address is now ada@example.org",
            "log: after.User.update by u_42",
            "log: after.User.delete by u_42",
            "created as ada@example.com",
            "the first delete was vetoed: ada@example.com is an administrator",
        ]
    );
}
