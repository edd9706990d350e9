//! Every way of writing a table.

use diesel::connection::SimpleConnection;
use diesel::prelude::*;
use protobase::__private::Descriptor;
use protobase::testing::TestServer;

use super::rig::{Form, ITEMS, Rig, item, items, resource};

in_both_forms!(
    a_changed_key_is_a_delete_and_a_create,
    a_sensitive_field_is_named_and_never_stored,
    truncate_gives_a_delete_per_record,
    copy_upsert_and_merge_are_captured,
    a_row_that_two_cascades_hit_is_one_change,
    a_users_trigger_may_rewrite_the_row,
    a_first_write_keeps_its_place_without_digests,
    off_and_quiet_last_for_the_transaction,
    two_phase_commit_and_the_replica_role,
    many_statements_take_no_subtransaction_ids,
);

fn seeded(form: Form) -> Rig {
    let tables = format!("{ITEMS}; insert into items values (1, 'a', 's'), (2, 'b', 's')");
    Rig::new(form, &tables, &[item()])
}

fn a_changed_key_is_a_delete_and_a_create(form: Form) {
    let rig = seeded(form);
    rig.execute("update items set id = 3 where id = 1");
    rig.execute("update items set id = case id when 3 then 4 else id end, name = name || '!'");
    let expected =
        ["delete 1 a>", "update 2 b>b! name", "create 3 >a", "delete 3 a>", "create 4 >a!"];
    assert_eq!(rig.events(), expected);
}

fn a_sensitive_field_is_named_and_never_stored(form: Form) {
    let rig = seeded(form);
    rig.execute("update items set secret = 'PLANTED', other = 'PLANTED'");
    rig.execute("update items set secret = null; update items set secret = 'PLANTED' where id = 1");
    rig.execute("update items set other = 'x'; update items set name = name where id = 1");
    rig.execute("delete from items where id = 1; insert into items values (1, 'a', 'PLANTED')");
    assert!(!rig.everything_stored().contains("PLANTED"));
    // Equal values, null or not, have a digest per record and transaction.
    let digests = "select count(distinct new_digests) = count(distinct (transaction, key)) + 1 \
                   and count(distinct length(new_digests)) = 1 from changes.outbox";
    assert_eq!(rig.value(digests), "true");
    assert_eq!(rig.events(), ["update 1 a>a secret", "update 2 b>b secret", "update 2 b>b secret"]);
}

fn truncate_gives_a_delete_per_record(form: Form) {
    let rig = seeded(form);
    let refusal = rig.error_of("begin isolation level repeatable read; truncate items");
    assert!(refusal.contains("cannot be captured"), "{refusal}");
    rig.execute(
        "update items set name = 'x'; truncate items; insert into items values (1, 'a', 's')",
    );
    assert_eq!(rig.events(), ["delete 2 b>"]);
    rig.execute("begin isolation level serializable; set local changes.capture = off; truncate items; commit");
    assert_eq!(rig.events(), [""; 0]);
}

fn copy_upsert_and_merge_are_captured(form: Form) {
    let rig = seeded(form);
    diesel::copy_from(items::table)
        .from_raw_data((items::id, items::name), |out| {
            out.write_all(b"3\tc\n")
                .map_err(|e| diesel::result::Error::SerializationError(e.into()))
        })
        .execute(&mut rig.connect())
        .unwrap();
    rig.execute("insert into items values (1, 'x'), (4, 'd') on conflict (id) do update set name = excluded.name");
    assert_eq!(rig.events(), ["update 1 a>x name", "create 3 >c", "create 4 >d"]);
    let has_merge =
        rig.value("select current_setting('server_version_num')::int >= 150000") == "true";
    rig.execute(if has_merge {
        "merge into items i using (values (1), (2), (5)) s (id) on i.id = s.id
         when matched and i.id = 1 then delete when matched then update set name = 'm'
         when not matched then insert values (s.id, 'e')"
    } else {
        "with d as (delete from items where id = 1), u as (update items set name = 'm' where id = 2)
         insert into items values (5, 'e')"
    });
    assert_eq!(rig.events(), ["delete 1 x>", "update 2 b>m name", "create 5 >e"]);
}

