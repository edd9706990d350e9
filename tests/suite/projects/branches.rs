use std::process::Command;

use diesel_migrations::FileBasedMigrations;
use protobase::testing::TestDatabase;

use super::project::{Project, image_of_insert};

fn git(project: &Project, arguments: &str) -> bool {
    let mut git = Command::new("git");
    git.args([
        "-c",
        "user.name=test",
        "-c",
        "user.email=test@example.com",
        "-c",
        "commit.gpgsign=false",
    ]);
    git.args(arguments.split(' ')).current_dir(project.path("")).output().unwrap().status.success()
}

#[test]
fn two_branches_that_change_one_resource_conflict_until_migrated() {
    let project = Project::library("branching");
    let commit = || {
        assert!(git(&project, "add migrations protobase.lock") && git(&project, "commit -m step"))
    };
    assert!(git(&project, "init -b trunk"));
    project.succeeds("migrate");
    commit();
    for (branch, field) in [("one", "price"), ("two", "size")] {
        assert!(git(&project, &format!("checkout -b {branch} trunk")));
        project.declare("#[events(crud)]", &format!("pub name: String, pub {field}: Option<i32>"));
        project.succeeds("migrate");
        commit();
    }

    assert!(!git(&project, "merge one"));
    project.declare(
        "#[events(crud)]",
        "pub name: String, pub price: Option<i32>, pub size: Option<i32>",
    );
    project.fails("migrate --check --offline", "merge conflict");
    // Taking either side does not hide that the later migration undoes the earlier.
    assert!(git(&project, "checkout --ours protobase.lock"));
    project.fails("migrate --check --offline", "items: it has changed");
    assert!(git(&project, "checkout --merge protobase.lock"));
    project.succeeds("migrate");
    project.succeeds("migrate --check --offline");

    let fresh = TestDatabase::new();
    fresh.migrate(FileBasedMigrations::from_path(project.path("migrations")).unwrap());
    assert_eq!(
        image_of_insert(&fresh, "items", "changes"),
        r#"{"id":1,"name":"a","price":2,"size":3}"#
    );
}
