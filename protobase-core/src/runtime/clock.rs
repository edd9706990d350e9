use std::sync::Arc;
use std::time::Duration;

use diesel::data_types::PgInterval;
use parking_lot::Mutex;

/// How far retries and schedules run ahead of the database's clock. Only tests move it.
#[derive(Debug, Clone, Default)]
pub struct Clock(Arc<Mutex<Duration>>);

impl Clock {
    #[cfg(feature = "testing")]
    pub fn advance(&self, by: Duration) {
        let mut offset = self.0.lock();
        *offset = offset.saturating_add(by);
    }

    /// What to add to `statement_timestamp()`.
    pub fn offset(&self) -> PgInterval {
        PgInterval::from_microseconds(self.0.lock().as_micros().try_into().unwrap_or(i64::MAX))
    }
}
