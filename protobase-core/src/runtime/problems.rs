//! What is wrong with each part of a worker.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

#[derive(Default)]
pub struct Problems(Mutex<BTreeMap<String, Problem>>);

#[derive(Default)]
struct Problem {
    /// The first failure since the part last made progress.
    failing_since: Option<Instant>,
    text: Option<String>,
    /// A part that has passed its work on cannot show that it works again, so its problem expires.
    expires_at: Option<Instant>,
}

impl Problems {
    /// Counts a failure, and returns for how long the part has had nothing else.
    pub fn failed(&self, part: &str) -> Duration {
        self.change(part, |it| it.failing_since.get_or_insert_with(Instant::now).elapsed())
    }

    pub fn failing_for(&self, part: &str) -> Duration {
        let since = self.0.lock().get(part).and_then(|problem| problem.failing_since);
        since.map_or(Duration::ZERO, |since| since.elapsed())
    }

    /// Logs a problem once, and keeps it until the part recovers or `lifetime` has passed.
    pub fn report(&self, part: &str, text: String, lifetime: Option<Duration>) {
        let is_new = self.change(part, |problem| {
            problem.expires_at = lifetime.map(|lifetime| Instant::now() + lifetime);
            problem.text.replace(text.clone()).as_ref() != Some(&text)
        });
        if is_new {
            tracing::error!(part, problem = ?text, "the worker has a problem");
        }
    }

    pub fn recovered(&self, part: &str) {
        let problem = self.0.lock().remove(part);
        if problem.is_some_and(|problem| problem.text.is_some()) {
            tracing::info!(part, "the worker recovered");
        }
    }

    /// For a part that has no work any more. Only a problem that will expire is kept.
    pub fn rested(&self, part: &str) {
        let mut problems = self.0.lock();
        match problems.get_mut(part) {
            Some(problem) if problem.expires_at.is_some() => problem.failing_since = None,
            _ => drop(problems.remove(part)),
        }
    }

    pub fn has(&self, part: &str) -> bool {
        self.0.lock().get(part).is_some_and(|problem| problem.current().is_some())
    }

    /// Each part with its problem.
    pub fn list(&self) -> Vec<(String, String)> {
        let problems = self.0.lock();
        let current = |(part, it): (&String, &Problem)| Some((part.clone(), it.current()?.into()));
        problems.iter().filter_map(current).collect()
    }

    fn change<T>(&self, part: &str, change: impl FnOnce(&mut Problem) -> T) -> T {
        change(self.0.lock().entry(part.into()).or_default())
    }
}

impl Problem {
    fn current(&self) -> Option<&str> {
        self.text.as_deref().filter(|_| self.expires_at.is_none_or(|at| Instant::now() < at))
    }
}
