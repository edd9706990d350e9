use std::time::Duration;

use protobase::testing::TestWorker;
use protobase_tests::accounts::{Account, Bank, refusing};
use protobase_tests::waiting::eventually;

#[test]
fn prunes_in_batches_and_spares_dead_letters_and_other_resources() {
    let bank = Bank::open();
    let worker = TestWorker::start(bank.builder().subscribe(refusing("mail", |_| true)));
    bank.execute("insert into accounts (id) values (1); insert into cards values (gen_random_uuid(), '1', '')");
    worker.run_until_idle();
    drop(worker);
    bank.execute(
        "insert into changes.history (sequence, transaction, started_at, written_at, resource, operation, key, database_role)
         select -n, 1, now(), now(), 'accounts', 'create', '[0]', 'r' from generate_series(1, 12000) n;
         update changes.history set written_at = written_at - interval '31 days';
         create table batches (size bigint);
         create function note() returns trigger language plpgsql as
             $$ begin insert into public.batches select count(*) from gone; return null; end $$;
         create trigger note after delete on changes.history referencing old table as gone execute function note();
         insert into accounts (id) values (2)",
    );

    let month = Duration::from_secs(30 * 24 * 3600);
    let worker = TestWorker::start(bank.builder().keep_history::<Account>(month));
    worker.run_until_idle();
    let kept = "select resource || operation from changes.history order by 1";
    eventually("history is pruned", || bank.column(kept) == ["accountscreate", "cardscreate"]);
    assert_eq!(bank.column("select size from batches where size > 0"), ["5000", "5000", "2001"]);
    assert_eq!(worker.app().history::<Account>().load().unwrap().entries[0].record().id, 2);
    assert_eq!(bank.value("select count(*) from jobs.jobs where state = 'dead'"), "1");
}
