use protobase::prelude::*;
use protobase::testing::{Recorder, TestChange, TestWorker, context, context_of_attempt};
use protobase_tests::accounts::{Account, AccountRecord, Bank};

fn account(balance: i64) -> AccountRecord {
    AccountRecord { id: 1, branch: "north".into(), owner: "someone".into(), balance, closed: false }
}

#[test]
fn made_up_changes_give_what_real_ones_do() {
    let bank = Bank::open();
    let recorder = Recorder::new();
    let worker = TestWorker::start(bank.builder().subscribe(recorder.subscription("all", "*")));
    let (poor, rich) = (account(0), account(2000));
    let closed = AccountRecord { closed: true, ..account(2000) };
    let updated = TestChange::<Account>::updated;
    let comparable = |event: &Event<Account>| {
        let mut data = event.as_any().data().unwrap();
        (data["sequence"], data["transaction"]) = Default::default();
        (event.name().to_owned(), data)
    };
    for (write, change, expected) in [
        ("insert into accounts (id) values (1)", TestChange::created(&poor), &["created"][..]),
        ("update accounts set balance = 0", updated(&poor, &poor), &[]),
        ("update accounts set balance = 2000", updated(&poor, &rich), &["updated", "rich"]),
        (
            "update accounts set pin = '1'",
            updated(&rich, &rich).changing("pin"),
            &["updated", "pinChanged"],
        ),
        ("update accounts set closed = true", updated(&rich, &closed), &["deleted"]),
        ("update accounts set closed = false", updated(&closed, &rich), &["undeleted"]),
        ("delete from accounts", TestChange::deleted(&rich), &["deleted"]),
    ] {
        let change = change.by(Actor::new("ann", ["teller"]));
        assert_eq!(
            change.names(),
            Vec::from_iter(expected.iter().map(|name| format!("accounts.{name}")))
        );
        recorder.clear();
        bank.execute_as("ann", write);
        worker.run_until_idle();
        let real = Vec::from_iter(recorder.events_of().iter().map(comparable));
        assert_eq!(Vec::from_iter(change.events().iter().map(comparable)), real);
    }
}

#[test]
fn a_handler_can_be_called_with_no_database() {
    let time = "2020-02-02T00:00:00Z".parse().unwrap();
    let event = TestChange::<Account>::created(&account(2000)).at(time).event(Account::RICH);
    assert_eq!((event.id().as_str(), event.timestamp), ("evt_1_rich", time));
    assert_eq!((context().attempt(), context_of_attempt(3).attempt()), (1, 3));
    assert!(context().db().err().unwrap().to_string().contains("no database"));
}

#[test]
#[should_panic = r#"does not give accounts.rich; it gives ["accounts.created"]"#]
fn an_event_that_the_change_does_not_give_fails_the_test() {
    TestChange::<Account>::created(&account(0)).event(Account::RICH);
}
