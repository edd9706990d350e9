//! A planted secret, in a sensitive field and in a column that is no field, shows up nowhere.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use diesel::connection::SimpleConnection;
use protobase::prelude::*;
use protobase::testing::TestServer;
use protobase_tests::orders::{self, NewOrder, Order};
use protobase_tests::receiver::{Receiver, SECRET};
use protobase_tests::{cli, logs};

use crate::delivery::settle;

const PLANTED: &str = "planted-7f3a";

const WRITES: &str = "
    update orders set iban = iban || '-2', password_hash = 'planted-7f3a';
    begin; update orders set id = 5, total = 2000; insert into orders (id, number, total, iban) values (6, 'B', 1, 'planted-7f3a'); commit;
    alter table orders rename iban to account; update orders set account = 'planted-7f3a-3', number = 'C';
    alter table orders rename account to iban;
    truncate orders";

#[test]
fn no_table_dump_payload_log_error_or_command_shows_it() {
    let (server, logged) = (TestServer::start(), logs::capture());
    let database = server.database();
    database.execute(orders::CREATE_SQL);
    database.install::<Order>();
    let receiver = Receiver::answering(|_| "200 OK".into());
    let failing = Subscription::<Event<Order>>::all("failing").retry(Retry::never()).unordered();
    let app = Protobase::builder(database.pool())
        .subscribe(failing.run(|event, _| Err(format!("{event:?} {:?}", event.as_any()).into())))
        .subscribe(Subscription::matching("hook", "*").webhook(receiver.url(), SECRET))
        .on("after", |context| {
            tracing::info!(?context);
            Ok(())
        })
        .build()
        .unwrap();

    let mut db = app.db().unwrap().acting_as(Actor::with_id("u_1"));
    let _: Order =
        db.create(NewOrder { iban: Some(PLANTED.into()), ..NewOrder::new("A", 1) }).unwrap();
    WRITES
        .split('\n')
        .filter(|sql| !sql.is_empty())
        .for_each(|sql| database.connect().batch_execute(sql).unwrap());
    let dump = || {
        let dump = server
            .program("pg_dump")
            .args(["-n", "changes", "-n", "jobs", database.url()])
            .output()
            .unwrap();
        String::from_utf8(dump.stdout).unwrap()
    };
    let mut shown = vec![("the outbox", dump())];
    settle(&app.start().unwrap());

    let command = |arguments: &str| {
        let mut command = Command::new(cli::binary());
        command
            .args(arguments.split(' '))
            .env("DATABASE_URL", database.url())
            .stdout(Stdio::piped());
        command
    };
    for arguments in [
        "status --json",
        "history orders 5",
        "history orders 1 --json",
        "jobs list --json",
        "jobs show 2",
    ] {
        let output = command(arguments).output().unwrap();
        shown
            .push((arguments, String::from_utf8([output.stdout, output.stderr].concat()).unwrap()));
    }
    let mut tail = command("tail --json --since 1h").spawn().unwrap();
    shown.push((
        "tail",
        BufReader::new(tail.stdout.take().unwrap()).lines().take(5).map(Result::unwrap).collect(),
    ));
    tail.kill().and_then(|()| tail.wait()).unwrap();
    shown.push(("the dump", dump()));
    shown.push((
        "webhooks",
        receiver.seen.all().iter().map(|request| request.json().to_string()).collect(),
    ));
    shown.push(("the log", logged.all().concat()));

    let disguises = database.column(&format!(
        "select unnest(array[v, encode(b, 'hex'), encode(b, 'base64'), md5(v), encode(sha256(b), 'hex'), encode(sha256(b), 'base64')])
         from (values ('{PLANTED}', '{PLANTED}'::bytea)) planted (v, b)"
    ));
    for (place, text) in shown {
        assert!(
            text.contains("orders") || text.contains("failing"),
            "{place} shows nothing: {text}"
        );
        assert!(!disguises.iter().any(|secret| text.contains(secret)), "{place} shows it: {text}");
    }
}
