use std::time::Duration;

use protobase::Timestamp;
use protobase_tests::environment::Child;
use protobase_tests::items;
use protobase_tests::waiting::{Gate, eventually};

use super::*;
use crate::delivery::settle;

const NEXT: &str = "select next_at at time zone 'Asia/Tokyo' from jobs.schedules";

#[test]
fn after_downtime_one_missed_tick_runs_once_across_workers() {
    let (database, seen) = (items::database(), Seen::default());
    let start = || {
        let app = builder(&database)
            .schedule(Schedule::cron("yearly", "30 2 1 7 *", "Asia/Tokyo"), Count { n: 1 });
        app.job(note(&seen)).build().unwrap().start().unwrap()
    };
    let workers = [start(), start(), start()];
    let next = database.value(NEXT);
    assert!(next.ends_with("-07-01 02:30:00"), "{next}");
    for ticks in 1..=5 {
        database.execute("update jobs.schedules set next_at = next_at - interval '10 years'");
        settle(&workers[0]);
        assert_eq!((seen.count(), database.value(NEXT)), (ticks, next.clone()));
    }
}

#[test]
fn a_cron_schedule_keeps_ticking() {
    let (database, seen) = (items::database(), Seen::default());
    let app =
        builder(&database).schedule(Schedule::cron("often", "* * * * * *", "UTC"), Count { n: 7 });
    let _worker = app.job(note(&seen)).build().unwrap().start().unwrap();
    assert_eq!(seen.wait_for(2)[..2], [7, 7]);
}

#[test]
fn a_single_tick_survives_restarts_and_a_changed_time_is_a_new_one() {
    let (database, seen) = (items::database(), Seen::default());
    let run = |time, n| {
        let app = builder(&database).schedule(Schedule::once("launch", time), Count { n });
        settle(&app.job(note(&seen)).build().unwrap().start().unwrap());
    };
    let (now, hour) = (Timestamp::now(), Duration::from_secs(3600));
    run(now + hour, 1);
    run(now - hour, 2);
    run(now - hour, 3);
    assert_eq!(seen.all(), [2]);
}

#[test]
fn a_rule_comes_back_when_the_build_that_replaced_it_is_gone() {
    let database = items::database();
    let start = |rule| {
        let app =
            builder(&database).schedule(Schedule::cron("nightly", rule, "UTC"), Count { n: 1 });
        app.build().unwrap().start().unwrap()
    };
    let rule = || database.value("select rule from jobs.schedules");
    let (_new, old) = (start("0 3 * * *"), start("0 2 * * *"));
    assert_eq!(rule(), "0 2 * * * in UTC");
    old.shutdown();
    eventually("it is back", || rule() == "0 3 * * * in UTC");
}

#[test]
fn a_zone_that_the_system_lacks_is_built_in() {
    let child = Child::of("jobs::schedules::a_zone_that_the_system_lacks_is_built_in", |input| {
        let schedule = Schedule::cron("nightly", "30 2 * * *", "Asia/Tokyo");
        let app = Protobase::connect(&input[0]).unwrap().schedule(schedule, Count { n: 1 });
        app.build()
            .and_then(|app| app.start())
            .map_or_else(|error| error.to_string(), |_| "started".into())
    });
    // An empty folder would be passed over for the system's.
    let (database, zones) = (items::database(), tempfile::tempdir().unwrap());
    std::fs::write(zones.path().join("Nowhere"), "TZif").unwrap();
    assert_eq!(
        child.run(&[database.url()], &[("TZDIR", zones.path().to_str().unwrap())]),
        "started"
    );
    assert!(database.value(NEXT).ends_with(" 02:30:00"));
}

fn yearly() -> Schedule {
    Schedule::cron("yearly", "30 2 1 7 *", "UTC")
}

/// Makes a tick due, and waits until a worker has taken it.
fn tick(database: &protobase::testing::TestDatabase) {
    database.execute("update jobs.schedules set next_at = now() - interval '1 second'");
    eventually("it ticks", || {
        database.value("select next_at > now() from jobs.schedules") == "true"
    });
}

/// The jobs that three more ticks leave while the first one's runs, and the runs after one more.
fn behind_a_slow_run(schedule: Schedule) -> (String, usize) {
    let (database, seen, gate) = (items::database(), Seen::default(), Gate::default());
    let start = || {
        let (seen, gate) = (seen.clone(), gate.clone());
        let app = builder(&database).schedule(schedule.clone(), Count { n: 1 }).job(
            move |job: Count, _| {
                seen.push(job.n);
                gate.pass();
                Ok(())
            },
        );
        app.build().unwrap().start().unwrap()
    };
    let workers = [start(), start()];
    tick(&database);
    seen.wait_for(1);
    (0..3).for_each(|_| tick(&database));
    let jobs = database.value("select count(*) from jobs.jobs");
    gate.open();
    settle(&workers[0]);
    tick(&database);
    settle(&workers[0]);
    (jobs, seen.count())
}

#[test]
fn ticks_are_skipped_while_the_last_ones_job_runs() {
    assert_eq!(behind_a_slow_run(yearly()), ("1".into(), 2));
}

#[test]
fn a_schedule_can_allow_its_jobs_to_overlap() {
    assert_eq!(behind_a_slow_run(yearly().allow_overlap()), ("4".into(), 5));
}

#[test]
fn a_retry_skips_ticks_and_a_dead_letter_does_not() {
    let hour = Duration::from_secs(3600);
    for (retry, states) in [(Retry::after([hour]), "waiting"), (Retry::never(), "dead dead dead")] {
        let database = items::database();
        let app = builder(&database).schedule(yearly(), Count { n: 1 });
        let app =
            app.job_with(protobase::JobOptions::new().retry(retry), |_: Count, _| Err("no".into()));
        let worker = app.build().unwrap().start().unwrap();
        for _ in 0..3 {
            tick(&database);
            settle(&worker);
        }
        assert_eq!(crate::delivery::job_states(&database).join(" "), states);
    }
}

#[test]
fn a_job_of_a_kind_that_the_schedule_no_longer_has_skips_nothing() {
    let (database, seen) = (items::database(), Seen::default());
    let app = builder(&database).schedule(yearly(), Count { n: 1 });
    let worker = app.job(note(&seen)).build().unwrap().start().unwrap();
    database.execute("update jobs.schedules set last_job = jobs.enqueue('unhandled')");
    tick(&database);
    settle(&worker);
    assert_eq!(seen.all(), [1]);
}
