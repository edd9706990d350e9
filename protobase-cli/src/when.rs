//! Times and lengths of time, as people type and read them.

use std::time::Duration;

use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use jiff::{Span, SpanRelativeTo, Timestamp};

/// `2h` or `3 days ago`, `today`, a date or a time in the local zone, or RFC 3339.
pub fn time(text: &str) -> Result<Timestamp, String> {
    time_from(text, Timestamp::now(), &TimeZone::system()).ok_or_else(|| {
        "write how long ago (90s, 2h, 3d), a date (2027-01-31), a local time (\"2027-01-31 14:30\") \
         or RFC 3339 (2027-01-31T14:30:00Z)"
            .into()
    })
}

fn time_from(text: &str, now: Timestamp, zone: &TimeZone) -> Option<Timestamp> {
    let text = text.trim();
    let now = now.to_zoned_datetime(zone.clone());
    let local = |time: DateTime| time.to_zoned_datetime(zone.clone()).ok();
    let found = match text.to_lowercase().as_str() {
        "now" => Some(now),
        "today" => now.start_of_day().ok(),
        "yesterday" => now.yesterday().ok()?.start_of_day().ok(),
        lowercase => {
            if let Ok(exact) = text.parse() {
                return Some(exact);
            } else if let Ok(span) = lowercase.parse::<Span>() {
                now.checked_sub(span.abs()).ok()
            } else if let Ok(time) = text.parse() {
                local(time)
            } else {
                // Without the colon, a year or a sequence would pass for a time of day.
                local(now.date().to_datetime(text.parse().ok().filter(|_| text.contains(':'))?))
            }
        }
    };
    found.map(|time| time.timestamp())
}

/// `30s`, `5m`, `1d`.
pub fn duration(text: &str) -> Result<Duration, String> {
    let span = text.trim().parse::<Span>().ok();
    let exact = span.and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()).ok());
    exact.map(|exact| exact.unsigned_abs()).ok_or_else(|| "write it like 30s, 5m or 2h".into())
}

/// In the local zone, in a form that [`time`] reads.
pub fn show(time: Timestamp) -> String {
    time.to_zoned_datetime(TimeZone::system()).strftime("%Y-%m-%d %H:%M:%S%:z").to_string()
}

/// How long it is from one time to another, in its two largest units.
pub fn between(earlier: Timestamp, later: Timestamp) -> String {
    match later.duration_since(earlier).as_secs().max(0) {
        seconds @ ..60 => format!("{seconds}s"),
        seconds @ ..3_600 => format!("{}m {}s", seconds / 60, seconds % 60),
        seconds @ ..86_400 => format!("{}h {}m", seconds / 3_600, seconds % 3_600 / 60),
        seconds => format!("{}d {}h", seconds / 86_400, seconds % 86_400 / 3_600),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_times_as_people_type_them() {
        let zone = TimeZone::fixed(jiff::tz::offset(2));
        let now = "2027-03-10T12:00:00Z".parse().unwrap();
        let read = |text| time_from(text, now, &zone).map(|time| time.to_string());
        for (text, expected) in [
            ("2h", "2027-03-10T10:00:00Z"),
            ("2H", "2027-03-10T10:00:00Z"),
            (" 3 days ago", "2027-03-07T12:00:00Z"),
            ("1h30m", "2027-03-10T10:30:00Z"),
            ("Yesterday", "2027-03-08T22:00:00Z"),
            ("2027-01-31", "2027-01-30T22:00:00Z"),
            ("2027-01-31 14:30", "2027-01-31T12:30:00Z"),
            ("09:15", "2027-03-10T07:15:00Z"),
            ("2027-01-31T14:30:00Z", "2027-01-31T14:30:00Z"),
            ("2027-01-31 14:30:00.5+01", "2027-01-31T13:30:00.5Z"),
        ] {
            assert_eq!(read(text).as_deref(), Some(expected), "{text}");
        }
        for text in ["", "soon", "12", "2027", "2027-02-30", "99999y"] {
            assert_eq!(read(text), None, "{text}");
        }
    }

    #[test]
    fn reads_what_it_shows() {
        let moment = "2027-03-10T12:00:00Z".parse().unwrap();
        assert_eq!(time(&show(moment)), Ok(moment));
    }
}
