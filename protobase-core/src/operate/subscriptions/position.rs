use diesel::sql_types::{Nullable, Timestamptz};
use jiff::Timestamp;
use serde::Deserialize;

use crate::error::{Error, Result};
use crate::log::Segment;
use crate::operate::operator::fetch;
use crate::store::{Store, time};

/// A place in the change log.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Position {
    /// The oldest change that the log still holds.
    Start,
    /// The change with this sequence.
    Sequence(u64),
    /// The first change that was written at this time or later.
    Time(Timestamp),
    /// The next change to come.
    End,
}

#[derive(Deserialize)]
struct LogRange {
    first: i64,
    last: i64,
    oldest: Option<Timestamp>,
    since: Option<i64>,
}

impl Position {
    /// The sequence just before it. A place that was pruned is refused: changes would be missing.
    pub(in crate::operate) fn cursor(self, store: &Store) -> Result<i64> {
        let from = if let Self::Time(time) = self { Some(time::to_sql(time)) } else { None };
        let query = store.sql(include_str!("log_range.sql")).bind::<Nullable<Timestamptz>, _>(from);
        let LogRange { first, last, oldest, since } = fetch(store, query)?;
        let pruned = || {
            let oldest = oldest.map_or(String::new(), |time| format!(", of {time:.0}"));
            Error::Invalid(format!(
                "the log no longer reaches that far: its oldest change is {first}{oldest}; \
                 begin there, or backfill"
            ))
        };
        match self {
            Self::Start => Ok(first - 1),
            Self::End => Ok(last),
            Self::Sequence(sequence) => match i64::try_from(sequence.max(1)) {
                Ok(sequence) if sequence < first => Err(pruned()),
                Ok(sequence) if sequence <= last + 1 => Ok(sequence - 1),
                _ => Err(Error::Invalid(format!(
                    "there is no change {sequence}: the newest is {last}"
                ))),
            },
            Self::Time(time) if first > 1 && oldest.is_some_and(|o| time < o) => Err(pruned()),
            Self::Time(time) => {
                since.map_or(Ok(last), |since| before_first_written(store, since - 1, time))
            }
        }
    }
}

fn before_first_written(store: &Store, mut cursor: i64, time: Timestamp) -> Result<i64> {
    loop {
        let segments = Segment::read_after(store, cursor)?;
        let Some(newest) = segments.last() else { return Ok(cursor) };
        for entry in segments.iter().flat_map(Segment::entries) {
            let entry = entry?;
            if entry.written >= time.as_microsecond() {
                return Ok(entry.sequence - 1);
            }
        }
        cursor = newest.last;
    }
}
