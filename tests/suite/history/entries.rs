use protobase::history::{Cursor, History};
use protobase::prelude::*;
use protobase_tests::accounts::{Account, Bank, Card};
use serde_json::json;

fn ids(read: History<Change<Account>>) -> Vec<i32> {
    read.load().unwrap().entries.iter().map(|entry| entry.record().id).collect()
}

#[test]
fn one_entry_per_change_outlives_the_record() {
    let bank = Bank::open();
    let worker = bank.worker();
    bank.execute("insert into accounts (id) values (1), (2); update accounts set balance = 5");
    bank.execute_as("ann", "update accounts set balance = 9, pin = 'secret-pin' where id = 1");
    bank.execute("update accounts set balance = balance");
    bank.execute("update accounts set closed = true where id = 1");
    bank.execute("update accounts set closed = false where id = 1");
    bank.execute("delete from accounts where id = 1");
    worker.run_until_idle();

    let entries = worker.app().history::<Account>().record(&1).load().unwrap().entries;
    let operations: Vec<_> = entries.iter().map(|entry| entry.operation.as_str()).collect();
    assert_eq!(operations, ["delete", "undelete", "delete", "update", "create"]);
    assert!(entries[0].after.is_none());
    let update = &entries[3];
    assert_eq!((update.before.as_ref().unwrap().balance, update.record().balance), (5, 9));
    assert_eq!(update.changed, ["balance", "pin"]);
    assert_eq!(update.actor, Some(Actor::new("ann", ["teller"])));
    assert_eq!(update.database_role, bank.value("select current_user"));
    assert_eq!(update.tenant.as_deref(), Some("north"));
    assert!(update.timestamp <= update.written_at && update.written_at < entries[2].written_at);
    assert_eq!(bank.tables_holding("secret-pin"), [""; 0]);
}

#[test]
fn conditions_combine() {
    let bank = Bank::open();
    let worker = bank.worker();
    bank.execute_as("ann", "insert into accounts (id, branch) values (1, 'north')");
    let early = bank.now();
    bank.execute_as("bob", "insert into accounts (id, branch) values (2, 'north')");
    bank.execute_as("ann", "insert into accounts (id, branch) values (3, 'south')");
    bank.execute_as("ann", "insert into cards values (gen_random_uuid(), '1', 'gold')");
    let late = bank.now();
    bank.execute("delete from accounts where id = 3");
    worker.run_until_idle();

    let all = || worker.app().history::<Account>();
    assert_eq!(ids(all()), [3, 3, 2, 1]);
    assert_eq!(ids(all().actor("ann")), [3, 1]);
    assert_eq!(ids(all().tenant("south")), [3, 3]);
    assert_eq!(ids(all().tenant("north").actor("ann")), [1]);
    assert_eq!(ids(all().since(early).until(late)), [3, 2]);
    assert_eq!(ids(all().record(&3).since(late)), [3]);
    assert_eq!(ids(all().record(&3).tenant("north")), [0; 0]);
    assert_eq!(ids(all().since(jiff::Timestamp::MIN).until(jiff::Timestamp::MAX)).len(), 4);

    let by_ann = bank.operator().history().actor("ann").load().unwrap().entries;
    let resources: Vec<_> = by_ann.iter().map(|entry| entry.resource.as_str()).collect();
    assert_eq!(resources, ["cards", "accounts", "accounts"]);
}

#[test]
fn pages_miss_and_repeat_nothing_while_entries_arrive() {
    let bank = Bank::open();
    let worker = bank.worker();
    bank.execute("insert into accounts (id) select generate_series(1, 4)");
    for _ in 0..3 {
        bank.execute("update accounts set balance = balance + 1");
    }
    worker.run_until_idle();
    bank.execute("update changes.history set written_at = date_trunc('day', written_at)");

    let all = worker.app().history::<Account>();
    for read in [all.clone(), all.clone().record(&2), all.tenant("north")] {
        let whole = read.load().unwrap().entries;
        let (mut paged, mut cursor) = (Vec::new(), None::<Cursor>);
        loop {
            let page = read.clone().limit(4).after(cursor).load().unwrap();
            assert!(!page.entries.is_empty());
            paged.extend(page.entries.iter().map(|entry| entry.sequence));
            bank.execute("update accounts set balance = balance + 1 where id = 2");
            worker.run_until_idle();
            let Some(next) = page.next else { break };
            cursor = Some(next.to_string().parse().unwrap());
        }
        assert_eq!(paged, whole.iter().map(|entry| entry.sequence).collect::<Vec<_>>());
    }
}

