use protobase::operate::{Position, Tail};
use protobase_tests::accounts::Bank;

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
