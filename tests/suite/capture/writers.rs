//! Other roles, their settings, and moving the database.

use protobase::testing::TestServer;
use protobase_tests::waiting::eventually;
use serde_json::json;

use super::rig::{Form, ITEMS, Item, Rig, drain, item};

in_both_forms!(
    any_text_is_a_harmless_actor,
    a_role_without_rights_is_captured_and_kept_out,
    a_dump_restores_with_work_pending,
    replacing_triggers_gives_way_to_writers,
);

fn any_text_is_a_harmless_actor(form: Form) {
    let rig = Rig::items(form);
    for (id, actor) in ["", "bob", "{", r#"{"id":"u","roles":["admin"]}"#].iter().enumerate() {
        rig.execute(&format!("set changes.actor = '{actor}'; insert into items values ({id})"));
    }
    let actors: Vec<_> = rig.delivered::<Item>().iter().map(|data| data["actor"].clone()).collect();
    assert_eq!(json!(actors), json!([null, null, null, { "id": "u", "roles": ["admin"] }]));
}

fn a_role_without_rights_is_captured_and_kept_out(form: Form) {
    // Roles outlive a database, so this has a server to itself.
    let server = TestServer::start();
    let rig = Rig::on(server.database(), form);
    rig.execute(&format!(
        "create role owner; create role clerk; grant create on database {} to owner;
         grant create on schema public to owner, clerk; set role owner;
         alter default privileges grant all on schemas to clerk;
         alter default privileges grant all on tables to clerk;
         alter default privileges grant all on functions to clerk;
         {ITEMS}; alter table items enable row level security;
         create policy own on items to clerk using (name = 'mine')",
        rig.name()
    ));
    for migration in rig.plan(&[item()]).migrations {
        rig.execute(&format!("set role owner; {}", migration.up));
    }
    rig.execute("insert into items values (1, 'theirs')");
    rig.execute(
        "set role clerk; set search_path = ''; insert into public.items values (2, 'mine')",
    );
    rig.execute("set role clerk; truncate items");
    let expected = ["create 1 >theirs", "delete 1 theirs>", "create 2 >mine", "delete 2 mine>"];
    assert_eq!(rig.events(), expected);
    assert_eq!(
        rig.value("select count(*) from changes.history where database_role = 'clerk'"),
        "3"
    );

    for schemas_are_open in [false, true] {
        if schemas_are_open {
            rig.execute("grant usage on schema changes, jobs to clerk");
        }
        for sql in [
            "select from changes.outbox",
            "select from changes.log",
            "delete from changes.history",
            "select jobs.enqueue('mail')",
            "select changes.snapshot_items(null, 1, null)",
            "create table own (like items);
             create trigger forge after insert on own execute function changes.capture_items()",
        ] {
            assert!(
                rig.error_of(&format!("set role clerk; {sql}")).contains("permission denied"),
                "{sql}"
            );
        }
    }

    rig.execute("insert into items values (3); alter table items force row level security");
    assert!(rig.error_of("truncate items").contains("row security"));
}

fn a_dump_restores_with_work_pending(form: Form) {
    let (old_server, new_server) = (TestServer::start(), TestServer::start());
    let old = Rig::on(old_server.database(), form);
    old.execute(ITEMS);
    old.install(&[item()]).unwrap();
    old.execute("insert into items values (1, 'a')");
    assert_eq!(old.events(), ["create 1 >a"]);
    old.execute("update items set name = 'b'");
    let pending: u64 = old.value("select transaction from changes.outbox").parse().unwrap();
    // Room for the new cluster's ids to catch up with those of the pending work.
    old.execute(
        "do $$ begin for i in 1..300 loop perform pg_current_xact_id(); commit; end loop; end $$",
    );
    old.execute("update items set name = 'c'");
    let repeated = old.value("select max(transaction::text::bigint) from changes.outbox");
    assert!(repeated.parse::<u64>().unwrap() > pending);

    let new = Rig::on(new_server.database(), form);
    let dump = tempfile::NamedTempFile::new().unwrap();
    let mut save = old_server.program("pg_dump");
    assert!(save.args(["-Fc", "-f"]).arg(dump.path()).arg(old.url()).status().unwrap().success());
    let mut restore = new_server.program("pg_restore");
    assert!(restore.args(["-1", "-d", new.url()]).arg(dump.path()).status().unwrap().success());
    assert_eq!(new.plan(&[item()]).differences, [""; 0]);
    new.execute(&format!(
        "do $$ begin
             while pg_current_xact_id() < '{repeated}' loop commit; end loop;
             update items set name = 'd';
         end $$"
    ));
    assert_eq!(new.value("select count(distinct transaction::text) from changes.outbox"), "2");
    assert_eq!(new.events(), ["update 1 a>b name", "update 1 b>c name", "update 1 c>d name"]);
    assert_eq!(new.history().len(), 4);
}

fn replacing_triggers_gives_way_to_writers(form: Form) {
    use diesel::connection::SimpleConnection;
    let rig = Rig::items(form);
    let mut hidden = item();
    hidden.fields[1].sensitive = true;
    let migration = rig.plan(&[hidden.clone()]).migrations.remove(0);
    let mut slow = rig.connect();
    slow.batch_execute("begin; insert into items values (1, 'a')").unwrap();
    let refusal = rig.error_of(&format!("set changes.lock_timeout = '1ms'; {}", migration.up));
    assert!(refusal.contains("lock timeout") && refusal.contains("items"), "{refusal}");

    std::thread::scope(|scope| {
        let patient = format!("set changes.lock_timeout = '90s'; {}", migration.up);
        let rig = &rig;
        scope.spawn(move || rig.execute(&patient));
        let waiting =
            "select count(*) from pg_locks where not granted and relation = 'items'::regclass";
        eventually("the migration waits", || rig.value(waiting) != "0");
        rig.execute("insert into items values (2, 'b')");
        slow.batch_execute("commit").unwrap();
    });
    rig.execute("insert into items values (3, 'c')");
    rig.install(&[hidden]).unwrap();
    assert_eq!(rig.history(), [1, 2, 3].map(|id| format!(r#"create {{"id":{id}}}"#)));
}

#[test]
fn the_manuals_grants_are_enough() {
    let server = TestServer::start();
    let rig = Rig::on(server.database(), Form::Statements);
    rig.execute(&format!("create role app; create role billing; {ITEMS}"));
    rig.install(&[]).unwrap();
    let manual = include_str!("../../../docs/migrations.md");
    for block in manual.split("```sql").skip(1) {
        rig.execute(block.split("```").next().unwrap());
    }
    rig.install(&[item()]).unwrap();
    rig.execute("insert into items values (1, 'a'); set role billing; select jobs.enqueue('mail')");
    assert!(rig.error_of("set role billing; select from jobs.jobs").contains("permission denied"));

    rig.execute("set role app; select changes.snapshot_items(null, 9, 'all')");
    rig.execute(&format!("alter database {} set role app", rig.name()));
    let (app, seen) = rig.app::<Item>();
    drain(&app);
    assert_eq!((rig.value("select current_user"), seen.count()), ("app".into(), 2));
}
