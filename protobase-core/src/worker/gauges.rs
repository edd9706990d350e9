//! Each subscription's standing, for the `metrics` facade.

use super::Parts;
use crate::error::Result;
use crate::operate::Operator;
use crate::runtime::Runtime;

pub(super) fn update(parts: &Parts, runtime: &Runtime) -> Result<bool> {
    let served = parts.plan.subscription_names();
    if served.is_empty() {
        return Ok(false);
    }
    let status = Operator { store: runtime.store.clone() }.status_of_subscriptions()?;
    for subscription in status.subscriptions.iter().filter(|it| served.contains(&it.name)) {
        let set = |gauge, value: f64| {
            metrics::gauge!(gauge, "subscription" => subscription.name.clone()).set(value)
        };
        let jobs = subscription.jobs;
        let age = subscription.oldest_pending.map(|since| status.at.duration_since(since));
        set(
            "protobase_backlog",
            (subscription.backlog + jobs.waiting + jobs.blocked + jobs.running) as f64,
        );
        set("protobase_oldest_pending_seconds", age.unwrap_or_default().as_secs_f64());
        set("protobase_dead_letters", jobs.dead as f64);
    }
    Ok(false)
}
