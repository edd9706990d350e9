//! Intervals in PostgreSQL's `iso_8601` style, where each part has its own sign.

use std::fmt::{self, Formatter};

use super::calendar::{DAY, HOUR, MINUTE, SECOND, parse_seconds, write_fraction};
use crate::error::BoxError;

/// Months, days and nanoseconds.
pub(super) fn parse(text: &str) -> Result<(i32, i32, i128), BoxError> {
    parts(text).ok_or_else(|| "it is not a finite interval".into())
}

/// The length by which PostgreSQL compares intervals: a month is 30 days.
pub(crate) fn length(months: i32, days: i32, nanos: i128) -> i128 {
    (i128::from(months) * 30 + i128::from(days)) * DAY + nanos
}

fn parts(text: &str) -> Option<(i32, i32, i128)> {
    let text = text.strip_prefix('P')?;
    let (date, time) = text.split_once('T').unwrap_or((text, ""));
    let (mut months, mut days, mut nanos) = (0_i128, 0_i128, 0_i128);
    let whole = |amount: &str| amount.parse::<i64>().ok().map(i128::from);
    for part in amounts(date) {
        match part? {
            (amount, "Y") => months += whole(amount)? * 12,
            (amount, "M") => months += whole(amount)?,
            (amount, "D") => days += whole(amount)?,
            _ => return None,
        }
    }
    for part in amounts(time) {
        nanos += match part? {
            (amount, "H") => whole(amount)? * HOUR,
            (amount, "M") => whole(amount)? * MINUTE,
            (amount, "S") => match amount.strip_prefix('-') {
                Some(amount) => -parse_seconds(amount)?,
                None => parse_seconds(amount)?,
            },
            _ => return None,
        };
    }
    Some((months.try_into().ok()?, days.try_into().ok()?, nanos))
}

fn amounts(text: &str) -> impl Iterator<Item = Option<(&str, &str)>> {
    text.split_inclusive(|c: char| c.is_ascii_alphabetic())
        .map(|part| part.split_at_checked(part.len() - 1))
}

pub(super) fn write(f: &mut Formatter<'_>, months: i32, days: i32, nanos: i128) -> fmt::Result {
    fn part(f: &mut Formatter<'_>, amount: i128, unit: char) -> fmt::Result {
        if amount == 0 { Ok(()) } else { write!(f, "{amount}{unit}") }
    }
    if (months, days, nanos) == (0, 0, 0) {
        return f.write_str("PT0S");
    }
    f.write_str("P")?;
    part(f, (months / 12).into(), 'Y')?;
    part(f, (months % 12).into(), 'M')?;
    part(f, days.into(), 'D')?;
    f.write_str(if nanos == 0 { "" } else { "T" })?;
    part(f, nanos / HOUR, 'H')?;
    part(f, nanos % HOUR / MINUTE, 'M')?;
    let seconds = nanos % MINUTE;
    if seconds != 0 {
        write!(f, "{}{}", if seconds < 0 { "-" } else { "" }, seconds.abs() / SECOND)?;
        write_fraction(f, seconds.abs())?;
        f.write_str("S")?;
    }
    Ok(())
}
