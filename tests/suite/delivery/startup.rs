//! What `build()` refuses.

use protobase::{Builder, JobOptions};
use protobase_tests::orders::Order;

use super::*;

fn nothing<E>(_: &E, _: &Context<'_>) -> Result<(), BoxError> {
    Ok(())
}

#[derive(serde::Serialize, serde::Deserialize)]
struct Sweep;

impl Job for Sweep {
    const KIND: &'static str = "sweep";
}

#[test]
fn each_mistake_is_named_with_its_remedy() {
    let database = items::database();
    let app = || Protobase::builder(database.pool()).resource::<Item>();
    let matching = |pattern| app().subscribe(Subscription::matching("s", pattern).run(nothing));
    let cases: [(Builder, &str); 14] = [
        (matching("items.craeted"), "matches no declared event: did you mean `items.created`?"),
        (matching("item.*"), "did you mean `items.*`?"),
        (
            Protobase::builder(database.pool())
                .subscribe(Subscription::matching("s", "*").run(nothing)),
            ".resource::<Model>()",
        ),
        (app().subscribe(all("s")), "it has no target"),
        (app().subscribe(all("s").run(nothing).run(nothing)), "two targets"),
        (app().subscribe(all("a b").run(nothing)), "cannot name a subscription"),
        (matching("*").subscribe(all("s").run(nothing)), "two subscriptions have the name `s`"),
        (app().subscribe(all("s").concurrency(0).run(nothing)), "use 1 to 1024"),
        (
            app().subscribe(all("s").rate_limit(0, Duration::from_secs(1)).run(nothing)),
            "at least one call",
        ),
        (
            app().subscribe(all("s").concurrency(4).run_in_transaction(|_, _, _| Ok(()))),
            "`concurrency` cannot apply",
        ),
        (app().subscribe(all("s").run_batch(0, |_, _| Ok(()))), "a batch holds 1 to"),
        (
            app().subscribe(Subscription::on("s", Order::LARGE).tenant(1).run(nothing)),
            "#[resource(tenant)]",
        ),
        (
            app().job_with(JobOptions::new().concurrency(0), |Sweep, _| Ok(())),
            "job `sweep` has a concurrency of 0",
        ),
        (app().schedule(Schedule::cron("nightly", "at night", "UTC"), Sweep), "schedule `nightly`"),
    ];
    for (app, expected) in cases {
        let error = app.build().unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }
    assert_eq!(database.value("select count(*) from changes.subscriptions"), "0");
}
