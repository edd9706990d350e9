//! Until vacuum runs, each finished job leaves an entry at the head of the waiting jobs' index.
//! Claims that all began there would take quadratic time over a backlog.

use std::time::{Duration, Instant};

use diesel::data_types::PgTimestamp;

/// Claims from the head get a tenth of the time.
const RESUMING_PER_SCAN: u32 = 9;
/// How long a job that appears before the bookmark can be passed over.
const LONGEST: Duration = Duration::from_secs(2);

/// Where a job stands in its kind's queue.
#[derive(Debug, Clone, Copy)]
pub struct Place {
    pub priority: i32,
    pub run_at: PgTimestamp,
    pub id: i64,
}

/// Where the next claim may resume.
#[derive(Default)]
pub struct Bookmark(Option<(Place, Instant)>);

impl Bookmark {
    /// `None` when it is time to begin at the head.
    pub fn place(&mut self) -> Option<Place> {
        self.0.take_if(|(_, until)| *until <= Instant::now());
        self.0.map(|(place, _)| place)
    }

    /// After a claim that got all it wanted.
    pub fn advance(&mut self, to: Place, took: Duration) {
        let after_scan = || Instant::now() + (took * RESUMING_PER_SCAN).min(LONGEST);
        self.0 = Some((to, self.0.map_or_else(after_scan, |(_, until)| until)));
    }

    pub fn clear(&mut self) {
        self.0 = None;
    }
}
