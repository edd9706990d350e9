//! Times as PostgreSQL's wire format has them.

use diesel::data_types::PgTimestamp;
use jiff::Timestamp;

/// PostgreSQL counts from the year 2000.
pub const POSTGRES_EPOCH_MICROS: i64 = 946_684_800_000_000;

/// Its first moment, in 4714 BC.
const EARLIEST: i64 = -211_813_488_000_000_000;

/// The first of PostgreSQL's times that is not before this one, so that `<` and `>=` stay exact.
pub fn to_sql(time: Timestamp) -> PgTimestamp {
    let micros = time.as_microsecond() + i64::from(time.subsec_nanosecond() % 1000 > 0);
    PgTimestamp((micros - POSTGRES_EPOCH_MICROS).max(EARLIEST))
}
