//! The CLI, as the bare binary in a directory with no source and no cargo on its `PATH`.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use protobase::testing::{Recorder, TestDatabase, TestWorker};
use protobase_tests::accounts::{Bank, refusing};
use protobase_tests::waiting::eventually;
use serde_json::{Value, json};

fn command(url: &str, arguments: &str) -> Command {
    let mut command = Command::new(protobase_tests::cli::binary());
    command.args(arguments.split(' ')).current_dir("/").stdin(Stdio::null());
    command.env("DATABASE_URL", url).env("PATH", "").env("TZ", "UTC").env("NO_COLOR", "1");
    command
}

#[derive(Debug)]
struct Outcome {
    code: i32,
    out: String,
    err: String,
}

fn outcome(mut command: Command) -> Outcome {
    let output = command.output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Outcome {
        code: output.status.code().unwrap(),
        out: text(output.stdout),
        err: text(output.stderr),
    }
}

#[track_caller]
fn text(bank: &Bank, arguments: &str) -> String {
    let outcome = outcome(command(bank.url(), arguments));
    assert_eq!(outcome.code, 0, "{outcome:?}");
    outcome.out
}

#[track_caller]
fn json(bank: &Bank, arguments: &str) -> Value {
    serde_json::from_str(&text(bank, &format!("{arguments} --json"))).unwrap()
}

#[track_caller]
fn assert_fails(command: Command, expected: &str) {
    let Outcome { code, out, err } = outcome(command);
    assert!(code != 0 && out.is_empty() && err.lines().count() == 1, "{code}: {out}{err}");
    assert!(
        err.starts_with("error: ") && err.contains(expected) && !err.contains("hunter2"),
        "{err}"
    );
}

#[test]
fn history_is_a_readable_diff_or_the_data_of_events() {
    let bank = Bank::open();
    let recorder = Recorder::new();
    let worker = TestWorker::start(bank.builder().subscribe(recorder.subscription("all", "*")));
    bank.execute("insert into accounts (id) values (-7)");
    let between = bank.now();
    bank.execute_as("ann", "update accounts set balance = 5, pin = '1234'");
    worker.run_until_idle();

    let shown = text(&bank, "history accounts -7 -n 1");
    let role = bank.value("select session_user::text");
    assert_eq!(
        shown.split_once("+00:00").unwrap().1,
        format!(
            "  update accounts -7  by ann (teller), database role {role}, tenant north  #2\n    \
             balance  \"0\" → \"5\"\n    pin      changed (its value is not kept)\n"
        )
    );
    let mut newest = json(&bank, "history accounts -7")[0].take();
    for added in ["database_role", "timestamp", "written_at"] {
        assert!(newest.as_object_mut().unwrap().remove(added).is_some());
    }
    assert_eq!(newest, recorder.events()[1].data().unwrap());
    assert_eq!(json(&bank, "history --actor ann --since 2h").as_array().unwrap().len(), 1);
    assert_eq!(json(&bank, &format!("history accounts -7 --as-of {between}"))["balance"], "0");
    assert_eq!(json(&bank, "history accounts -7 --as-of 2020-01-01"), Value::Null);
}

#[test]
fn an_incident_is_handled_without_sql() {
    let bank = Bank::open();
    let worker = TestWorker::start(bank.builder().subscribe(refusing("mail", |_| true)));
    assert_eq!(json(&bank, "status")["healthy"], true);
    bank.execute("insert into accounts (id) values (1), (2)");
    worker.run_until_idle();

    let status = outcome(command(bank.url(), "status"));
    assert!(status.code == 1 && status.out.contains("2 dead letters"), "{status:?}");
    let id = json(&bank, "jobs list --state dead --subscription mail")[0]["id"].take();
    assert_eq!(json(&bank, &format!("jobs show {id}"))["event"], "accounts.created");
    assert_eq!(json(&bank, "jobs retry --all"), json!({ "retried": 2 }));
    worker.run_until_idle();

    for destructive in
        ["jobs discard --all", "erase accounts 1", "subscriptions replay mail --from 1h"]
    {
        assert_fails(command(bank.url(), destructive), "pass --yes");
    }
    assert_eq!(text(&bank, &format!("jobs discard {id} --yes")), "Discarded 1 job.\n");
    text(&bank, "subscriptions pause mail");
    assert_eq!(json(&bank, "subscriptions replay mail --from 1 -y")["replayed"], 2);
    assert_eq!(json(&bank, "subscriptions backfill mail accounts")["rows"], 2);
    assert_eq!(json(&bank, "backfill accounts --history")["rows"], 2);
    worker.run_until_idle();
    assert_eq!(json(&bank, "erase accounts 1 -y")["history"], 2);
    assert_eq!(json(&bank, "subscriptions list")[0]["paused"], true);
    text(&bank, "subscriptions resume mail");

    drop(worker);
    eventually("it has left", || bank.value("select count(*) from jobs.leases") == "0");
    assert_eq!(outcome(command(bank.url(), "protobase status")).code, 2);
    text(&bank, "subscriptions forget mail --yes");
    assert_eq!(json(&bank, "jobs list"), json!([]));
}

