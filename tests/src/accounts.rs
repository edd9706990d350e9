//! A bank with history: accounts, which have events and a tenant, and cards, which have neither.

use diesel::prelude::*;
use protobase::Builder;
use protobase::prelude::*;
use protobase::testing::{TestDatabase, TestWorker};

diesel::table! {
    accounts {
        id -> Int4,
        branch -> Text,
        owner -> Text,
        balance -> Int8,
        pin -> Nullable<Text>,
        closed -> Bool,
    }
}

diesel::table! {
    cards (issuer, number) {
        issuer -> Uuid,
        number -> Text,
        label -> Text,
    }
}

#[derive(Debug, Clone, Queryable, Selectable, Resource)]
#[resource(history)]
#[events(crud, becomes("rich", "balance > 1000"), updated("pinChanged", changed(pin)))]
pub struct Account {
    pub id: i32,
    #[resource(tenant)]
    pub branch: String,
    pub owner: String,
    pub balance: i64,
    #[resource(sensitive)]
    pub pin: Option<String>,
    #[resource(soft_delete)]
    pub closed: bool,
}

#[derive(Debug, Clone, Queryable, Selectable, Resource)]
#[diesel(primary_key(issuer, number))]
#[resource(history)]
pub struct Card {
    pub issuer: uuid::Uuid,
    pub number: String,
    pub label: String,
}

const TABLES: &str = "
    create table accounts (
        id int primary key,
        branch text not null default 'north',
        owner text not null default 'someone',
        balance bigint not null default 0,
        pin text,
        closed boolean not null default false
    );
    create table cards (issuer uuid, number text, label text not null, primary key (issuer, number));";

/// A migrated database with both tables.
pub struct Bank(pub TestDatabase);

impl std::ops::Deref for Bank {
    type Target = TestDatabase;

    fn deref(&self) -> &TestDatabase {
        &self.0
    }
}

impl Bank {
    pub fn open() -> Self {
        Self::adopting("")
    }

    /// With rows that are older than the triggers.
    pub fn adopting(rows: &str) -> Self {
        Self::on(TestDatabase::new(), rows)
    }

    pub fn on(database: TestDatabase, rows: &str) -> Self {
        database.execute(&format!("{TABLES} {rows}"));
        database.install::<Account>().install::<Card>();
        Self(database)
    }

    pub fn builder(&self) -> Builder {
        Protobase::builder(self.pool()).resource::<Account>().resource::<Card>()
    }

    pub fn worker(&self) -> TestWorker {
        TestWorker::start(self.builder())
    }

    pub fn operator(&self) -> protobase::operate::Operator {
        protobase::operate::Operator::new(self.pool()).unwrap()
    }

    pub fn execute_as(&self, actor: &str, sql: &str) {
        self.execute(&format!(
            r#"begin; set local changes.actor = '{{"id": "{actor}", "roles": ["teller"]}}'; {sql}; commit"#
        ));
    }

    /// By the database's clock.
    pub fn now(&self) -> jiff::Timestamp {
        self.value("select to_json(clock_timestamp()) #>> '{}'").parse().unwrap()
    }

    /// Which of Protobase's tables hold this text anywhere.
    pub fn tables_holding(&self, text: &str) -> Vec<String> {
        let mut tables = self.column(
            "select schemaname || '.' || tablename from pg_tables \
             where schemaname in ('changes', 'jobs') order by 1",
        );
        tables.retain(|table| {
            self.value(&format!("select bool_or(strpos(t::text, '{text}') > 0) from {table} t"))
                == "true"
        });
        tables
    }
}

/// Makes a dead letter of each event of an account that `refuses` picks.
pub fn refusing(
    name: &str,
    refuses: impl Fn(i32) -> bool + Send + Sync + 'static,
) -> Subscription<Event<Account>> {
    Subscription::<Event<Account>>::all(name).retry(Retry::never()).run(move |event, _| match event
        .record()
    {
        account if refuses(account.id) => Err(format!("no mailbox for {}", account.owner).into()),
        _ => Ok(()),
    })
}
