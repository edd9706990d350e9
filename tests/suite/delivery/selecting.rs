//! Patterns, filters, tenants and batches.

use protobase::filter;

use super::*;

fn names_for(pattern: &str) -> Vec<String> {
    let (database, seen) = (items::database(), Seen::default());
    let noted = seen.clone();
    let subscription = Subscription::matching("s", pattern).run(move |event, _| {
        assert_eq!(event.downcast::<Item>().unwrap().record().id, 1);
        noted.push(format!("{} {}", event.name(), event.key()));
        Ok(())
    });
    let worker = start(&database, subscription);
    count_up(&database, 1, 1);
    settle(&worker);
    seen.all()
}

#[test]
fn a_pattern_is_a_name_a_resource_or_everything() {
    let both = [r#"items.created {"id":1}"#, r#"items.updated {"id":1}"#];
    assert_eq!(names_for("items.updated"), both[1..]);
    assert_eq!(names_for("items.*"), both);
    assert_eq!(names_for("*"), both);
}

#[test]
fn a_filter_sees_the_last_state_of_the_record() {
    let (database, seen) = (items::database(), Seen::default());
    let subscription =
        Subscription::on("s", Item::UPDATED).and(Item::DELETED).filter(filter!(Item, "n >= 2"));
    let worker = start(&database, subscription.run(note(&seen)));
    count_up(&database, 1, 3);
    database.execute("delete from items");
    settle(&worker);
    assert_eq!(seen.all(), [(1, 2), (1, 3), (1, 3)]);
}

#[test]
fn a_tenant_gets_its_own_records_and_their_deletes() {
    let (database, seen) = (items::database(), Seen::default());
    let worker = start(&database, all("s").tenant("south").run(note(&seen)));
    database.execute("insert into items values (1, 'north'), (2, 'south')");
    database.execute("delete from items");
    settle(&worker);
    assert_eq!(seen.all(), [(2, 0), (2, 0)]);
}

#[test]
fn batches_are_bounded_and_keep_each_records_order() {
    let (database, seen, sizes) = (items::database(), Seen::default(), Seen::default());
    count_up(&database, 30, 20);
    let (noted, sized) = (seen.clone(), sizes.clone());
    let subscription = all("s").run_batch(50, move |events, _| {
        sized.push(events.len());
        events.iter().for_each(|event| noted.push(items::state(event)));
        Ok(())
    });
    settle(&start(&database, subscription));
    assert_eq!(by_record(&seen), counted_up(30, 20));
    assert_eq!(sizes.all().into_iter().max(), Some(50));
}

#[test]
fn a_new_subscription_starts_at_the_end_of_the_log() {
    let (database, seen) = (items::database(), Seen::default());
    count_up(&database, 1, 1);
    settle(&start(&database, all("first").run(|_, _| Ok(()))));
    let worker = start(&database, all("second").run(note(&seen)));
    database.execute("update items set n = 9");
    settle(&worker);
    assert_eq!(seen.all(), [(1, 9)]);
}

#[test]
fn a_renamed_subscription_keeps_its_backlog_and_retries() {
    let (database, seen) = (items::database(), Seen::default());
    let worker = start(&database, all("old").retry(quickly(1000)).run(|_, _| Err("down".into())));
    count_up(&database, 1, 1);
    eventually("both wait as jobs", || job_states(&database).len() == 2);
    worker.shutdown();
    database.execute("update items set n = 2");
    settle(&start(&database, all("other").run(|_, _| Ok(()))));

    let worker = start(&database, all("new").renamed_from("old").run(note(&seen)));
    assert_eq!(seen.wait_for(3), [(1, 0), (1, 1), (1, 2)]);
    worker.shutdown();

    database.execute("update items set n = 3");
    settle(&start(&database, all("other").run(|_, _| Ok(()))));
    let rolled_back = start(&database, all("old").run(note(&seen)));
    settle(&rolled_back);
    assert_eq!(seen.all()[3..], [(1, 3)]);
    assert_eq!(
        database.column("select name from changes.subscriptions order by 1"),
        ["new", "other"]
    );
}
