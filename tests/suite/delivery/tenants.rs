//! What each tenant sees of a record that changes hands.

use diesel::prelude::*;
use protobase::__private::{Descriptor, Schemas, install};
use protobase::history::AsOf;
use protobase::operate::{Erasure, Operator};
use protobase::prelude::*;
use protobase::testing::{Recorder, TestDatabase, TestWorker};
use protobase_tests::accounts::{Account, Bank, refusing};
use protobase_tests::items::{self, Item};
use protobase_tests::orders::{self, Order};

const OPENING: &str =
    "insert into accounts (id, branch, owner) values (1, 'north', 'Of the north')";
const MOVE: &str =
    "update accounts set branch = 'south', owner = 'Of the south', balance = 5000, pin = '1'";

struct Branches {
    north: Recorder,
    south: Recorder,
    all: Recorder,
    worker: TestWorker,
}

fn branches(bank: &Bank) -> Branches {
    let [north, south, all] = [(); 3].map(|()| Recorder::new());
    let builder = (bank.builder())
        .subscribe(north.subscription("north", "accounts.*").tenant("north"))
        .subscribe(south.subscription("south", "accounts.*").tenant("south"))
        .subscribe(all.subscription("all", "accounts.*"));
    Branches { north, south, all, worker: TestWorker::start(builder) }
}

#[test]
fn a_move_is_a_delete_for_one_tenant_and_a_create_for_the_other() {
    let bank = Bank::adopting(OPENING);
    let Branches { north, south, all, worker } = branches(&bank);
    bank.execute_as("u_mover", MOVE);
    worker.run_until_idle();

    north.assert_events(&["accounts.deleted"]);
    south.assert_events(&["accounts.created", "accounts.rich"]);
    all.assert_events(&["accounts.updated", "accounts.rich", "accounts.pinChanged"]);
    for (recorder, foreign) in [(&north, ["south", "5000"]), (&south, ["north", "pin"])] {
        for event in recorder.events() {
            let data = event.data().unwrap().to_string().replace(&event.sequence().to_string(), "");
            assert!(!data.contains(foreign[0]) && !data.contains("u_mover"), "{data}");
            assert!(!event.data().unwrap()["before"].to_string().contains(foreign[1]));
            assert_eq!(event.changed(), [""; 0]);
        }
    }
    let events = [north.events(), south.events(), all.events()].concat();
    let ids = std::collections::BTreeSet::from_iter(events.iter().map(AnyEvent::id));
    assert_eq!(ids.len(), events.len());
}

#[test]
fn a_record_that_arrives_soft_deleted_is_not_created() {
    let bank = Bank::adopting(OPENING);
    let Branches { north, south, worker, .. } = branches(&bank);
    bank.execute("insert into accounts (id, branch) values (2, 'south')");
    bank.execute(&format!("{MOVE}, closed = true where id = 1"));
    worker.run_until_idle();
    north.assert_events(&["accounts.deleted"]);
    south.assert_events(&["accounts.created"]);

    let page = worker.app().history::<Account>().tenant("south").limit(1).load().unwrap();
    assert_eq!((page.entries[0].record().id, page.next), (2, None));
}

#[test]
fn a_filter_sees_its_own_side_alone() {
    let bank = Bank::adopting(OPENING);
    let [poor, rich] = [(); 2].map(|()| Recorder::new());
    let of_the_north =
        |recorder: &Recorder, name| recorder.subscription(name, "accounts.*").tenant("north");
    let builder = (bank.builder())
        .subscribe(of_the_north(&poor, "poor").filter(filter!(Account, "balance < 1000")))
        .subscribe(of_the_north(&rich, "rich").filter(filter!(Account, "balance > 1000")));
    let worker = TestWorker::start(builder);
    bank.execute(MOVE);
    worker.run_until_idle();
    poor.assert_events(&["accounts.deleted"]);
    rich.assert_events(&[]);
}

#[test]
fn a_retry_keeps_its_side_and_never_crosses_to_a_new_scope() {
    let bank = Bank::adopting(OPENING);
    let builder = bank.builder().subscribe(refusing("south", |_| true).tenant("south"));
    let worker = TestWorker::start(builder.subscribe(refusing("north", |_| true)));
    bank.execute(MOVE);
    bank.execute("update accounts set balance = 6000");
    worker.run_until_idle();
    drop(worker);

    let Branches { north, south, worker, .. } = branches(&bank);
    bank.operator().jobs().retry().unwrap();
    worker.run_until_idle();
    south.assert_events(&["accounts.created", "accounts.rich", "accounts.updated"]);
    north.assert_events(&["accounts.deleted"]);
    assert_eq!(bank.operator().jobs().count().unwrap(), 0);
}

