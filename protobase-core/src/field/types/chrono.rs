//! chrono's dates, times and durations.

use chrono::{DateTime, Local, NaiveDate, NaiveDateTime, NaiveTime, TimeDelta, Timelike, Utc};

use crate::error::BoxError;
use crate::field::calendar::{DAY, SECOND, out_of_range, parse_moment, parse_time};
use crate::field::{Class, Value, interval};

field!(DateTime<Utc>, Class::Timestamp, |text| utc(text), |time| Value::Timestamp {
    nanos: nanos(time.naive_utc()),
    zoned: true
});
field!(DateTime<Local>, Class::Timestamp, |text| Ok(utc(text)?.into()), |time| Value::Timestamp {
    nanos: nanos(time.naive_utc()),
    zoned: true
});
field!(NaiveDateTime, Class::Timestamp, |text| Ok(utc(text)?.naive_utc()), |time| {
    Value::Timestamp { nanos: nanos(*time), zoned: false }
});
field!(NaiveDate, Class::Date, |text| Ok(utc(text)?.date_naive()), |date| Value::Date(nanos(
    (*date).into()
)));

field!(
    NaiveTime,
    Class::Time,
    |text| split(parse_time(text)?)
        .and_then(|(seconds, nanos)| Self::from_num_seconds_from_midnight_opt(
            seconds.try_into().ok()?,
            nanos
        ))
        .ok_or_else(out_of_range::<Self>),
    |time| Value::Time(
        i128::from(time.num_seconds_from_midnight()) * SECOND + i128::from(time.nanosecond())
    )
);

field!(
    TimeDelta,
    Class::Interval,
    |text| {
        let (months, days, nanos) = interval::parse(text)?;
        split(interval::length(months, days, nanos))
            .and_then(|(seconds, nanos)| Self::new(seconds, nanos))
            .ok_or_else(out_of_range::<Self>)
    },
    |delta| {
        let nanos = i128::from(delta.num_seconds()) * SECOND + i128::from(delta.subsec_nanos());
        let days = i32::try_from(nanos / DAY).unwrap_or(0);
        Value::Interval { months: 0, days, nanos: nanos - i128::from(days) * DAY }
    }
);

fn utc(text: &str) -> Result<DateTime<Utc>, BoxError> {
    split(parse_moment(text)?)
        .and_then(|(seconds, nanos)| DateTime::from_timestamp(seconds, nanos))
        .ok_or_else(|| "it is outside the range of chrono's dates".into())
}

fn split(nanos: i128) -> Option<(i64, u32)> {
    Some((nanos.div_euclid(SECOND).try_into().ok()?, nanos.rem_euclid(SECOND) as u32))
}

fn nanos(time: NaiveDateTime) -> i128 {
    i128::from(time.and_utc().timestamp()) * SECOND + i128::from(time.nanosecond())
}
