use std::time::Duration;

use protobase::Timestamp;
use protobase_tests::items;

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
    protobase_tests::waiting::eventually("it is back", || rule() == "0 3 * * * in UTC");
}
