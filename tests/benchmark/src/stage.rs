//! The one server that everything runs on, and the orders table.

use crate::model::Order;
use diesel::PgConnection;
use diesel::connection::SimpleConnection;
use protobase::testing::{TestDatabase, TestServer};

const ORDERS: &str =
    include_str!("../../../examples/shop/migrations/2027-01-01-000000_create_orders/up.sql");

pub struct Stage {
    pub server: TestServer,
    pub rounds: usize,
    scale: f64,
}

impl Stage {
    pub fn new(scale: f64, rounds: usize) -> Self {
        let server = TestServer::with_settings(&[
            ("fsync", "on"),
            ("full_page_writes", "on"),
            ("shared_buffers", "1GB"),
            ("max_wal_size", "8GB"),
            // As on a server that has run for a while, WAL files are reused rather than created.
            ("min_wal_size", "8GB"),
        ]);
        let version = server.database().value("select current_setting('server_version')");
        let cores = std::thread::available_parallelism().unwrap();
        println!(
            "PostgreSQL {version}, {cores} cores, scale {scale}, medians of {rounds} interleaved rounds"
        );
        Self { server, rounds, scale }
    }

    pub fn scaled(&self, count: usize) -> usize {
        (count as f64 * self.scale) as usize
    }

    /// With the orders table and nothing that captures it.
    pub fn bare_orders(&self) -> TestDatabase {
        let database = self.server.database();
        database.execute(ORDERS);
        database
    }

    /// With `rows` orders from before capture began.
    pub fn orders(&self, rows: usize) -> TestDatabase {
        let database = self.bare_orders();
        database.execute(&insert_orders(rows));
        database.install::<Order>();
        database
    }
}

pub fn insert_orders(rows: usize) -> String {
    format!(
        "insert into orders (number, total, notes, iban)
         select 'A-' || n, n % 900, 'leave at the door', 'NL91ABNA0417164300' from generate_series(1, {rows}) n"
    )
}

/// Leaves nothing for the server to do in the background.
pub fn rest(database: &TestDatabase) {
    database.execute("vacuum analyze");
    database.execute("checkpoint");
}

/// Stops vacuum for as long as the connection lives.
pub fn hold_snapshot(database: &TestDatabase) -> PgConnection {
    let mut reader = database.connect();
    reader.batch_execute("begin isolation level repeatable read; select from orders").unwrap();
    reader
}

/// As an app would have it, with Diesel's defaults.
pub fn pool(database: &TestDatabase) -> protobase::Pool {
    protobase::Pool::new(diesel::r2d2::ConnectionManager::new(database.url())).unwrap()
}

pub fn work_until_idle(app: &protobase::Protobase) {
    let worker = app.start().unwrap();
    while !worker.is_idle().unwrap() {
        std::thread::sleep(std::time::Duration::from_millis(100));
    }
}
