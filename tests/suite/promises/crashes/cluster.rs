//! A primary with a standby, and the way by which workers reach whichever is the primary.

use diesel::connection::SimpleConnection;
use diesel::dsl::sql;
use diesel::prelude::*;
use diesel::sql_types::{Bool, Text};
use protobase::testing::{TestDatabase, TestServer};
use protobase_tests::waiting::eventually;

use super::pgbouncer::PgBouncer;
use super::proxy::Proxy;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Route {
    /// One address, which moves. The connections to the old primary fall silent.
    Direct,
    /// The URL lists both servers. The old primary's address comes back as the standby.
    MultiHost,
    PgBouncer,
}

pub struct Cluster {
    /// Always on the primary, by an address that has no faults.
    pub database: TestDatabase,
    route: Route,
    own_address: Proxy,
    /// The primary's first.
    addresses: Vec<Proxy>,
    pgbouncer: Option<PgBouncer>,
    standby: Option<TestServer>,
    pub primary: TestServer,
}

fn connect(server: &TestServer) -> PgConnection {
    PgConnection::establish(&server.url()).unwrap()
}

fn wait_until(server: &TestServer, condition: &str) {
    let conn = &mut connect(server);
    eventually(condition, || diesel::select(sql::<Bool>(condition)).get_result(conn).unwrap());
}

impl Cluster {
    pub fn start(route: Route, settings: &[(&str, &str)]) -> Self {
        let primary = TestServer::with_settings(settings);
        let own_address = Proxy::to(primary.socket_directory());
        let database = super::fleet::prepare(TestDatabase::on(&own_address.url("postgres")));
        let pgbouncer = (route == Route::PgBouncer).then(|| PgBouncer::start(&primary));
        let first =
            pgbouncer.as_ref().map_or(primary.socket_directory(), |it| it.socket_directory());
        let count = if route == Route::MultiHost { 2 } else { 1 };
        let addresses = (0..count).map(|_| Proxy::to(first)).collect();
        let mut cluster =
            Self { database, route, own_address, addresses, pgbouncer, standby: None, primary };
        cluster.add_standby();
        cluster
    }

    /// For workers.
    pub fn url(&self) -> String {
        let name = self.database.name();
        match &self.addresses[..] {
            [first, second] => format!(
                "postgres://postgres@{},{}/{name}?target_session_attrs=read-write",
                first.host(),
                second.host()
            ),
            _ => self.address().url(name),
        }
    }

    /// Where workers reach the primary.
    pub fn address(&self) -> &Proxy {
        &self.addresses[0]
    }

    /// The standby gets all that is committed now, and nothing later.
    pub fn let_standby_lag(&self) {
        let standby = self.standby.as_ref().unwrap();
        let written = diesel::select(sql::<Text>("pg_current_wal_flush_lsn()::text"));
        let written: String = written.get_result(&mut connect(&self.primary)).unwrap();
        wait_until(standby, &format!("pg_last_wal_replay_lsn() >= '{written}'"));
        let mut conn = connect(standby);
        conn.batch_execute("alter system set primary_conninfo = ''").unwrap();
        conn.batch_execute("select pg_reload_conf()").unwrap();
        wait_until(standby, "not exists (select from pg_stat_wal_receiver)");
    }

    /// Promotes the standby. What it had not received is lost.
    pub fn fail_over(&mut self) {
        let standby = self.standby.take().unwrap();
        let promote = || {
            self.primary.stop();
            connect(&standby).batch_execute("select pg_promote(true, 300)").unwrap();
            self.own_address.move_to(standby.socket_directory());
        };
        match self.route {
            Route::Direct => {
                self.address().silence(|| true);
                promote();
                self.address().move_to(standby.socket_directory());
            }
            Route::MultiHost => {
                promote();
                self.addresses.reverse();
            }
            Route::PgBouncer => self.pgbouncer.as_ref().unwrap().switch_to(&standby, promote),
        }
        self.primary = standby;
    }

    /// Workers lose their connections, and those that they open during `spell` stay with the standby.
    pub fn lead_to_standby_during(&self, spell: impl FnOnce()) {
        self.address().move_to(self.standby.as_ref().unwrap().socket_directory());
        end_sessions(&self.primary, &self.database);
        spell();
        self.address().move_to(self.primary.socket_directory());
    }

    pub fn add_standby(&mut self) {
        let standby = self.standby.insert(self.primary.standby());
        if let [_, second] = &self.addresses[..] {
            second.move_to(standby.socket_directory());
        }
    }
}

fn end_sessions(server: &TestServer, database: &TestDatabase) {
    let sessions = format!("pg_stat_activity where datname = '{}'", database.name());
    let end = format!("select pg_terminate_backend(pid) from {sessions}");
    connect(server).batch_execute(&end).unwrap();
}

/// Ends every session of the database. Those that begin during `spell` stay read-only for good.
pub fn read_only_during(server: &TestServer, database: &TestDatabase, spell: impl FnOnce()) {
    let (mut conn, name) = (connect(server), database.name());
    let mut run = |sql: String| conn.batch_execute(&sql).unwrap();
    run(format!("alter database {name} set default_transaction_read_only = on"));
    end_sessions(server, database);
    spell();
    run(format!("alter database {name} reset default_transaction_read_only"));
}
