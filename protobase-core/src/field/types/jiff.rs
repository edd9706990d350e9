//! jiff's dates and times.

use jiff::civil::{Date, DateTime, Time};
use jiff::{SignedDuration, Timestamp};

use crate::error::BoxError;
use crate::field::calendar::{DAY, SECOND, out_of_range, parse_moment, parse_time};
use crate::field::{Class, Value};

const EPOCH: DateTime = DateTime::constant(1970, 1, 1, 0, 0, 0, 0);

field!(
    Timestamp,
    Class::Timestamp,
    |text| since_epoch(text)?
        .and_then(|since| Self::from_duration(since).ok())
        .ok_or_else(out_of_range::<Self>),
    |time| Value::Timestamp { nanos: time.as_nanosecond(), zoned: true }
);

field!(DateTime, Class::Timestamp, |text| civil(text), |time| Value::Timestamp {
    nanos: nanos(*time),
    zoned: false
});
field!(Date, Class::Date, |text| Ok(civil(text)?.date()), |date| Value::Date(nanos(
    (*date).into()
)));

field!(
    Time,
    Class::Time,
    |text| match parse_time(text)? {
        nanos @ ..DAY => Ok(Self::midnight() + SignedDuration::from_nanos(nanos as i64)),
        _ => Err(out_of_range::<Self>()),
    },
    |time| Value::Time(time.duration_since(Time::midnight()).as_nanos())
);

fn since_epoch(text: &str) -> Result<Option<SignedDuration>, BoxError> {
    let nanos = parse_moment(text)?;
    let seconds = i64::try_from(nanos / SECOND).ok();
    Ok(seconds.map(|seconds| SignedDuration::new(seconds, (nanos % SECOND) as i32)))
}

fn civil(text: &str) -> Result<DateTime, BoxError> {
    since_epoch(text)?
        .and_then(|since| EPOCH.checked_add(since).ok())
        .ok_or_else(out_of_range::<DateTime>)
}

fn nanos(time: DateTime) -> i128 {
    time.duration_since(EPOCH).as_nanos()
}
