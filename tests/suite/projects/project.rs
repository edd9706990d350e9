//! A Cargo project in a temporary folder, with a database.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use protobase::testing::TestDatabase;
use tempfile::TempDir;

pub const TABLE: &str = "diesel::table! { items (id) { id -> Int4, name -> Text, price -> Nullable<Int4>, size -> Nullable<Int4> } }\n";
pub const CREATE: &str =
    "create table items (id int primary key, name text not null, price int, size int);";

pub struct Project {
    folder: TempDir,
    pub db: TestDatabase,
}

/// A model of [`TABLE`] with these attributes, and these fields after its key.
pub fn model(attributes: &str, fields: &str) -> String {
    format!(
        "#[derive(diesel::Queryable, protobase::Resource)]\n#[diesel(table_name = items)]\n{attributes}\n\
         pub struct Item {{ pub id: i32, {fields} }}\n"
    )
}

/// Packages share a target folder, so each needs a name of its own.
pub fn manifest(name: &str, more_dependencies: &str) -> String {
    let library = Path::new(env!("CARGO_MANIFEST_DIR")).join("../protobase-core");
    format!(
        "[package]\nname = '{name}'\nversion = '0.1.0'\nedition = '2024'\n\n[dependencies]\n\
         protobase-core = {{ path = '{}', default-features = false }}\n\
         diesel = {{ version = '2.4', features = ['postgres'] }}\n{more_dependencies}\n",
        library.display()
    )
}

impl Project {
    pub fn empty() -> Self {
        let folder = tempfile::Builder::new().prefix("my project ").tempdir().unwrap();
        let lock = Path::new(env!("CARGO_MANIFEST_DIR")).join("../Cargo.lock");
        fs::copy(lock, folder.path().join("Cargo.lock")).unwrap();
        Self { folder, db: TestDatabase::new() }
    }

    /// A library with [`TABLE`] and its migration.
    pub fn library(name: &str) -> Self {
        let project = Self::empty();
        project.write("Cargo.toml", &manifest(name, ""));
        project.write(".env", &format!("DATABASE_URL='{}'", project.db.url()));
        project.write("migrations/2020-01-01-000000_items/up.sql", CREATE);
        project.declare("#[events(crud)]", "pub name: String");
        project
    }

    pub fn declare(&self, attributes: &str, fields: &str) {
        self.write("src/lib.rs", &format!("{TABLE}{}", model(attributes, fields)));
    }

    pub fn path(&self, file: &str) -> PathBuf {
        self.folder.path().join(file)
    }

    pub fn write(&self, file: &str, text: &str) {
        fs::create_dir_all(self.path(file).parent().unwrap()).unwrap();
        fs::write(self.path(file), text).unwrap();
    }

    pub fn read(&self, file: &str) -> String {
        fs::read_to_string(self.path(file)).unwrap()
    }

    /// The names of the migrations, without their versions.
    pub fn migrations(&self, folder: &str) -> Vec<String> {
        let entries = fs::read_dir(self.path(folder)).unwrap();
        let mut names: Vec<_> =
            entries.map(|e| e.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names.iter().map(|name| name.split_once('_').unwrap().1.to_owned()).collect()
    }

    pub fn command(&self, folder: &str, arguments: &str) -> Command {
        let mut command = Command::new(protobase_tests::cli::binary());
        command
            .arg("protobase")
            .args(arguments.split(' '))
            .current_dir(self.path(folder))
            .env_remove("DATABASE_URL")
            .env("CARGO_TARGET_DIR", Path::new(env!("CARGO_TARGET_TMPDIR")).join("projects"))
            .env("CARGO_PROFILE_DEV_DEBUG", "false")
            .env("CARGO_NET_OFFLINE", "true");
        command
    }

    /// Its output, or on failure its output and its errors.
    pub fn run_in(&self, folder: &str, arguments: &str) -> Result<String, String> {
        let output = self.command(folder, arguments).output().unwrap();
        let [out, errors] = [output.stdout, output.stderr].map(|b| String::from_utf8(b).unwrap());
        if output.status.success() { Ok(out) } else { Err(out + &errors) }
    }

    #[track_caller]
    pub fn succeeds(&self, arguments: &str) -> String {
        self.run_in("", arguments).unwrap_or_else(|output| panic!("`{arguments}` failed: {output}"))
    }

    #[track_caller]
    pub fn fails(&self, arguments: &str, expected: &str) {
        let output = self.run_in("", arguments).expect_err(arguments);
        assert!(output.contains(expected), "{output}");
    }
}

/// What capture stores of a new row.
pub fn image_of_insert(db: &TestDatabase, table: &str, changes: &str) -> String {
    db.execute(&format!("delete from {table}; insert into {table} values (1, 'a', 2, 3)"));
    db.value(&format!("select new from {changes}.outbox order by id desc limit 1"))
}
