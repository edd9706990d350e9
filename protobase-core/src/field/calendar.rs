//! Dates and times as PostgreSQL prints them, to and from nanoseconds.
//!
//! No date library reads its whole range: years past 9999, a trailing `BC`, and the infinities.

use std::fmt::{self, Formatter};

use jiff::civil::Date;

use crate::error::BoxError;

pub(super) const MICROSECOND: i128 = 1_000;
pub(super) const SECOND: i128 = 1_000_000_000;
pub(super) const MINUTE: i128 = 60 * SECOND;
pub(super) const HOUR: i128 = 60 * MINUTE;
pub(super) const DAY: i128 = 24 * HOUR;
pub(super) const INFINITY: i128 = i128::MAX;

/// The calendar repeats every 400 years, so any date maps onto one that jiff can hold.
const DAYS_PER_CYCLE: i64 = 146_097;
const EPOCH: Date = Date::constant(1970, 1, 1);

/// A date or timestamp, in nanoseconds since 1970.
pub(super) fn parse_moment(text: &str) -> Result<i128, BoxError> {
    match text {
        "infinity" => Ok(INFINITY),
        "-infinity" => Ok(-INFINITY),
        _ => moment(text).ok_or_else(|| "it is not a date or a timestamp".into()),
    }
}

/// A time of day, in nanoseconds since midnight.
pub(super) fn parse_time(text: &str) -> Result<i128, BoxError> {
    time(text).ok_or_else(|| "it is not a time of day".into())
}

/// The error for a value that PostgreSQL holds and `T` does not.
pub(super) fn out_of_range<T>() -> BoxError {
    format!("it is outside the range of `{}`", std::any::type_name::<T>()).into()
}

fn moment(text: &str) -> Option<i128> {
    let (text, before_christ) = text.strip_suffix(" BC").map_or((text, false), |text| (text, true));
    let (year, rest) = text.split_at(text.bytes().position(|byte| byte == b'-')?);
    let year = i64::from(year.parse::<u32>().ok()?);
    let year = if before_christ { 1 - year } else { year };
    let (month, day) = (rest.get(1..3)?.parse().ok()?, rest.get(4..6)?.parse().ok()?);
    let in_cycle = Date::new(year.rem_euclid(400) as i16, month, day).ok()?;
    let days =
        in_cycle.duration_since(EPOCH).as_hours() / 24 + year.div_euclid(400) * DAYS_PER_CYCLE;
    let clock = match rest.get(7..) {
        // Ranges print the short form.
        Some(clock) => {
            time(clock.strip_suffix("+00:00").or(clock.strip_suffix("+00")).unwrap_or(clock))?
        }
        None => 0,
    };
    Some(i128::from(days) * DAY + clock)
}

fn time(text: &str) -> Option<i128> {
    let two_digits = |at: usize| text.get(at..at + 2)?.parse::<u8>().ok().map(i128::from);
    Some(two_digits(0)? * HOUR + two_digits(3)? * MINUTE + parse_seconds(text.get(6..)?)?)
}

/// Unsigned seconds with an optional fraction, in nanoseconds.
pub(super) fn parse_seconds(text: &str) -> Option<i128> {
    let (whole, fraction) = text.split_once('.').unwrap_or((text, "0"));
    let scale = 10_u64.pow(9_u32.checked_sub(fraction.len().try_into().ok()?)?);
    let fraction = fraction.parse::<u64>().ok()? * scale;
    Some(i128::from(whole.parse::<u64>().ok()?) * SECOND + i128::from(fraction))
}

pub(super) enum Parts {
    Date,
    Timestamp { zoned: bool },
}

pub(super) fn write_moment(f: &mut Formatter<'_>, nanos: i128, parts: Parts) -> fmt::Result {
    if nanos.abs() == INFINITY {
        return f.write_str(if nanos < 0 { "-infinity" } else { "infinity" });
    }
    let days = nanos.div_euclid(DAY) as i64;
    let date = EPOCH + jiff::SignedDuration::from_hours(days.rem_euclid(DAYS_PER_CYCLE) * 24);
    let year = i64::from(date.year()) + days.div_euclid(DAYS_PER_CYCLE) * 400;
    let (year, era) = if year > 0 { (year, "") } else { (1 - year, " BC") };
    write!(f, "{year:04}-{:02}-{:02}", date.month(), date.day())?;
    if let Parts::Timestamp { zoned } = parts {
        f.write_str("T")?;
        write_time(f, nanos.rem_euclid(DAY))?;
        f.write_str(if zoned { "+00:00" } else { "" })?;
    }
    f.write_str(era)
}

pub(super) fn write_time(f: &mut Formatter<'_>, nanos: i128) -> fmt::Result {
    write!(f, "{:02}:{:02}:{:02}", nanos / HOUR, nanos % HOUR / MINUTE, nanos % MINUTE / SECOND)?;
    write_fraction(f, nanos)
}

/// The part below a second, cut to microseconds as Diesel cuts it.
pub(super) fn write_fraction(f: &mut Formatter<'_>, nanos: i128) -> fmt::Result {
    let fraction = format!(".{:06}", nanos % SECOND / MICROSECOND);
    f.write_str(fraction.trim_end_matches('0').trim_end_matches('.'))
}
