use protobase::operate::{Operator, Position, Tail};
use protobase::prelude::*;
use protobase_tests::accounts::Bank;
use protobase_tests::items::{self, Item};
use protobase_tests::waiting::Seen;

fn drain(tail: &mut Tail) -> Vec<String> {
    let changes = std::iter::from_fn(|| tail.poll().unwrap()).flatten();
    changes.map(|change| format!("{} {}", change.resource, change.operation)).collect()
}

#[test]
fn follows_everything_a_resource_or_a_record() {
    let bank = Bank::open();
    let worker = bank.worker();
    bank.execute("insert into accounts (id) values (1), (11)");
    worker.run_until_idle();
    let from_now = || bank.operator().tail(Position::End).unwrap();
    let mut all = from_now();
    let mut cards = from_now().resource("cards").unwrap();
    let mut one = from_now().record("accounts", &["1"]).unwrap();
    assert_eq!(drain(&mut all), [""; 0]);

    bank.execute("update accounts set balance = 1 where id = 11");
    bank.execute("insert into cards values (gen_random_uuid(), '1', 'accounts [1]')");
    bank.execute("delete from accounts where id = 1");
    worker.run_until_idle();
    assert_eq!(drain(&mut all), ["accounts update", "cards create", "accounts delete"]);
    assert_eq!(drain(&mut cards), ["cards create"]);
    assert_eq!(drain(&mut one), ["accounts delete"]);
    assert_eq!(drain(&mut all), [""; 0]);
}

#[test]
fn says_so_when_changes_were_pruned_before_it_read_them() {
    let bank = Bank::open();
    let (worker, mut tail) = (bank.worker(), bank.operator().tail(Position::End).unwrap());
    for id in [1, 2] {
        bank.execute(&format!("insert into accounts (id) values ({id})"));
        worker.run_until_idle();
    }
    bank.execute("delete from changes.log where last = 1");
    assert!(tail.poll().unwrap_err().to_string().contains("1 to 1 left the log"));
}

#[test]
fn an_event_is_found_by_its_id() {
    let (database, ids) = (items::database(), Seen::default());
    let noted = ids.clone();
    let subscription = Subscription::<Event<Item>>::all("s").run(move |event, _| {
        noted.push((event.id().to_string(), event.sequence));
        Ok(())
    });
    let app = Protobase::builder(database.pool()).subscribe(subscription).build().unwrap();
    database.execute("insert into items select generate_series(1, 3000); update items set n = 1");
    database.execute("update items set n = 2 where id = 7");
    let _worker = app.start().unwrap();
    let ids = ids.wait_for(3001);
    let operator = Operator::new(database.pool()).unwrap();
    let find = |id: &str| operator.find_event(id).unwrap().map(|change| change.sequence);
    for (id, sequence) in ids.iter().step_by(300) {
        assert_eq!(find(id), Some(*sequence), "{id}");
    }
    let holding = "select count(*) filter (where writes @> 4000::bigint) || ' of ' || (count(*) > 1) \
                   from changes.log";
    assert_eq!(database.value(holding), "1 of true");

    let last = items::event_id(&database, 3001, "updated");
    for side in ["-in_", "-out_"] {
        assert_eq!(find(&last.replace("_updated", &format!("{side}an_event"))), Some(3001));
    }
    assert_eq!(find(&last.replace("evt_", "evt_1")), None, "another database's");
    assert_eq!(find("evt_3001_updated"), None);
    database.execute(
        r#"update changes.log set entries = regexp_replace(entries, ',"write":\d+', '', 'g'), writes = null"#,
    );
    assert_eq!((find("evt_3001_updated"), find("evt_30_created")), (Some(3001), Some(30)));
    assert_eq!((find(&last), find("evt_3002_updated")), (None, None));
    for malformed in ["", "evt_1", "evt_1_", "evt_x-1_created", "3001"] {
        let error = operator.find_event(malformed).unwrap_err().to_string();
        assert!(error.contains("is not an event's id"), "{error}");
    }
}
