use std::time::Duration;

use protobase::operate::Severity::{self, Critical, Warning};
use protobase::testing::{Recorder, TestWorker};
use protobase_tests::accounts::{Bank, refusing};

#[track_caller]
fn assert_problems(bank: &Bank, max_lag: Duration, expected: &[(Severity, &str)]) {
    let problems = bank.operator().status().unwrap().problems(max_lag);
    let mut pairs = problems.iter().zip(expected);
    let alike =
        pairs.all(|(p, (severity, text))| p.severity == *severity && p.message.contains(text));
    assert!(alike && problems.len() == expected.len(), "{problems:#?}");
}

const HOUR: Duration = Duration::from_secs(3600);

#[test]
fn reports_backlog_errors_and_what_pins_the_log() {
    let bank = Bank::open();
    assert_problems(&bank, HOUR, &[(Critical, "no worker")]);
    let builder = bank.builder().subscribe(Recorder::new().subscription("erp", "*"));
    let worker = TestWorker::start(builder.subscribe(refusing("mail", |id| id == 1)));
    worker.run_until_idle();
    assert_problems(&bank, Duration::ZERO, &[]);

    bank.operator().pause("erp").unwrap();
    worker.run_until_idle();
    bank.execute("insert into accounts (id) values (1), (2)");
    worker.run_until_idle();
    let status = bank.operator().status().unwrap();
    let [erp, mail] = &status.subscriptions[..] else { panic!("{status:?}") };
    assert_eq!((erp.backlog, erp.oldest_pending.is_some()), (2, true));
    assert_eq!((mail.backlog, mail.jobs.dead, mail.oldest_pending), (0, 1, None));
    assert!(mail.last_error.as_ref().unwrap().contains("no mailbox"));
    assert_eq!(status.log.pinned_by.as_deref(), Some("erp"));
    assert!(
        status.workers[0].dispatching
            && status.workers[0].holder.contains(&std::process::id().to_string())
    );
    assert_problems(&bank, HOUR, &[(Warning, "resume erp"), (Warning, "1 dead letter")]);

    drop(worker);
    bank.execute("delete from accounts");
    assert_eq!(bank.operator().status().unwrap().outbox.rows, 2);
}

#[test]
fn leaves_no_named_statement_for_pgbouncer_to_trip_over() {
    let bank = Bank::open();
    let pool = protobase::__private::connect::pool(bank.url(), 1).unwrap();
    let operator = protobase::operate::Operator::new(pool.clone()).unwrap();
    operator.status().unwrap();
    operator.history().record("accounts", &["1"]).load().unwrap();
    let named = diesel::sql_query("select from pg_prepared_statements");
    assert_eq!(diesel::RunQueryDsl::execute(named, &mut pool.get().unwrap()).unwrap(), 0);
}

#[test]
fn reports_drift_and_jobs_that_nobody_runs() {
    let bank = Bank::open();
    let _worker = bank.worker();
    bank.execute("select jobs.enqueue('unknown', '{}')");
    assert_problems(&bank, HOUR, &[]);
    assert_problems(&bank, Duration::ZERO, &[(Warning, "`unknown` job has been due")]);

    bank.execute("alter table cards disable trigger user");
    let problems = bank.operator().status().unwrap().problems(HOUR);
    assert!(
        problems[0].severity == Critical && problems[0].message.contains("cards"),
        "{problems:?}"
    );
}

/// Workers read it every few seconds, and compiling takes a hundred times as long as running it.
#[test]
fn it_is_planned_too_cheaply_to_be_compiled() {
    let server = protobase::testing::TestServer::with_settings(&[
        ("session_preload_libraries", "auto_explain"),
        ("auto_explain.log_min_duration", "0"),
    ]);
    let bank = Bank::on(server.database(), "");
    let log = || std::fs::read_to_string(server.socket_directory().join("log")).unwrap();
    let start = log().len();
    bank.operator().status_of_subscriptions().unwrap();
    let (plans, costs) = (log(), regex::Regex::new(r"cost=[\d.]+\.\.(\d+)").unwrap());
    let highest =
        costs.captures_iter(&plans[start..]).map(|it| it[1].parse::<u64>().unwrap()).max();
    assert!(
        highest.unwrap() < bank.value("select current_setting('jit_above_cost')").parse().unwrap()
    );
}