#[test]
fn history_shows_each_tenant_its_own_side() {
    let bank = Bank::open();
    let worker = bank.worker();
    bank.execute(OPENING);
    let in_the_north = bank.now();
    bank.execute_as("u_mover", MOVE);
    let in_the_south = bank.now();
    worker.run_until_idle();

    let of = |tenant| worker.app().history::<Account>().tenant(tenant);
    let summary = |entry: &Change<Account>| {
        let owner = |record: &Option<_>| {
            record.as_ref().map_or("-".into(), |it: &protobase_tests::accounts::AccountRecord| {
                it.owner.clone()
            })
        };
        assert_eq!(entry.actor, None);
        format!("{} {} > {}", entry.operation, owner(&entry.before), owner(&entry.after))
    };
    for (tenant, expected) in [
        ("north", &["delete Of the north > -", "create - > Of the north"][..]),
        ("south", &["create - > Of the south"]),
        ("west", &[]),
    ] {
        for read in [of(tenant), of(tenant).record(&1)] {
            let (mut found, mut cursor) = (Vec::new(), None);
            while {
                let page = read.clone().limit(1).after(cursor).load().unwrap();
                found.extend(page.entries.iter().map(|entry| summary(entry)));
                cursor = page.next;
                cursor.is_some()
            } {}
            assert_eq!(found, expected);
        }
        assert!(of(tenant).actor("u_mover").load().unwrap().entries.is_empty());
    }
    let owner = |tenant, time| match of(tenant).as_of(&1, time).unwrap() {
        AsOf::Present(account) => account.owner,
        other => format!("{other:?}"),
    };
    assert_eq!(
        [in_the_north, in_the_south].map(|time| owner("north", time)),
        ["Of the north", "Absent"]
    );
    assert_eq!(
        [in_the_north, in_the_south].map(|time| owner("south", time)),
        ["Absent", "Of the south"]
    );
    assert_eq!(owner("west", in_the_south), "Unknown");
}

#[test]
fn a_resource_with_no_tenant_field_is_named() {
    let database = items::database();
    database.execute(orders::CREATE_SQL);
    database.install::<Order>();
    let builder = Protobase::builder(database.pool()).resource::<Item>().resource::<Order>();
    let error =
        builder.subscribe(Recorder::new().subscription("s", "*").tenant("a")).build().unwrap_err();
    assert!(error.to_string().contains("events of `orders`"), "{error}");
}

#[test]
fn a_backfill_sends_and_counts_one_tenants_rows() {
    let bank = Bank::adopting(
        "insert into accounts (id, branch) select n, case n when 700 then 'south' else 'north' end from generate_series(1, 1002) n",
    );
    let Branches { south, worker, .. } = branches(&bank);
    assert_eq!(bank.operator().backfill("accounts", "south").unwrap().run().unwrap().rows, 1);
    worker.run_until_idle();
    south.assert_events(&["accounts.snapshot"]);
    assert_eq!(bank.operator().status().unwrap().log.last, 1);
}

diesel::table! { pages (org, id) { org -> Text, id -> Int4 } }

#[derive(Queryable, Resource)]
#[resource(history)]
#[events(crud)]
#[allow(dead_code)]
struct Page {
    #[resource(tenant)]
    org: String,
    id: i32,
}

#[test]
fn a_move_that_changes_the_key_shows_no_actor_either() {
    for (row_triggers, rows) in [(true, 1), (false, 1), (false, 3)] {
        let (database, [a, b, all]) = (TestDatabase::new(), [(); 3].map(|()| Recorder::new()));
        database.execute(&format!(
            "create table pages (org text, id int, primary key (org, id));
             insert into pages select 'a', generate_series(1, {rows})"
        ));
        let pages = Descriptor { row_triggers, ..Page::descriptor().clone() };
        install(&mut database.connect(), &Schemas::default(), &[pages], None).unwrap();
        let builder = (Protobase::builder(database.pool()).resource::<Page>())
            .subscribe(a.subscription("a", "*").tenant("a"))
            .subscribe(b.subscription("b", "*").tenant("b"))
            .subscribe(all.subscription("all", "*"));
        let worker = TestWorker::start(builder);
        for (actor, change) in [("mover", "org = 'b'"), ("of b", "id = id + 10")] {
            database.execute(&format!(
                r#"set local changes.actor = '{{"id": "{actor}"}}'; update pages set {change}"#
            ));
        }
        worker.run_until_idle();

        let actors = |recorder: &Recorder| {
            assert!(recorder.events().iter().all(|event| event.changed().is_empty()));
            Vec::from_iter(recorder.events().iter().map(|event| event.actor().map(|it| it.id)))
        };
        let by = |actor: &str, changes| vec![Some(actor.to_owned()); changes * rows];
        assert_eq!(actors(&a), vec![None; rows]);
        assert_eq!(actors(&b), [vec![None; rows], by("of b", 2)].concat());
        assert_eq!(actors(&all), [by("mover", 2), by("of b", 2)].concat());
        for (tenant, recorder) in [("a", &a), ("b", &b)] {
            let entries = worker.app().history::<Page>().tenant(tenant).load().unwrap().entries;
            let kept = entries.iter().rev().map(|entry| entry.actor.clone().map(|it| it.id));
            assert_eq!(Vec::from_iter(kept), actors(recorder));
        }
    }
}

#[test]
fn one_side_of_a_move_follows_its_record_to_a_new_key() {
    let database = items::database();
    database.execute("set local changes.capture = off; insert into items values (7, 'north')");
    let without_history = Descriptor { history: false, ..Item::descriptor().clone() };
    let north = Subscription::matching("north", "*").tenant("north").retry(Retry::never());
    let builder = Protobase::builder(database.pool()).resource::<Item>();
    let worker = TestWorker::start(builder.subscribe(north.run(|_, _| Err("down".into()))));
    database.execute("update items set shop = 'south'");
    worker.run_until_idle();
    drop(worker);

    database.execute(
        "update changes.log set entries = ''; delete from changes.history;
         alter table items drop constraint items_pkey, add uid text primary key default 'u7'",
    );
    let mut rekeyed = Descriptor { key: vec!["uid".into()], ..without_history };
    rekeyed.fields.extend(crate::capture::rig::resource("items", &["uid"]).fields);
    install(&mut database.connect(), &Schemas::default(), &[rekeyed], None).unwrap();
    let operator = Operator::new(database.pool()).unwrap();
    assert_eq!(operator.erase(&Erasure::record("items", &["u7"])).unwrap().jobs, 1);
}