fn a_row_that_two_cascades_hit_is_one_change(form: Form) {
    let tables = "create table people (id int primary key); insert into people values (1), (5);
        create table letters (id int primary key,
            sender int references people on update cascade on delete cascade,
            reader int references people on update cascade on delete cascade);
        insert into letters values (1, 1, 1), (2, 5, 5)";
    let rig = Rig::new(form, tables, &[resource("letters", &["id", "sender", "reader"])]);
    rig.execute("update people set id = 2 where id = 1; delete from people where id = 5");
    let expected = [
        r#"update {"id":1,"sender":1,"reader":1} {"id":1,"sender":2,"reader":2} ["sender","reader"]"#,
        r#"delete {"id":2,"sender":5,"reader":5}"#,
    ];
    assert_eq!(rig.history(), expected);
}

fn a_users_trigger_may_rewrite_the_row(form: Form) {
    let rig = seeded(form);
    rig.execute(
        "create function shout() returns trigger language plpgsql as $$ begin
             update items set name = upper(name) where id = new.id and name <> upper(name); return null;
         end $$;
         create trigger a_first after insert or update on items for each row execute function shout()",
    );
    rig.execute("update items set name = name || 'x'; insert into items values (3, 'c')");
    assert_eq!(rig.events(), ["update 1 a>AX name", "update 2 b>BX name", "create 3 >C"]);
}

fn a_first_write_keeps_its_place_without_digests(form: Form) {
    let rig = seeded(form);
    let rename = |name| format!("update items set name = '{name}' where id = 1;");
    rig.execute(&format!("{} update items set name = 'a', secret = 't' where id = 1", rename("x")));
    assert_eq!(
        rig.column("select old_digests is null from changes.outbox order by id"),
        ["true", "false"]
    );
    assert_eq!(rig.events(), ["update 1 a>a secret"]);

    // The function's write is captured first, and was made second.
    rig.execute(&format!(
        "create function undo() returns void language sql as $$ {} $$",
        rename("a")
    ));
    rig.execute("update items set name = 'x', secret = 'u' where id = 1 returning undo()");
    assert_eq!(rig.events(), ["update 1 a>a secret"]);

    // Each of these looks like a first write, and one is unseen between them.
    rig.execute(&format!(
        "{} set local changes.capture = 'off'; {} reset all; {}",
        rename("b"),
        rename("c"),
        rename("a")
    ));
    assert_eq!(rig.events(), [""; 0]);
}

fn off_and_quiet_last_for_the_transaction(form: Form) {
    let rig = seeded(form);
    let mut conn = rig.connect();
    let mut run = |sql| conn.batch_execute(sql).unwrap();
    run("begin; set local changes.capture = 'OFF'; update items set name = 'unseen'; commit");
    run(
        "begin; set local changes.capture = 'quiet'; update items set name = 'a' where id = 1; commit",
    );
    // Cancelling these without regard to the gap would give c>b.
    run("begin; update items set name = 'b' where id = 1;
         set local changes.capture = 'off'; update items set name = 'c' where id = 1;
         set local changes.capture = 'on'; update items set name = 'a' where id = 1; commit");
    run("delete from items where id = 2");
    assert_eq!(rig.events(), ["delete 2 unseen>"]);
    assert_eq!(rig.value("select count(*) from changes.history where key = '[1]'"), "1");
}

fn two_phase_commit_and_the_replica_role(form: Form) {
    let server = TestServer::with_settings(&[("max_prepared_transactions", "2")]);
    let rig = Rig::on(server.database(), form);
    rig.execute(ITEMS);
    rig.install(&[item()]).unwrap();
    rig.execute("begin; insert into items values (1, 'a'); prepare transaction 'order'");
    rig.execute("set session_replication_role = replica; insert into items values (2, 'b')");
    assert_eq!(rig.events(), [""; 0]);
    rig.execute("commit prepared 'order'");
    rig.install(&[Descriptor { replica: true, ..item() }]).unwrap();
    rig.execute("set session_replication_role = replica; insert into items values (3, 'c')");
    assert_eq!(rig.events(), ["create 1 >a", "create 3 >c"]);
}

fn many_statements_take_no_subtransaction_ids(form: Form) {
    let rig = seeded(form);
    rig.execute(&"update items set name = name || 'x';".repeat(70));
    assert_eq!(rig.value("select count(distinct xmin::text) from changes.outbox"), "1");
}
