//! A table with real triggers, and the events that a real worker delivers from it.

use protobase::Worker;
use protobase::prelude::*;
use protobase::testing::TestDatabase;
use protobase_tests::waiting::Seen;

pub struct Feed<R: Resource> {
    seen: Seen<Event<R>>,
    _worker: Worker,
    pub database: TestDatabase,
}

impl<R: Resource> Feed<R> {
    pub fn new(create_sql: &str) -> Self {
        let database = TestDatabase::new();
        database.execute(create_sql);
        protobase::__private::install(
            &mut database.connect(),
            &Default::default(),
            &[R::descriptor().clone()],
            None,
        )
        .unwrap();
        let seen = Seen::default();
        let sink = seen.clone();
        let subscription = Subscription::<Event<R>>::all("feed").run(move |event, _| {
            sink.push(event.clone());
            Ok(())
        });
        let app = Protobase::builder(database.pool()).resource::<R>().subscribe(subscription);
        Self { seen, _worker: app.build().unwrap().start().unwrap(), database }
    }

    /// Runs the SQL, and waits for this many events.
    #[track_caller]
    pub fn write(&self, sql: &str, events: usize) -> Vec<Event<R>> {
        self.database.execute(sql);
        protobase_tests::waiting::eventually("the events arrive", || {
            let errors = self
                .database
                .column("select last_error from jobs.jobs where last_error is not null");
            assert!(errors.is_empty(), "{errors:#?}");
            self.seen.count() >= events
        });
        self.seen.take()
    }

    /// Runs SQL that gives one event.
    #[track_caller]
    pub fn one(&self, sql: &str) -> Event<R> {
        let mut events = self.write(sql, 1);
        assert_eq!(events.len(), 1);
        events.remove(0)
    }
}
