//! Metrics, spans and health.

use std::sync::OnceLock;

use metrics_util::debugging::{DebugValue, DebuggingRecorder, Snapshotter};
use protobase_tests::logs;

use super::*;

/// Reading a snapshot resets its values, so each one is noted as it is read.
fn read_metrics(subscription: &str, totals: &mut BTreeMap<String, f64>) {
    static RECORDER: OnceLock<Snapshotter> = OnceLock::new();
    let snapshotter = RECORDER.get_or_init(|| {
        let recorder = DebuggingRecorder::new();
        let snapshotter = recorder.snapshotter();
        recorder.install().unwrap();
        snapshotter
    });
    for (key, _, _, value) in snapshotter.snapshot().into_vec() {
        if key.key().labels().any(|label| label.value() == subscription) {
            let total = totals.entry(key.key().name().into()).or_default();
            match value {
                DebugValue::Counter(count) => *total += count as f64,
                DebugValue::Gauge(level) => *total = total.max(level.0),
                DebugValue::Histogram(_) => {}
            }
        }
    }
}

#[test]
fn metrics_and_logs_tell_of_deliveries_failures_and_backlog() {
    let (database, mut totals, logged) = (items::database(), BTreeMap::new(), logs::capture());
    read_metrics("observed", &mut totals);
    count_up(&database, 3, 1);
    let subscription = all("observed").retry(Retry::never()).run(|event, _| {
        tracing::info!("in the handler");
        if event.record().id == 1 { Err("out of stamps".into()) } else { Ok(()) }
    });
    let _worker = start(&database, subscription);
    eventually("the gauges are set", || {
        read_metrics("observed", &mut totals);
        totals.get("protobase_dead_letters") == Some(&1.0)
            && totals.get("protobase_deliveries_total") == Some(&4.0)
    });
    assert_eq!(totals["protobase_delivery_failures_total"], 1.0);
    assert!(totals["protobase_backlog"] >= 1.0 && totals["protobase_oldest_pending_seconds"] > 0.0);

    let has_line = |parts: &[&str]| {
        logged.all().iter().any(|line| parts.iter().all(|part| line.contains(part)))
    };
    let id = items::event_id(&database, 2, "created");
    assert!(has_line(&[
        &format!(r#"deliver{{subscription="observed" event="items.created" id="{id}""#),
        "in the handler"
    ]));
    assert!(has_line(&["ERROR", "dead letter", "deliver:observed", "out of stamps"]));
}

#[test]
fn health_follows_the_database() {
    let database = items::database();
    let worker = start(&database, all("s").run(|_, _| Err("a handler's trouble".into())));
    count_up(&database, 1, 0);
    eventually("it has failed", || !job_states(&database).is_empty());
    assert!(worker.health().is_ready(), "{}", worker.health());

    database.execute("alter table changes.protobase_changes rename to elsewhere");
    eventually("it is not ready", || worker.health().to_string().contains("protobase_changes"));
    database.execute("alter table changes.elsewhere rename to protobase_changes");
    eventually("it has recovered", || worker.health().is_ready());
}
