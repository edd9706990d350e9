//! The `time` crate's dates and times.

use time::{Date, Duration, OffsetDateTime, PrimitiveDateTime, Time};

use crate::error::BoxError;
use crate::field::calendar::{DAY, INFINITY, out_of_range, parse_moment, parse_time};
use crate::field::{Class, Value};

field!(OffsetDateTime, Class::Timestamp, |text| utc(text), |time| Value::Timestamp {
    nanos: time.unix_timestamp_nanos(),
    zoned: true
});

field!(
    PrimitiveDateTime,
    Class::Timestamp,
    |text| utc(text).map(|time| Self::new(time.date(), time.time())),
    |time| Value::Timestamp { nanos: time.assume_utc().unix_timestamp_nanos(), zoned: false }
);

field!(Date, Class::Date, |text| Ok(utc(text)?.date()), |date| Value::Date(
    date.midnight().assume_utc().unix_timestamp_nanos()
));

field!(
    Time,
    Class::Time,
    |text| match parse_time(text)? {
        nanos @ ..DAY => Ok(Self::MIDNIGHT + Duration::nanoseconds(nanos as i64)),
        _ => Err(out_of_range::<Self>()),
    },
    |time| Value::Time((*time - Time::MIDNIGHT).whole_nanoseconds())
);

fn utc(text: &str) -> Result<OffsetDateTime, BoxError> {
    Some(parse_moment(text)?)
        .filter(|nanos| nanos.abs() != INFINITY)
        .and_then(|nanos| OffsetDateTime::from_unix_timestamp_nanos(nanos).ok())
        .ok_or_else(out_of_range::<OffsetDateTime>)
}
