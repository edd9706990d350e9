use std::sync::{Arc, Mutex};
use std::time::Duration;

pub use diesel::prelude::*;
use protobase::__private::{Schemas, install};
pub use protobase::listeners::*;
pub use protobase::prelude::*;
pub use protobase::testing::TestDatabase;
pub use protobase::{Builder, Error};

pub const PATIENCE: Duration = Duration::from_secs(60);

diesel::table! {
    users {
        id -> Int4,
        email -> Text,
        name -> Nullable<Text>,
        logins -> Int4,
        password -> Nullable<Text>,
    }
}

diesel::table! {
    notes {
        id -> Int4,
        user_id -> Int4,
        body -> Text,
    }
}

diesel::table! {
    #[allow(non_snake_case)]
    Venue.seats (hall, number) {
        hall -> Text,
        number -> Int4,
        version -> Int4,
    }
}

diesel::joinable!(notes -> users (user_id));
diesel::allow_tables_to_appear_in_same_query!(notes, users);

/// Not `Clone`, which no listener may need.
#[derive(Debug, PartialEq, Queryable, Selectable, Identifiable, AsChangeset, Resource)]
#[diesel(table_name = users)]
pub struct User {
    pub id: i32,
    pub email: String,
    pub name: Option<String>,
    pub logins: i32,
    #[resource(sensitive)]
    pub password: Option<String>,
}

#[derive(Insertable)]
#[diesel(table_name = users)]
pub struct NewUser<'a> {
    pub email: &'a str,
}

#[derive(Debug, PartialEq, Queryable, Selectable, Resource)]
#[diesel(table_name = notes)]
pub struct Note {
    pub id: i32,
    pub user_id: i32,
    pub body: String,
}

#[derive(Debug, Clone, PartialEq, Queryable, Selectable, Resource)]
#[diesel(table_name = seats, primary_key(hall, number))]
pub struct Seat {
    pub hall: String,
    pub number: i32,
    pub version: i32,
}

pub fn user(email: &str) -> UserDraft {
    UserDraft { email: Some(email.into()), ..Default::default() }
}

pub fn named(name: &str) -> UserPatch {
    UserPatch { name: Some(Some(name.into())), ..Default::default() }
}

pub fn database() -> TestDatabase {
    let database = TestDatabase::new();
    install(&mut database.connect(), &Schemas::default(), &[], None).unwrap();
    database.execute(include_str!("tables.sql"));
    database
}

pub fn builder(database: &TestDatabase) -> Builder {
    Protobase::builder(database.pool()).resource::<User>().resource::<Note>().resource::<Seat>()
}

/// The application comes last, so that it is dropped first.
pub fn app(describe: impl FnOnce(Builder) -> Builder) -> (TestDatabase, Protobase) {
    let database = database();
    let app = describe(builder(&database)).build().unwrap();
    (database, app)
}

pub fn emails(database: &TestDatabase) -> Vec<String> {
    database.column("select email from users order by id")
}

/// What listeners heard, in order.
#[derive(Clone, Default)]
pub struct Heard(Arc<Mutex<Vec<String>>>);

impl Heard {
    pub fn push(&self, line: impl ToString) {
        self.0.lock().unwrap().push(line.to_string());
    }

    pub fn take(&self) -> Vec<String> {
        std::mem::take(&mut self.0.lock().unwrap())
    }

    /// Once the non-blocking listeners have run.
    pub fn drained(&self, app: &Protobase) -> Vec<String> {
        assert!(app.drain_listeners(PATIENCE));
        self.take()
    }

    /// A listener that records what `describe` makes of each event.
    pub fn on<P: Pattern>(
        &self,
        pattern: P,
        describe: impl Fn(&mut ContextOf<'_, P>) -> String + Send + Sync + 'static,
    ) -> Listener {
        let heard = self.clone();
        Listener::on(pattern, move |ctx| {
            heard.push(describe(ctx));
            Ok(())
        })
    }

    pub fn names(&self, pattern: &str) -> Listener {
        self.on(pattern, |ctx| ctx.name())
    }

    /// Records the first word of each statement that `db` sends.
    pub fn statements(db: &mut Db) -> Self {
        let heard = Self::default();
        let recorder = heard.clone();
        db.set_instrumentation(move |event: diesel::connection::InstrumentationEvent<'_>| {
            if let diesel::connection::InstrumentationEvent::StartQuery { query, .. } = event {
                let sql = query.to_string();
                let code = sql.lines().find(|line| !line.starts_with("--")).unwrap_or_default();
                recorder.push(code.split([' ', ';']).next().unwrap_or_default());
            }
        });
        heard
    }
}

#[derive(Debug, PartialEq)]
pub struct Refused(pub &'static str);

impl std::fmt::Display for Refused {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.0)
    }
}

impl std::error::Error for Refused {}
