//! Reads stay indexed. The plans are those of the real statements, as `auto_explain` logs them.

use protobase::operate::Operator;
use protobase::testing::TestServer;
use protobase_tests::accounts::Bank;

/// Skewed on purpose: one actor, tenant and record have the older half, and cards are few and old.
const ENTRIES: &str = r#"
    insert into changes.history
        (sequence, transaction, started_at, written_at, resource, operation, key, after, actor_id, database_role, tenant)
    select n, n, time, time, 'accounts', 'create', '[' || id || ']',
           json_build_object('id', id, 'branch', '', 'owner', '', 'balance', 0, 'closed', false), 'u' || id, 'r', 't' || id
    from generate_series(1, 40000) n,
         lateral (select timestamptz '2020-01-01Z' + n * interval '1 minute', case when n < 20000 then 0 else n / 5 end) v (time, id)
"#;

#[test]
fn every_read_visits_little_more_than_its_page() {
    let server = TestServer::with_settings(&[("session_preload_libraries", "auto_explain")]);
    let bank = Bank::on(server.database(), "");
    bank.execute(ENTRIES);
    bank.execute(&format!(
        "alter database {0} set auto_explain.log_min_duration = 0;
         alter database {0} set auto_explain.log_analyze = on",
        bank.name()
    ));
    let log = || std::fs::read_to_string(server.socket_directory().join("log")).unwrap();
    let rows = regex::Regex::new(r"(?:actual time=\S+ rows=|Removed by Filter: )(\d+)").unwrap();
    let old = "2020-01-05T00:00Z".parse().unwrap();

    for statistics in ["select", "analyze"] {
        bank.execute(statistics);
        let operator = Operator::connect(bank.url()).unwrap();
        let all = || operator.history().limit(10);
        let deep = all().until(old).load().unwrap().next;
        for (read, index) in [
            (all(), "history_pkey"),
            (all().resource("cards"), "history_pkey"),
            (all().until(old), "history_pkey"),
            (all().since(old), "history_pkey"),
            (all().after(deep), "history_pkey"),
            (all().record("accounts", &["0"]).since(old), "history_record"),
            (all().record("accounts", &["0"]), "history_record"),
            (all().record("accounts", &["0"]).until(old), "history_record"),
            (all().record("accounts", &["5000"]), "history_record"),
            (all().actor("u0"), "history_actor"),
            (all().actor("u0").after(deep), "history_actor"),
            (all().actor("nobody"), "history_actor"),
            (all().resource("accounts").tenant("t0").until(old), "history_tenant"),
            (all().tenant("t5000"), "history_tenant"),
        ] {
            let start = log().len();
            read.load().unwrap();
            let plans = &log()[start..];
            let most =
                rows.captures_iter(plans).map(|found| found[1].parse::<u32>().unwrap()).max();
            assert!(plans.contains(index) && most.unwrap() <= 22, "{index}: {plans}");
        }
    }
}
