//! Literals of filters and defaults, read in every way that some field's type might want.

use std::net::IpAddr;

use jiff::Timestamp;
use jiff::civil::{Date, DateTime, Time};
use proc_macro2::TokenStream;
use quote::{ToTokens, quote};

const SECOND: i128 = 1_000_000_000;
const UNITS: [(&str, i128); 6] = [
    ("ms", SECOND / 1000),
    ("s", SECOND),
    ("m", 60 * SECOND),
    ("h", 3600 * SECOND),
    ("d", 86_400 * SECOND),
    ("w", 604_800 * SECOND),
];
/// Past the range of an `f64`, and short of making a long string from a short exponent.
const LARGEST_EXPONENT: u32 = 1000;

#[derive(Debug, Clone, PartialEq)]
pub enum Literal {
    Bool(bool),
    /// Without an exponent.
    Number(String),
    Text(String),
    /// In nanoseconds.
    Duration(i128),
}

impl Literal {
    /// A number such as `-1_000.5e3`.
    pub fn number(text: &str) -> Result<Self, String> {
        let malformed = || format!("`{text}` is not a number");
        let plain = text.replace('_', "");
        let (sign, unsigned) = plain.strip_prefix('-').map_or(("", &*plain), |rest| ("-", rest));
        let (mantissa, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let digits = format!("{whole}{fraction}");
        if digits.is_empty() || !digits.bytes().all(|byte| byte.is_ascii_digit()) {
            return Err(malformed());
        }
        let exponent: i64 = exponent.parse().map_err(|_| malformed())?;
        if exponent.unsigned_abs() > LARGEST_EXPONENT.into() {
            return Err(format!("an exponent can be at most {LARGEST_EXPONENT}"));
        }
        let zeros = "0".repeat(exponent.unsigned_abs() as usize);
        let (digits, point) = match usize::try_from(exponent) {
            Ok(shift) => (digits + &zeros, whole.len() + shift),
            Err(_) => (zeros + &digits, whole.len()),
        };
        let (whole, fraction) = digits.split_at(point);
        let whole =
            Some(whole.trim_start_matches('0')).filter(|whole| !whole.is_empty()).unwrap_or("0");
        let fraction = if exponent > 0 { fraction.trim_end_matches('0') } else { fraction };
        Ok(Self::Number(format!(
            "{sign}{whole}{}{fraction}",
            if fraction.is_empty() { "" } else { "." }
        )))
    }

    /// Its image value as written, and as a value of the type that it looks like.
    pub fn images(&self) -> (String, String) {
        let written = match self {
            Self::Bool(flag) => flag.to_string(),
            Self::Number(digits) => digits.clone(),
            Self::Text(text) => json_string(text),
            Self::Duration(nanos) => json_string(&interval(*nanos)),
        };
        let Self::Text(text) = self else { return (written.clone(), written) };
        let read = match Reading::of(text) {
            Reading::Date(date) => date.to_string(),
            Reading::Timestamp(time) => format!("{time}+00:00"),
            Reading::Time(time) => time.to_string(),
            Reading::Duration(nanos) => interval(nanos),
            Reading::Uuid(text) | Reading::Network(text) => text,
            Reading::Nothing | Reading::Impossible(_) => text.clone(),
        };
        (written, json_string(&read))
    }
}

fn json_string(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

fn interval(nanos: i128) -> String {
    let sign = if nanos < 0 { "-" } else { "" };
    let millis = nanos.abs() / (SECOND / 1000);
    let seconds = format!("{}.{:03}", millis / 1000, millis % 1000);
    format!("PT{sign}{}S", seconds.trim_end_matches('0').trim_end_matches('.'))
}

/// The nanoseconds in a duration such as `7d`, `1.5h` or `-1h30m`.
pub fn duration(text: &str) -> Option<i128> {
    let (sign, mut rest) = text.strip_prefix('-').map_or((1, text), |rest| (-1, rest));
    let mut total = 0;
    loop {
        let (amount, tail) = rest.split_at(rest.find(|c: char| c.is_alphabetic())?);
        let (unit, tail) =
            tail.split_at(tail.find(|c: char| !c.is_alphabetic()).unwrap_or(tail.len()));
        let (_, unit) = UNITS.iter().find(|(name, _)| *name == unit)?;
        let (whole, fraction) = amount.split_once('.').unwrap_or((amount, "0"));
        let count = |digits: &str| {
            digits.parse::<u32>().ok().filter(|_| digits.len() <= 10).map(i128::from)
        };
        total +=
            count(whole)? * unit + count(fraction)? * unit / 10_i128.pow(fraction.len() as u32);
        if tail.is_empty() {
            return Some(sign * total);
        }
        rest = tail;
    }
}

/// What else a string can be.
#[derive(Debug, PartialEq)]
enum Reading {
    Nothing,
    Date(Date),
    /// In UTC.
    Timestamp(DateTime),
    Time(Time),
    Duration(i128),
    Uuid(String),
    Network(String),
    Impossible(String),
}

impl Reading {
    fn of(text: &str) -> Self {
        let moment = match text.as_bytes() {
            [_, _, _, _, b'-', _, _, b'-', _, _] => Some(text.parse().map(Self::Date)),
            [_, _, _, _, b'-', _, _, b'-', _, _, clock @ ..]
                if clock.iter().any(|byte| b"Zz+-".contains(byte)) =>
            {
                Some(text.parse().map(|time: Timestamp| {
                    Self::Timestamp(jiff::tz::Offset::UTC.to_datetime(time))
                }))
            }
            [_, _, _, _, b'-', _, _, b'-', ..] => Some(text.parse().map(Self::Timestamp)),
            [b'0'..=b'9', b'0'..=b'9', b':', ..] => Some(text.parse().map(Self::Time)),
            _ => None,
        };
        // jiff wraps the cause in its own context.
        let cause = |error: jiff::Error| {
            error.to_string().rsplit(": ").next().unwrap_or_default().replace("parameter ", "the ")
        };
        network(text)
            .map(Self::Network)
            .or_else(|| uuid(text).map(Self::Uuid))
            .or_else(|| duration(text).map(Self::Duration))
            .or_else(|| {
                moment.map(|moment| moment.unwrap_or_else(|error| Self::Impossible(cause(error))))
            })
            .unwrap_or(Self::Nothing)
    }
}

fn uuid(text: &str) -> Option<String> {
    let grouped = text.split('-').map(str::len).eq([8, 4, 4, 4, 12]);
    (grouped && text.bytes().all(|byte| byte == b'-' || byte.is_ascii_hexdigit()))
        .then(|| text.to_lowercase())
}

fn network(text: &str) -> Option<String> {
    let (address, prefix) =
        text.split_once('/').map_or((text, None), |(address, prefix)| (address, Some(prefix)));
    let address: IpAddr = address.parse().ok()?;
    let host = if address.is_ipv4() { 32 } else { 128 };
    match prefix.map_or(Ok(host), str::parse::<u8>).ok()? {
        prefix if prefix == host => Some(address.to_string()),
        prefix => (prefix < host).then(|| format!("{address}/{prefix}")),
    }
}

impl ToTokens for Literal {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        let variant = match self {
            Self::Bool(flag) => quote!(Bool(#flag)),
            Self::Duration(nanos) => quote!(Duration(#nanos)),
            Self::Text(text) => {
                let reading = Reading::of(text);
                quote!(Text(#text, #reading))
            }
            Self::Number(digits) => {
                let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
                let integer = whole.parse().unwrap_or(i128::MAX);
                let integer = if fraction.bytes().all(|digit| digit == b'0') {
                    quote!(Some(#integer))
                } else {
                    quote!(None)
                };
                let real = digits.parse().unwrap_or(f32::NAN).to_bits();
                let double = digits.parse().unwrap_or(f64::NAN).to_bits();
                quote!(number(#digits, ::core::option::Option::#integer, #real, #double))
            }
        };
        tokens.extend(quote!(::protobase::__private::Literal::#variant));
    }
}

impl ToTokens for Reading {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        let since_epoch = |time: DateTime| {
            time.duration_since(DateTime::constant(1970, 1, 1, 0, 0, 0, 0)).as_nanos()
        };
        let (variant, argument) = match self {
            Self::Nothing => {
                return tokens.extend(quote!(::protobase::__private::Reading::Nothing));
            }
            Self::Date(date) => (quote!(Date), since_epoch((*date).into()).into_token_stream()),
            Self::Timestamp(time) => (quote!(Timestamp), since_epoch(*time).into_token_stream()),
            Self::Time(time) => {
                (quote!(Time), time.duration_since(Time::midnight()).as_nanos().into_token_stream())
            }
            Self::Duration(nanos) => (quote!(Duration), quote!(#nanos)),
            Self::Uuid(text) => (quote!(Uuid), quote!(#text)),
            Self::Network(text) => (quote!(Network), quote!(#text)),
            Self::Impossible(reason) => (quote!(Impossible), quote!(#reason)),
        };
        tokens.extend(quote!(::protobase::__private::Reading::#variant(#argument)));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_lose_their_exponent_and_no_digit() {
        for (written, plain) in [
            ("1e3", "1000"),
            ("-1.25e1", "-12.5"),
            ("12E-4", "0.0012"),
            ("007.50", "7.50"),
            ("1_000", "1000"),
            (".5", "0.5"),
        ] {
            assert_eq!(Literal::number(written), Ok(Literal::Number(plain.into())));
        }
        for malformed in ["1e", "1.2.3", "1e9999", "0x10", "-"] {
            assert!(Literal::number(malformed).is_err(), "{malformed}");
        }
    }

    #[test]
    fn durations_add_their_parts() {
        assert_eq!(duration("1h30m"), Some(5400 * SECOND));
        assert_eq!(duration("-1.5s"), Some(-3 * SECOND / 2));
        for malformed in ["", "7", "d", "7y", "1h30"] {
            assert_eq!(duration(malformed), None, "{malformed}");
        }
    }

    #[test]
    fn strings_are_read_as_postgres_prints_them() {
        let read = |text: &str| Literal::Text(text.into()).images().1;
        assert_eq!(read("2030-01-31 17:30+02:00"), r#""2030-01-31T15:30:00+00:00""#);
        assert_eq!(read("10.0.0.1/32"), r#""10.0.0.1""#);
        assert_eq!(read("17:30"), r#""17:30:00""#);
        assert_eq!(read("90s"), r#""PT90S""#);
    }
}
