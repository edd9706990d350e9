//! What a worker does now and then. Every step is safe for several workers to take at once.

use std::time::{Duration, Instant};

use diesel::prelude::*;
use diesel::sql_types::{Double, Interval};

use super::Parts;
use crate::error::Result;
use crate::jobs;
use crate::runtime::TICK;

/// A step returns whether it has more to do at once.
struct Chore {
    name: &'static str,
    every: Duration,
    step: fn(&Parts) -> Result<bool>,
}

const CHORES: &[Chore] = &[
    Chore { name: "recovering jobs", every: Duration::from_secs(1), step: recover_jobs },
    Chore { name: "pruning the log", every: Duration::from_secs(5), step: prune_log },
    Chore { name: "keeping schedules", every: Duration::from_secs(5), step: keep_schedules },
    Chore { name: "checking the triggers", every: Duration::from_secs(15), step: check_triggers },
    Chore { name: "pruning history", every: Duration::from_secs(5), step: prune_history },
    Chore {
        name: "reading the gauges",
        every: Duration::from_secs(5),
        step: super::gauges::update,
    },
];

pub(super) fn run(parts: &Parts) {
    let runtime = &parts.runtime;
    let mut due = vec![Instant::now(); CHORES.len()];
    while !runtime.is_stopping() {
        for (chore, due) in CHORES.iter().zip(&mut due).filter(|(_, due)| **due <= Instant::now()) {
            match (chore.step)(parts) {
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
        let next =
            due.iter().min().map_or(TICK, |due| due.saturating_duration_since(Instant::now()));
        parts.maintenance.wait(next.max(Duration::from_millis(10)));
    }
}

fn recover_jobs(parts: &Parts) -> Result<bool> {
    jobs::reap(&parts.runtime)?;
    parts.own_lease.ensure(parts)?;
    Ok(false)
}

fn keep_schedules(parts: &Parts) -> Result<bool> {
    for schedule in &parts.plan.schedules {
        schedule.register(&parts.runtime.store, &parts.runtime.clock, false)?;
    }
    Ok(false)
}

fn prune_log(parts: &Parts) -> Result<bool> {
    let store = &parts.runtime.store;
    let query = (store.sql(include_str!("prune_log.sql")))
        .bind::<Double, _>(parts.plan.settings.log_retention.as_secs_f64())
        .bind::<Interval, _>(parts.runtime.clock.offset());
    Ok(store.run(|conn| query.execute(conn))? >= 1000)
}

fn check_triggers(parts: &Parts) -> Result<bool> {
    let store = &parts.runtime.store;
    let resources: Vec<_> = parts.plan.resources.iter().map(|it| it.descriptor).collect();
    store.with_connection(|conn| crate::migrate::watch(conn, store.schemas(), &resources))?;
    Ok(false)
}

fn prune_history(parts: &Parts) -> Result<bool> {
    let mut more = false;
    for retention in &parts.plan.settings.history_retention {
        more |= retention.prune(&parts.runtime.store, &parts.runtime.clock)?;
    }
    Ok(more)
}
