use super::project::{CREATE, Project, TABLE, image_of_insert, manifest, model};

/// As an editor on Windows saves it.
fn saved(text: &str) -> String {
    format!("\u{feff}# A comment\n{text}\n").replace('\n', "\r\n")
}

#[test]
fn a_binary_with_its_own_configuration_is_not_run() {
    let project = Project::empty();
    let names =
        "[package.metadata.protobase]\nschema = \"row_changes\" # ours\njobs-schema = 'work'";
    project.write("Cargo.toml", &saved(&manifest("only-binary", names)));
    project.write(".env", &saved(&format!("export DATABASE_URL=\"{}\" # local", project.db.url())));
    let diesel =
        "[print_schema]\nfile = 'src/schema.rs'\n[migrations_directory]\ndir = \"db/my steps\"";
    project.write("diesel.toml", &saved(diesel));
    project.write("db/my steps/0001_items/up.sql", CREATE);
    let main = "fn main() { std::fs::write(\"ran\", \"\").unwrap() }";
    project.write(
        "src/main.rs",
        &format!("{TABLE}{}{main}", model("#[resource(history)]", "pub name: String")),
    );

    project.run_in("src", "migrate").unwrap();
    assert_eq!(image_of_insert(&project.db, "items", "row_changes"), r#"{"id":1,"name":"a"}"#);
    assert_eq!(project.db.value("select count(*) from work.jobs"), "0");
    assert!(project.path("db/my steps/0003_protobase_triggers").exists());
    assert!(!project.path("ran").exists() && !project.path("src/ran").exists());
    // Diesel prints the tables of the default schema into schema.rs, so we add none there.
    let printed = "select tablename from pg_tables where schemaname = 'public' order by 1";
    assert_eq!(project.db.column(printed), ["__diesel_schema_migrations", "items"]);

    project.write("protobase.lock", &saved(&project.read("protobase.lock")));
    assert_eq!(project.succeeds("migrate"), "Up to date.\n");
}

#[test]
fn a_workspace_with_the_schema_in_another_crate() {
    let project = Project::empty();
    let workspace = "[workspace]\nresolver = '3'\nmembers = ['tables', 'models', 'server']\n\
                     [workspace.metadata.protobase]\nschema = 'captured'";
    project.write("Cargo.toml", workspace);
    project.write(".env", &format!("DATABASE_URL='{}'", project.db.url()));
    let create = CREATE.replace("items", "sales.\"Line Items\"");
    project.write(
        "migrations/2020-01-01-000000_items/up.sql",
        &format!("create schema sales; {create} {CREATE}"),
    );
    let without_protobase =
        manifest("shop-tables", "").replace("protobase-core", "# protobase-core");
    project.write("tables/Cargo.toml", &without_protobase);
    project.write("tables/src/lib.rs", &format!("pub mod sales;\npub mod public {{ {TABLE} }}"));
    project.write(
        "tables/src/sales.rs",
        &TABLE.replace("items", "#[sql_name = \"Line Items\"] sales.items"),
    );
    project.write("models/Cargo.toml", &manifest("shop-models", "shop-tables.path = '../tables'"));
    let item = model("#[events(crud)]", "pub price: Option<i32>");
    project.write("models/src/lib.rs", &item.replace("= items", "= shop_tables::sales::items"));
    project.write("server/Cargo.toml", &manifest("shop-server", "shop-models.path = '../models'"));
    project.write("server/src/main.rs", "fn main() { let _ = size_of::<shop_models::Item>(); }");

    project.succeeds("migrate");
    assert_eq!(
        image_of_insert(&project.db, "sales.\"Line Items\"", "captured"),
        r#"{"id":1,"price":2}"#
    );
    assert_eq!(project.run_in("server", "migrate").unwrap(), "Up to date.\n");

    // The table may also be named by an import.
    project.write("models/src/lib.rs", &format!("use shop_tables::sales::items;\n{item}"));
    project.fails("migrate", "#[resource(table = ");
}

#[test]
fn the_env_file_can_name_the_migrations_or_diesels_configuration() {
    let project = Project::library("configured");
    std::fs::create_dir(project.path("db")).unwrap();
    std::fs::rename(project.path("migrations"), project.path("db/steps")).unwrap();
    project.write("db/other.toml", "[migrations_directory]\ndir = 'steps'");
    let url = project.read(".env");
    for variable in ["MIGRATION_DIRECTORY=db/steps", "DIESEL_CONFIG_FILE=db/other.toml"] {
        project.write(".env", &format!("{url}\n{variable}"));
        for folder in ["", "src"] {
            project.run_in(folder, "migrate").unwrap();
        }
        assert_eq!(project.migrations("db/steps").len(), 3, "{variable}");
        assert!(!project.path("migrations").exists() && !project.path("src/db").exists());
    }
}

#[test]
fn the_migrations_can_be_above_the_workspace() {
    let project = Project::library("nested");
    std::fs::create_dir(project.path("server")).unwrap();
    for file in ["Cargo.toml", "Cargo.lock", "src"] {
        std::fs::rename(project.path(file), project.path(&format!("server/{file}"))).unwrap();
    }
    project.run_in("server", "migrate").unwrap();
    assert_eq!(project.migrations("migrations").len(), 3);

    std::fs::rename(project.path("migrations"), project.path("steps")).unwrap();
    project.write("diesel.toml", "[migrations_directory]\ndir = 'steps'");
    assert_eq!(project.run_in("server/src", "migrate").unwrap(), "Up to date.\n");
    assert!(!project.path("server/migrations").exists() && !project.path("migrations").exists());
    assert!(project.path("server/protobase.lock").exists());
}
