//! Records that change tenant and are erased, while subscriptions deliver, fail and pause.

use std::collections::{BTreeMap, BTreeSet};

use diesel::connection::SimpleConnection;
use fastrand::Rng;
use protobase::operate::{Erasure, JobState};
use protobase::prelude::*;
use protobase::testing::{TestServer, TestWorker};
use protobase_tests::accounts::{Account, Bank};
use protobase_tests::waiting::{Seen, eventually};

use crate::delivery::quickly;
use crate::promises::quick_or_long;

const TENANTS: [&str; 3] = ["north", "south", "west"];
/// It is paused until the end.
const PAUSED: &str = "west";
const EVERYONE: &str = "everyone";

#[derive(Debug, Clone, PartialEq)]
struct Row {
    branch: &'static str,
    /// Names the record and is new in every write, so it can be searched for.
    owner: String,
    closed: bool,
}

/// The operation, the owner before and after, and whether it has an actor.
type Seeing = (Operation, Option<String>, Option<String>, bool);

/// A record's committed states, and whether it was erased at the end.
#[derive(Clone, Default)]
struct Life {
    states: Vec<Option<Row>>,
    erased: bool,
}

impl Life {
    /// What a tenant should see: as if the table held only its own rows.
    fn seen_by(&self, tenant: &str) -> Vec<Seeing> {
        let own =
            |row: &Option<Row>| row.clone().filter(|it| [it.branch, EVERYONE].contains(&tenant));
        let befores = [&None].into_iter().chain(&self.states);
        let change = |(whole_before, whole_after): (&Option<Row>, &Option<Row>)| {
            let (before, after) = (own(whole_before), own(whole_after));
            let is_whole = (&before, &after) == (whole_before, whole_after);
            let operation =
                match (before.as_ref().map(|it| it.closed), after.as_ref().map(|it| it.closed)) {
                    (None, None) => return None,
                    (None, Some(true)) if !is_whole => return None,
                    (None, _) => Operation::Create,
                    (_, None) | (Some(false), Some(true)) => Operation::Delete,
                    (Some(true), Some(false)) => Operation::Undelete,
                    _ => Operation::Update,
                };
            Some((operation, before.map(|it| it.owner), after.map(|it| it.owner), is_whole))
        };
        befores.zip(&self.states).filter_map(change).collect()
    }
}

fn seeing(change: &Change<Account>) -> Seeing {
    let [before, after] =
        [&change.before, &change.after].map(|it| it.as_ref().map(|it| it.owner.clone()));
    (change.operation, before, after, change.actor.is_some())
}

