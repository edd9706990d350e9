//! What a receiver's answer means.

use std::time::Duration;

use http::header::RETRY_AFTER;
use http::{Response, StatusCode};
use jiff::Timestamp;
use jiff::fmt::rfc2822::DateTimeParser;
use jiff::fmt::strtime;

use crate::runtime::{Disposition, Failure, Outcome};

/// The most of a body that goes into the error.
const QUOTED_BYTES: usize = 500;

pub fn judge(response: &Response<Vec<u8>>, now: Timestamp) -> Outcome {
    let status = response.status();
    if status.is_success() {
        return Ok(());
    }
    let (disposition, remark) = match status {
        StatusCode::GONE => (Disposition::Pause, ", so the subscription is paused"),
        _ if status.is_redirection() => (Disposition::Retry, ", and redirects are not followed"),
        _ => (retry_after(response, now).map_or(Disposition::Retry, Disposition::RetryAfter), ""),
    };
    let body = response.body();
    let body = String::from_utf8_lossy(&body[..body.len().min(QUOTED_BYTES)]);
    let colon = if body.trim().is_empty() { "" } else { ": " };
    Err(Failure::new(
        format!("the receiver answered {status}{remark}{colon}{}", body.trim()),
        disposition,
    ))
}

fn retry_after(response: &Response<Vec<u8>>, now: Timestamp) -> Option<Duration> {
    let value = response.headers().get(RETRY_AFTER)?.to_str().ok()?.trim();
    let until = || now.duration_until(http_date(value)?).try_into().ok();
    value.parse().ok().map(Duration::from_secs).or_else(until)
}

/// A date in any of the three forms that RFC 9110 has a recipient accept.
fn http_date(text: &str) -> Option<Timestamp> {
    const OLDER_FORMS: [&str; 2] = ["%A, %d-%b-%y %H:%M:%S GMT", "%a %b %e %H:%M:%S %Y"];
    let in_form = |form: &str| {
        let mut time = strtime::parse(form, text).ok()?;
        time.set_offset(Some(jiff::tz::Offset::UTC));
        time.to_timestamp().ok()
    };
    DateTimeParser::new()
        .parse_timestamp(text)
        .ok()
        .or_else(|| OLDER_FORMS.into_iter().find_map(in_form))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn retry_after_is_seconds_or_a_date() {
        let disposition = |value: &str| {
            let response =
                Response::builder().status(429).header(RETRY_AFTER, value).body(Vec::new());
            judge(&response.unwrap(), "2027-01-02T12:00:00Z".parse().unwrap())
                .unwrap_err()
                .disposition
        };
        let two_minutes = Disposition::RetryAfter(Duration::from_secs(120));
        assert_eq!(disposition("120"), two_minutes);
        assert_eq!(disposition("Sat, 02 Jan 2027 12:02:00 GMT"), two_minutes);
        assert_eq!(disposition("Saturday, 02-Jan-27 12:02:00 GMT"), two_minutes);
        assert_eq!(disposition("Sat Jan  2 12:02:00 2027"), two_minutes);
        assert_eq!(disposition("Fri, 01 Jan 2027 12:00:00 GMT"), Disposition::Retry);
        assert_eq!(disposition("soon"), Disposition::Retry);
    }
}
