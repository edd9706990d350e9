//! A migrated database, and the events that it delivers.

use diesel::connection::SimpleConnection;
use diesel::prelude::*;
use protobase::__private::{
    self as private, Descriptor, FieldDescriptor, Migration, Plan, Schemas,
};
use protobase::prelude::*;
use protobase::testing::TestDatabase;
use protobase_tests::waiting::{Seen, eventually};
use serde_json::Value;

diesel::table! {
    items (id) {
        id -> Int4,
        name -> Nullable<Text>,
        secret -> Nullable<Text>,
    }
}

#[derive(Queryable, Resource)]
#[diesel(table_name = items)]
#[resource(history)]
#[events(crud)]
#[allow(dead_code)]
pub struct Item {
    id: i32,
    name: Option<String>,
    #[resource(sensitive)]
    secret: Option<String>,
}

pub const ITEMS: &str =
    "create table items (id int primary key, name text, secret text, other text)";

#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    Rows,
    Statements,
}

pub struct Rig {
    db: TestDatabase,
    form: Form,
}

impl std::ops::Deref for Rig {
    type Target = TestDatabase;
    fn deref(&self) -> &TestDatabase {
        &self.db
    }
}

/// A resource with history whose first column is the key. A column that starts with `!` is sensitive.
pub fn resource(table: &str, columns: &[&str]) -> Descriptor {
    let field = |column: &&str| FieldDescriptor {
        name: column.trim_start_matches('!').into(),
        column: column.trim_start_matches('!').into(),
        sensitive: column.starts_with('!'),
        nullable: true,
        ..FieldDescriptor::default()
    };
    Descriptor {
        name: table.into(),
        table: table.into(),
        key: vec![columns[0].into()],
        fields: columns.iter().map(field).collect(),
        history: true,
        ..Descriptor::default()
    }
}

pub fn item() -> Descriptor {
    Item::descriptor().clone()
}

impl Rig {
    pub fn on(db: TestDatabase, form: Form) -> Self {
        Self { db, form }
    }

    pub fn new(form: Form, tables: &str, resources: &[Descriptor]) -> Self {
        let rig = Self::on(TestDatabase::new(), form);
        rig.execute(tables);
        rig.install(resources).unwrap();
        rig
    }

    pub fn items(form: Form) -> Self {
        Self::new(form, ITEMS, &[item()])
    }

    fn in_form(&self, resources: &[Descriptor]) -> Vec<Descriptor> {
        let row_triggers = self.form == Form::Rows;
        resources.iter().map(|resource| Descriptor { row_triggers, ..resource.clone() }).collect()
    }

    pub fn install(&self, resources: &[Descriptor]) -> protobase::Result<()> {
        private::install(&mut self.connect(), &Schemas::default(), &self.in_form(resources), None)
    }

    pub fn plan(&self, resources: &[Descriptor]) -> Plan {
        let (schemas, resources) = (Schemas::default(), self.in_form(resources));
        let resources: Vec<_> = resources.iter().collect();
        let database = private::inspect(&mut self.connect(), &schemas, &resources).unwrap();
        private::plan(&schemas, &resources, &database, None).unwrap()
    }

    /// Plans and applies, and returns the migrations for [`revert`](Self::revert).
    pub fn migrate(&self, resources: &[Descriptor]) -> Vec<Migration> {
        let migrations = self.plan(resources).migrations;
        migrations.iter().for_each(|migration| self.execute(&migration.up));
        migrations
    }

    pub fn revert(&self, migrations: &[Migration]) {
        migrations.iter().rev().for_each(|migration| self.execute(&migration.down));
    }

    /// Commits a write, and dispatches it to the log and history.
    pub fn store(&self, write: &str) {
        self.execute(write);
        drain(&Protobase::builder(self.pool()).build().unwrap());
    }

    pub fn holds(&self, text: &str) -> bool {
        self.everything_stored().contains(text)
    }

    pub fn drift(&self, resources: &[&Descriptor]) -> String {
        private::drift(&mut self.connect(), &Schemas::default(), resources).unwrap().join("; ")
    }

    #[track_caller]
    pub fn error_of(&self, sql: &str) -> String {
        self.connect().batch_execute(sql).expect_err(sql).to_string()
    }

    /// An application that records each event's `data`.
    pub fn app<R: Resource>(&self) -> (Protobase, Seen<Value>) {
        let seen = Seen::default();
        let sink = seen.clone();
        let all = Subscription::matching("all", "*").retry(Retry::never()).run(move |event, _| {
            sink.push(event.data()?);
            Ok(())
        });
        (Protobase::builder(self.pool()).resource::<R>().subscribe(all).build().unwrap(), seen)
    }

    /// The `data` of the events since the last call, in the log's order.
    pub fn delivered<R: Resource>(&self) -> Vec<Value> {
        let (app, seen) = self.app::<R>();
        drain(&app);
        let mut events = seen.take();
        events.sort_by_key(|data| data["sequence"].as_str().unwrap().parse::<u64>().unwrap());
        events
    }

    /// The events of [`Item`] since the last call, by key.
    pub fn events(&self) -> Vec<String> {
        summaries(self.delivered::<Item>())
    }

    /// Each entry of history as `operation before after changed`, by key.
    pub fn history(&self) -> Vec<String> {
        drain(&Protobase::builder(self.pool()).build().unwrap());
        self.column(
            "select concat_ws(' ', operation, before, after, nullif(changed, '[]')) \
             from changes.history order by resource, key collate \"C\", sequence",
        )
    }

    /// The text of every row in every table of ours.
    pub fn everything_stored(&self) -> String {
        let tables = self.column(
            "select oid::regclass from pg_class where relkind = 'r' \
             and relnamespace in ('changes'::regnamespace, 'jobs'::regnamespace)",
        );
        tables.iter().flat_map(|table| self.column(&format!("select t from {table} t"))).collect()
    }
}

pub fn drain(app: &Protobase) {
    let worker = app.start().unwrap();
    eventually("the worker is idle", || worker.is_idle().unwrap());
    worker.shutdown();
}

/// Such as `update 1 a>b name`: the operation, the key, the names and what changed.
pub fn summaries(mut events: Vec<Value>) -> Vec<String> {
    events.sort_by_key(|data| data["key"]["id"].as_i64());
    let summary = |data: &Value| {
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let changed: Vec<_> = data["changed"].as_array().unwrap().iter().map(text).collect();
        let (before, after) = (text(&data["before"]["name"]), text(&data["after"]["name"]));
        let (operation, key) = (text(&data["operation"]), &data["key"]["id"]);
        format!("{operation} {key} {before}>{after} {}", changed.join(",")).trim_end().to_owned()
    };
    events.iter().map(summary).collect()
}
