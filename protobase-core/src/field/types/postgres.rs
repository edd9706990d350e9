//! Diesel's own types, which hold every value of their column, and `SystemTime`.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use diesel::data_types::{PgDate, PgInterval, PgMoney, PgTime, PgTimestamp};

use crate::error::BoxError;
use crate::field::calendar::{
    DAY, INFINITY, MICROSECOND, SECOND, out_of_range, parse_moment, parse_time,
};
use crate::field::{Class, Value, interval};

/// PostgreSQL counts from the year 2000.
const EPOCH: i128 = 10_957 * DAY;

field!(
    PgTimestamp,
    Class::Timestamp,
    |text| Ok(Self(count(parse_moment(text)?, MICROSECOND, [i64::MIN, i64::MAX])?)),
    |time| Value::Timestamp {
        nanos: moment(time.0, MICROSECOND, [i64::MIN, i64::MAX]),
        zoned: false
    }
);

field!(
    PgDate,
    Class::Date,
    |text| Ok(Self(count(parse_moment(text)?, DAY, [i32::MIN, i32::MAX])?)),
    |date| Value::Date(moment(date.0, DAY, [i32::MIN, i32::MAX]))
);

field!(
    PgTime,
    Class::Time,
    |text| Ok(Self((parse_time(text)? / MICROSECOND).try_into()?)),
    |time| Value::Time(i128::from(time.0) * MICROSECOND)
);

field!(
    PgInterval,
    Class::Interval,
    |text| Ok(match text {
        "infinity" => Self::new(i64::MAX, i32::MAX, i32::MAX),
        "-infinity" => Self::new(i64::MIN, i32::MIN, i32::MIN),
        _ => {
            let (months, days, nanos) = interval::parse(text)?;
            Self::new((nanos / MICROSECOND).try_into()?, days, months)
        }
    }),
    |span| Value::Interval {
        months: span.months,
        days: span.days,
        nanos: i128::from(span.microseconds) * MICROSECOND
    }
);

field!(
    PgMoney,
    Class::Opaque("money"),
    |text| Ok(Self(text.replace(['$', ',', '.'], "").parse()?)),
    |money| Value::Text(dollars(money.0).into())
);

field!(
    SystemTime,
    Class::Timestamp,
    |text| system_time(parse_moment(text)?).ok_or_else(out_of_range::<Self>),
    |time| {
        let nanos = match time.duration_since(UNIX_EPOCH) {
            Ok(after) => after.as_nanos() as i128,
            Err(before) => -(before.duration().as_nanos() as i128),
        };
        Value::Timestamp { nanos, zoned: false }
    }
);

/// Units since PostgreSQL's epoch, with the type's extremes standing for the infinities.
fn count<N: TryFrom<i128>>(nanos: i128, unit: i128, [min, max]: [N; 2]) -> Result<N, BoxError> {
    if nanos.abs() == INFINITY {
        return Ok(if nanos < 0 { min } else { max });
    }
    (nanos - EPOCH).div_euclid(unit).try_into().map_err(|_| out_of_range::<N>())
}

fn moment<N: Into<i128> + PartialEq>(count: N, unit: i128, [min, max]: [N; 2]) -> i128 {
    match count {
        _ if count == min => -INFINITY,
        _ if count == max => INFINITY,
        _ => count.into() * unit + EPOCH,
    }
}

fn system_time(nanos: i128) -> Option<SystemTime> {
    let distance =
        Duration::new((nanos.abs() / SECOND).try_into().ok()?, (nanos.abs() % SECOND) as u32);
    if nanos < 0 { UNIX_EPOCH.checked_sub(distance) } else { UNIX_EPOCH.checked_add(distance) }
}

/// As the C locale prints money: `-$1,234.50`.
fn dollars(cents: i64) -> String {
    let mut whole = (cents.unsigned_abs() / 100).to_string();
    for at in (1..whole.len()).rev().skip(2).step_by(3) {
        whole.insert(at, ',');
    }
    format!("{}${whole}.{:02}", if cents < 0 { "-" } else { "" }, cents.unsigned_abs() % 100)
}