#[test]
fn a_composite_key_is_found_typed_and_as_people_type_it() {
    let bank = Bank::open();
    let worker = bank.worker();
    let issuer = "A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11";
    let number = "é \"1\",\\\t";
    bank.execute(&format!(
        "insert into cards values ('{issuer}', '{number}', 'a'), ('{issuer}', '2', 'b')"
    ));
    worker.run_until_idle();

    let key = (issuer.parse().unwrap(), number.to_owned());
    let typed = worker.app().history::<Card>().record(&key).load().unwrap().entries;
    assert_eq!(typed.iter().map(|entry| &entry.record().label).collect::<Vec<_>>(), ["a"]);
    let raw = bank.operator().history().record("cards", &[issuer, number]).load().unwrap().entries;
    let raw = serde_json::to_value(raw).unwrap();
    assert_eq!(raw[0]["key"], json!({ "issuer": issuer.to_lowercase(), "number": number }));
    assert_eq!(raw.as_array().unwrap().len(), 1);
}

diesel::table! {
    rates (amount, since) {
        amount -> Numeric,
        since -> Timestamptz,
    }
}

#[derive(Debug, diesel::Queryable, Resource)]
#[diesel(table_name = rates, primary_key(amount, since))]
#[resource(history)]
#[allow(dead_code, reason = "only its records are read")]
struct Rate {
    amount: bigdecimal::BigDecimal,
    since: chrono::DateTime<chrono::Utc>,
}

#[test]
fn a_key_is_found_however_its_column_writes_it() {
    let bank = Bank::open();
    bank.execute(
        "create table rates (amount numeric(9, 2), since timestamptz, primary key (amount, since))",
    );
    bank.install::<Rate>();
    let worker = bank.worker();
    bank.execute("insert into rates values (1.5, '2027-01-01 00:00:00.5Z')");
    worker.run_until_idle();

    let key = ("1.5".parse().unwrap(), "2027-01-01T00:00:00.5Z".parse().unwrap());
    assert_eq!(worker.app().history::<Rate>().record(&key).load().unwrap().entries.len(), 1);
    let typed = bank.operator().history().record("rates", &["1.5, 2027-01-01 01:00:00.5+01"]);
    assert_eq!(typed.load().unwrap().entries.len(), 1);
}

#[test]
fn old_entries_read_in_todays_shape() {
    let bank = Bank::open();
    let worker = bank.worker();
    bank.execute("insert into accounts (id, owner, pin) values (1, 'ann', null)");
    worker.run_until_idle();
    // As written when `closed` did not exist, `nickname` did, and `pin` was not sensitive.
    bank.execute(
        r#"update changes.history set after = after::jsonb - 'closed' || '{"nickname": "a", "pin": "1234"}';
           update changes.resources set descriptor = jsonb_set(descriptor, '{fields,5,default}', '"false"')
           where name = 'accounts'"#,
    );

    let typed = worker.app().history::<Account>().load().unwrap().entries;
    assert_eq!((typed[0].record().owner.as_str(), typed[0].record().closed), ("ann", false));
    let raw = bank.operator().history().load().unwrap().entries;
    assert_eq!(
        serde_json::to_string(&raw[0].after).unwrap(),
        r#"{"id":1,"branch":"north","owner":"ann","balance":"0","closed":false}"#
    );
}

#[test]
fn mistakes_name_their_remedy() {
    let bank = Bank::open();
    let history = || bank.operator().history();
    for (read, expected) in [
        (history().resource("acounts"), "did you mean `accounts`?"),
        (history().record("accounts", &["seven"]), "seven"),
        (history().record("cards", &["1"]), "issuer, number"),
        (history().limit(0), "1 to 10000"),
    ] {
        let error = read.load().unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }
    bank.execute("update changes.resources set descriptor = descriptor || '{\"history\": false}'");
    let error = history().resource("accounts").load().unwrap_err().to_string();
    assert!(error.contains("#[resource(history)]"), "{error}");
}
