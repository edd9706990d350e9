use croner::Cron;
use croner::parser::{CronParser, FixedTimeRule};
use jiff::Timestamp;
use jiff::tz::{TimeZone, TimeZoneDatabase};

use crate::error::{Error, Result};

/// When a job is enqueued by itself. Each tick happens once, however many workers there are.
#[derive(Debug, Clone)]
pub struct Schedule {
    pub(super) name: String,
    when: When,
    pub(super) may_overlap: bool,
}

#[derive(Debug, Clone)]
enum When {
    Once(Timestamp),
    Cron { expression: String, time_zone: String },
}

/// A checked [`Schedule`].
#[derive(Debug)]
pub(super) enum Rule {
    Once(Timestamp),
    Cron(Box<Cron>, TimeZone),
}

impl Schedule {
    /// At the times of a cron expression, such as `30 2 * * MON`, in a zone such as `Europe/Berlin`.
    /// A sixth field, in front, is for seconds.
    ///
    /// A tick is skipped while the job of an earlier one waits or runs.
    pub fn cron(name: impl Into<String>, expression: &str, time_zone: &str) -> Self {
        let when =
            When::Cron { expression: expression.trim().into(), time_zone: time_zone.trim().into() };
        Self { name: name.into(), when, may_overlap: false }
    }

    /// Once, at this time or as soon after it as a worker runs.
    pub fn once(name: impl Into<String>, time: Timestamp) -> Self {
        // No later tick would make up for a skipped one.
        Self { name: name.into(), when: When::Once(time), may_overlap: true }
    }

    /// Enqueues a job at every tick, even while the job of an earlier one waits or runs.
    #[must_use]
    pub fn allow_overlap(self) -> Self {
        Self { may_overlap: true, ..self }
    }

    /// What is stored to notice that the schedule was changed.
    pub(super) fn text(&self) -> String {
        match &self.when {
            When::Once(time) => format!("once at {time}"),
            When::Cron { expression, time_zone } => format!("{expression} in {time_zone}"),
        }
    }

    pub(super) fn rule(&self) -> Result<Rule> {
        let (expression, time_zone) = match &self.when {
            When::Once(time) => return Ok(Rule::Once(*time)),
            When::Cron { expression, time_zone } => (expression, time_zone),
        };
        let invalid = |why: String| Error::Invalid(format!("schedule `{}`: {why}", self.name));
        // Lists and ranges of hours then also run once when the clocks change, as in Vixie cron.
        let parser = CronParser::builder().fixed_time_rule(FixedTimeRule::NoWildcard).build();
        let cron = parser.parse(expression).map_err(|error| {
            invalid(format!(
                "{expression:?} is not a cron expression such as \"30 2 * * MON\": {error}"
            ))
        })?;
        // The system's rules are kept up to date, but a small image has only some zones, or none.
        let zone = TimeZone::get(time_zone).or_else(|_| TimeZoneDatabase::bundled().get(time_zone));
        let zone = zone.map_err(|error| {
            invalid(format!("{time_zone:?} is not a time zone such as \"Europe/Berlin\": {error}"))
        })?;
        let rule = Rule::Cron(Box::new(cron), zone);
        match rule.next_after(Timestamp::now()) {
            Some(_) => Ok(rule),
            None => Err(invalid(format!("{expression:?} never comes: check its day and month"))),
        }
    }
}

impl Rule {
    pub fn first(&self, now: Timestamp) -> Option<Timestamp> {
        match self {
            Self::Once(time) => Some(*time),
            Self::Cron(..) => self.next_after(now),
        }
    }

    /// The tick after one that runs at `now`. Those missed in between are skipped.
    pub fn next_after(&self, now: Timestamp) -> Option<Timestamp> {
        let Self::Cron(cron, zone) = self else { return None };
        let now = Timestamp::from_second(now.as_second()).ok()?.to_zoned_datetime(zone.clone());
        Some(cron.find_next_occurrence(&now, false).ok()?.timestamp())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ticks(expression: &str, from: &str) -> Vec<String> {
        let rule = Schedule::cron("test", expression, "Europe/Berlin").rule().unwrap();
        let ticks = std::iter::successors(from.parse().ok(), |tick| rule.next_after(*tick));
        ticks.skip(1).take(3).map(|tick| tick.strftime("%d %H:%M").to_string()).collect()
    }

    #[test]
    fn a_time_that_the_clocks_skip_runs_once() {
        assert_eq!(ticks("30 2 * * *", "2027-03-27T00:00Z"), ["27 01:30", "28 01:00", "29 00:30"]);
    }

    #[test]
    fn a_time_that_the_clocks_repeat_runs_once() {
        assert_eq!(ticks("30 2 * * *", "2027-10-30T00:00Z"), ["30 00:30", "31 00:30", "01 01:30"]);
        assert_eq!(
            ticks("30 2,14 * * *", "2027-10-31T00:00Z"),
            ["31 00:30", "31 13:30", "01 01:30"]
        );
    }

    #[test]
    fn an_hourly_job_keeps_running_every_hour() {
        assert_eq!(ticks("30 * * * *", "2027-10-31T00:00Z"), ["31 00:30", "31 01:30", "31 02:30"]);
    }

    #[test]
    fn mistakes_are_named() {
        let error = |expression, zone| {
            Schedule::cron("n", expression, zone).rule().unwrap_err().to_string()
        };
        assert!(error("every day", "UTC").contains("not a cron expression"));
        assert!(error("0 0 * * *", "Europe/Atlantis").contains("not a time zone"));
        assert!(error("0 0 30 2 *", "UTC").contains("never comes"));
    }
}
