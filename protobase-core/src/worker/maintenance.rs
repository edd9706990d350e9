//! What a worker does now and then. Every step is safe for several workers to take at once.

use std::sync::Arc;
use std::time::{Duration, Instant};

use diesel::prelude::*;
use diesel::sql_types::{Double, Interval};

use super::Parts;
use crate::error::Result;
use crate::jobs;
use crate::runtime::{Runtime, TICK};
use crate::store::calls::Stage;

pub const PART: &str = "maintenance";
pub const CHECKING_TRIGGERS: &str = "checking the triggers";

/// A step returns whether it has more to do at once.
struct Chore {
    name: &'static str,
    every: Duration,
    step: fn(&Parts, &Runtime) -> Result<bool>,
}

const CHORES: &[Chore] = &[
    Chore { name: "recovering jobs", every: Duration::from_secs(1), step: recover_jobs },
    Chore { name: "sweeping the pool", every: Duration::from_secs(1), step: sweep_pool },
    Chore { name: "reserving a connection", every: Duration::from_secs(5), step: take_reserve },
    Chore { name: "pruning the log", every: Duration::from_secs(5), step: prune_log },
    Chore { name: "keeping schedules", every: Duration::from_secs(5), step: keep_schedules },
    Chore { name: CHECKING_TRIGGERS, every: Duration::from_secs(15), step: check_triggers },
    Chore { name: "pruning history", every: Duration::from_secs(5), step: prune_history },
    Chore {
        name: "reading the gauges",
        every: Duration::from_secs(5),
        step: super::gauges::update,
    },
];

pub(super) fn run(parts: &Parts, runtime: &Arc<Runtime>) {
    let mut due = vec![Instant::now(); CHORES.len()];
    while !runtime.is_stopping() {
        for (chore, due) in CHORES.iter().zip(&mut due).filter(|(_, due)| **due <= Instant::now()) {
            match (chore.step)(parts, runtime) {
                Ok(more) => {
                    runtime.recovered(chore.name);
                    *due = Instant::now() + if more { Duration::ZERO } else { chore.every };
                }
                Err(error) => {
                    runtime.report(chore.name, error.to_string());
                    *due = Instant::now() + Duration::from_secs(1);
                }
            }
        }
        runtime.recovered(PART);
        let next =
            due.iter().min().map_or(TICK, |due| due.saturating_duration_since(Instant::now()));
        parts.maintenance.wait(next.max(Duration::from_millis(10)));
    }
}

fn recover_jobs(parts: &Parts, runtime: &Runtime) -> Result<bool> {
    jobs::reap(runtime)?;
    parts.own_lease.ensure(parts, runtime)?;
    Ok(false)
}

fn sweep_pool(_: &Parts, runtime: &Runtime) -> Result<bool> {
    // While the database takes no writes, new connections would be no better.
    if !runtime.leases.renewed_for().is_zero() {
        let _call = runtime.store.call(Stage::Checkout)?;
        runtime.watchdog.lender.sweep();
    }
    Ok(false)
}

fn take_reserve(_: &Parts, runtime: &Runtime) -> Result<bool> {
    let _call = runtime.store.call(Stage::Checkout)?;
    runtime.watchdog.lender.take_reserve();
    Ok(false)
}

fn keep_schedules(parts: &Parts, runtime: &Runtime) -> Result<bool> {
    for schedule in &parts.plan.schedules {
        schedule.register(&runtime.store, &runtime.clock, false)?;
    }
    Ok(false)
}

fn prune_log(parts: &Parts, runtime: &Runtime) -> Result<bool> {
    let store = &runtime.store;
    let query = (store.sql(include_str!("prune_log.sql")))
        .bind::<Double, _>(parts.plan.settings.log_retention.as_secs_f64())
        .bind::<Interval, _>(runtime.clock.offset());
    Ok(store.run(|conn| query.execute(conn))? >= 1000)
}

fn check_triggers(parts: &Parts, runtime: &Runtime) -> Result<bool> {
    let store = &runtime.store;
    let resources: Vec<_> = parts.plan.resources.iter().map(|it| it.descriptor).collect();
    store.transaction(|conn| crate::migrate::watch(conn, store.schemas(), &resources))?;
    Ok(false)
}

fn prune_history(parts: &Parts, runtime: &Runtime) -> Result<bool> {
    let mut more = false;
    for retention in &parts.plan.settings.history_retention {
        more |= retention.prune(&runtime.store, &runtime.clock)?;
    }
    Ok(more)
}