#[test]
fn tail_prints_changes_as_they_happen() {
    let bank = Bank::open();
    let _worker = bank.worker();
    let mut tail = command(bank.url(), "tail accounts 2 --json -n 2");
    let mut tail = tail.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut remarks = BufReader::new(tail.stderr.take().unwrap()).lines();
    assert!(remarks.next().unwrap().unwrap().starts_with("Waiting"));
    bank.execute("insert into accounts (id) values (1), (2)");
    bank.execute("delete from accounts");

    let printed = String::from_utf8(tail.wait_with_output().unwrap().stdout).unwrap();
    let changes = printed.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let changes: Vec<_> =
        changes.map(|change| json!([change["operation"], change["key"]["id"]])).collect();
    assert_eq!(changes, [json!(["create", 2]), json!(["delete", 2])]);
}

#[test]
fn stored_text_cannot_steer_the_terminal() {
    let bank = Bank::open();
    let worker = TestWorker::start(bank.builder().subscribe(refusing("mail", |_| true)));
    let hostile = r"E'x\x1b[2J\r\u009b\u202e'";
    bank.execute(&format!(
        "select set_config('changes.actor', json_build_object('id', {hostile}, 'roles', array[{hostile}])::text, true);
         insert into accounts (id, branch, owner) values (1, {hostile}, {hostile});
         insert into cards values (gen_random_uuid(), {hostile}, '');
         select jobs.enqueue({hostile}, to_json({hostile}::text), key => {hostile}, group_name => {hostile})"
    ));
    worker.run_until_idle();

    let shown = [
        "status --max-lag 0s",
        "history",
        "history accounts 1 --as-of now",
        "tail --since 1h --no-follow",
    ];
    for arguments in shown.into_iter().chain(["jobs list", "jobs show 1", "jobs show 2"]) {
        for form in ["", " --json"] {
            let Outcome { out, err, .. } =
                outcome(command(bank.url(), &format!("{arguments}{form}")));
            assert!(out.contains("[2J"), "{arguments}: {out}{err}");
            assert!(!out.contains(['\x1b', '\r', '\u{9b}', '\u{202e}']), "{arguments}: {out:?}");
        }
    }
}

#[test]
fn mistakes_are_one_line_with_the_remedy_and_no_password() {
    let (bank, empty) = (Bank::open(), TestDatabase::new());
    for (url, arguments, expected) in [
        ("", "status", "set DATABASE_URL"),
        ("postgres://u:hunter2@%2Fnonexistent/db", "jobs list", "cannot connect"),
        ("postgres://u:hunter2%@%2Fnonexistent/db", "history", "percent-encoded"),
        (empty.url(), "status", "cargo protobase migrate"),
        (bank.url(), "history acounts 1", "did you mean `accounts`?"),
        (bank.url(), "history accounts 1 --as-of 2h", "backfill accounts --history"),
        (bank.url(), "erase accounts one", "one"),
        (bank.url(), "subscriptions pause erp", "no subscription `erp`"),
        (bank.url(), "jobs show 5", "no job 5"),
    ] {
        assert_fails(command(url, arguments), expected);
    }
    let help = outcome(command("postgres://u:hunter2@%2Fnonexistent/db", "status --help")).out;
    assert!(help.contains("DATABASE_URL") && !help.contains("hunter2"), "{help}");
}

#[test]
fn a_misspelt_kind_is_pointed_out() {
    let bank = Bank::open();
    bank.execute("select jobs.enqueue('invoice')");
    let remark = |arguments| outcome(command(bank.url(), arguments)).err;
    assert!(remark("jobs retry --kind invioce").contains("did you mean `invoice`?"));
    assert_eq!(remark("jobs retry --kind invoice"), "");
}

#[test]
fn status_is_critical_whenever_it_cannot_tell() {
    let project = tempfile::tempdir().unwrap();
    std::fs::write(project.path().join(".env"), "A=two words\n").unwrap();
    let mut unreadable = command("", "status");
    unreadable.current_dir(&project);
    assert_eq!([unreadable, command("", "status")].map(|it| outcome(it).code), [2, 2]);
}

#[test]
fn reads_the_nearest_env_file_as_editors_save_it() {
    let bank = Bank::open();
    let project = tempfile::tempdir().unwrap();
    let inner = project.path().join("a folder");
    std::fs::create_dir(&inner).unwrap();
    let with_env = |contents: &str| {
        std::fs::write(project.path().join(".env"), contents).unwrap();
        let mut command = command("", "jobs list --json");
        command.env_remove("DATABASE_URL").current_dir(&inner);
        command
    };
    let saved = format!("\u{feff}# local\r\nexport DATABASE_URL=\"{}\" # mine\r\n", bank.url());
    assert_eq!(outcome(with_env(&saved)).out, "[]\n");
    assert_fails(with_env("DATABASE_URL=host=/nonexistent password=hunter2\n"), "in quotes");
}
