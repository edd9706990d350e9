use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use protobase::operate::JobState::{Blocked, Dead, Running};
use protobase::testing::TestWorker;
use protobase_tests::accounts::{Bank, refusing};

/// Three dead letters of `mail`, the first with an update behind it, and one of `audit`.
fn incident(bank: &Bank) -> (TestWorker, Arc<AtomicBool>) {
    let broken = Arc::new(AtomicBool::new(true));
    let still_broken = broken.clone();
    let mail = refusing("mail", move |_| still_broken.load(Ordering::SeqCst));
    let worker = TestWorker::start(
        bank.builder().subscribe(mail).subscribe(refusing("audit", |id| id == 3)),
    );
    for write in [
        "insert into accounts (id, owner) values (1, 'ann')",
        "insert into accounts (id) values (2), (3)",
        "update accounts set balance = 1 where id = 1",
    ] {
        bank.execute(write);
        worker.run_until_idle();
    }
    (worker, broken)
}

#[test]
fn dead_letters_are_listed_shown_and_retried() {
    let bank = Bank::open();
    let (worker, broken) = incident(&bank);
    let operator = bank.operator();
    let mail = operator.jobs().subscription("mail");
    let first = mail.clone().state(Dead).list(0, 2).unwrap();
    assert_eq!((first.len(), mail.clone().state(Dead).list(first[1].id, 2).unwrap().len()), (2, 1));
    let job = operator.job(first[0].id).unwrap();
    assert!(job.summary.last_error.unwrap().contains("no mailbox for ann"));
    assert_eq!(job.change.unwrap().after.unwrap().get("owner"), Some("\"ann\""));

    broken.store(false, Ordering::SeqCst);
    assert_eq!(mail.retry().unwrap(), 3);
    worker.run_until_idle();
    assert_eq!((mail.count().unwrap(), operator.jobs().count().unwrap()), (0, 1));
}

#[test]
fn discarding_releases_what_waited_behind() {
    let bank = Bank::open();
    let (worker, broken) = incident(&bank);
    let mail = bank.operator().jobs().subscription("mail");
    assert_eq!(mail.clone().state(Blocked).count().unwrap(), 1);
    broken.store(false, Ordering::SeqCst);
    assert_eq!(mail.discard().unwrap(), 3);
    worker.run_until_idle();
    assert_eq!(mail.count().unwrap(), 0);
}

#[test]
fn running_and_blocked_jobs_keep_their_place() {
    let bank = Bank::open();
    drop(incident(&bank));
    let jobs = || bank.operator().jobs();
    bank.execute("update jobs.jobs set state = 'running' where kind = 'deliver:audit'");
    let id = |state| jobs().state(state).list(0, 1).unwrap()[0].id;
    for (result, expected) in [
        (jobs().ids([id(Dead), id(Running)]).discard(), "is running"),
        (jobs().ids([id(Blocked)]).retry(), "is blocked"),
        (jobs().state(Running).retry(), "belongs to its worker"),
        (jobs().ids([id(Dead), 999]).discard(), "no job 999"),
        (jobs().subscription("mial").discard(), "`mail`"),
    ] {
        let error = result.unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }
    assert_eq!(jobs().count().unwrap(), 5);
}