/// Writes a few records of its own, one transaction at a time, and now and then erases one.
fn write(bank: &Bank, first_key: i32, mut random: Rng) -> BTreeMap<i32, Life> {
    let (mut conn, operator) = (bank.connect(), bank.operator());
    let mut lives = BTreeMap::<i32, Life>::new();
    let mut keys = [0, 1, 2].map(|place| first_key + place);
    for round in 0..quick_or_long(50, 300) {
        let place = random.usize(..keys.len());
        let (key, life) = (keys[place], lives.entry(keys[place]).or_default());
        life.erased = random.u8(..12) == 0;
        let mut sql = String::from(r#"begin; set local changes.actor = '{"id": "u"}';"#);
        let mut row = None;
        for step in 0..random.u8(1..4) {
            let (branch, closed) = (TENANTS[random.usize(..3)], random.u8(..4) == 0);
            let owner = format!("person {key}: {round}.{step}");
            sql += &format!(
                "insert into accounts (id, branch, owner, closed) values ({key}, '{branch}', '{owner}', {closed}) \
                 on conflict (id) do update set (branch, owner, closed) = (excluded.branch, excluded.owner, excluded.closed);"
            );
            row = Some(Row { branch, owner, closed });
        }
        if life.erased || random.u8(..8) == 0 {
            sql += &format!("delete from accounts where id = {key};");
            row = None;
        }
        conn.batch_execute(&format!("{sql} commit")).unwrap();
        life.states.push(row);
        if life.erased {
            operator.erase(&Erasure::of::<Account>(&key)).unwrap();
            keys[place] += 3;
        }
    }
    lives
}

fn check(server: &TestServer, seed: u64) {
    let (bank, arrivals) = (Bank::on(server.database(), ""), Seen::default());
    let mut builder = bank.builder();
    for name in TENANTS.into_iter().chain([EVERYONE]) {
        let (delivered, notified) = (arrivals.clone(), arrivals.clone());
        let subscription = Subscription::on(name, Account::CREATED).and(Account::UPDATED);
        let subscription =
            (subscription.and(Account::DELETED).and(Account::UNDELETED).retry(quickly(9)))
                .run(move |event, context| {
                    if event.sequence % 7 == 0 && context.attempt() < 3 {
                        return Err(format!("not yet: {:?}", event.record()).into());
                    }
                    delivered.push((name, event.record().id, event.id(), Some(seeing(event))));
                    Ok(())
                })
                .on_erased(move |event, _| {
                    notified.push((
                        name,
                        serde_json::from_value(event.key()["id"].take())?,
                        event.id(),
                        None,
                    ));
                    Ok(())
                });
        builder = builder.subscribe(if name == EVERYONE {
            subscription
        } else {
            subscription.tenant(name)
        });
    }
    let worker = TestWorker::start(builder);
    bank.operator().pause(PAUSED).unwrap();
    let lives: BTreeMap<i32, Life> = std::thread::scope(|scope| {
        let bank = &bank;
        let writer = |place: u16| {
            scope.spawn(move || {
                write(bank, i32::from(place) * 1000, Rng::with_seed(seed * 4 + u64::from(place)))
            })
        };
        [1, 2, 3].map(writer).into_iter().flat_map(|writer| writer.join().unwrap()).collect()
    });

    // A row that came and went in one transaction is in the outbox until that is dispatched.
    eventually("all is dispatched", || bank.value("select count(*) from changes.outbox") == "0");
    // While the paused subscription still lacks everything.
    let dump = server.program("pg_dump").arg(bank.url()).output().unwrap();
    assert!(dump.status.success());
    let dump = String::from_utf8(dump.stdout).unwrap();
    for (key, life) in &lives {
        let should_be_stored = !life.erased && life.states.iter().any(Option::is_some);
        assert_eq!(
            dump.contains(&format!("person {key}:")),
            should_be_stored,
            "seed {seed}: {key}"
        );
    }
    assert!(lives.values().filter(|life| life.erased).count() > 3, "seed {seed} erased too little");

    bank.operator().resume(PAUSED).unwrap();
    eventually("no retry is left", || {
        worker.run_until_idle();
        bank.operator().jobs().state(JobState::Waiting).count().unwrap() == 0
    });
    let mut known = BTreeSet::new();
    let mut first_arrivals = BTreeMap::<_, Vec<_>>::new();
    for (name, key, id, seen) in arrivals.all() {
        if known.insert((name, id)) {
            first_arrivals.entry((name, key)).or_default().push(seen);
        }
    }
    for name in TENANTS.into_iter().chain([EVERYONE]) {
        for (&key, life) in &lives {
            let (expected, about) = (life.seen_by(name), format!("seed {seed}: {name}, {key}"));
            let mut arrived = first_arrivals.remove(&(name, key)).unwrap_or_default();
            let is_notified = life.erased && arrived.last() == Some(&None);
            while is_notified && arrived.pop_if(|last| last.is_none()).is_some() {}
            let arrived: Vec<_> = arrived.into_iter().map(|seen| seen.expect(&about)).collect();
            let due = if is_notified { arrived.len().min(expected.len()) } else { expected.len() };
            assert_eq!(arrived, expected[..due], "{about}");

            let history = worker.app().history::<Account>().record(&key).limit(1000);
            let history = if name == EVERYONE { history } else { history.tenant(name) };
            let entries = history.load().unwrap().entries;
            let kept = Vec::from_iter(entries.iter().rev().map(|entry| seeing(entry)));
            assert_eq!(kept, if life.erased { Vec::new() } else { expected }, "history of {about}");
        }
    }
}

#[test]
fn each_tenant_sees_its_own_rows_and_a_dump_has_nothing_erased() {
    let server = TestServer::start();
    (0..quick_or_long(2, 12)).for_each(|seed| check(&server, seed));
}
