//! Values for each SQL type, as text that PostgreSQL reads: the extremes, then seeded random ones.

use std::ops::RangeInclusive;

use fastrand::Rng;

pub struct Samples {
    extremes: Vec<String>,
    random: Box<dyn Fn(&mut Rng) -> String>,
    /// Whether the Rust value is enough to print it as PostgreSQL does.
    pub prints_alike: bool,
}

impl Samples {
    pub fn new(extremes: &[&str], random: impl Fn(&mut Rng) -> String + 'static) -> Self {
        Self {
            extremes: extremes.iter().map(|&text| text.into()).collect(),
            random: Box::new(random),
            prints_alike: true,
        }
    }

    pub fn among(values: &'static [&'static str]) -> Self {
        Self::new(values, |random| values[random.usize(..values.len())].into())
    }

    pub fn and(mut self, extremes: &[&str]) -> Self {
        self.extremes.extend(extremes.iter().map(|&text| text.into()));
        self
    }

    pub fn printed_differently(self) -> Self {
        Self { prints_alike: false, ..self }
    }

    pub fn arrays(self, with_nulls: bool) -> Self {
        let element =
            |text: &str| format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""));
        let all = format!(
            "{{{}}}",
            self.extremes.iter().map(|text| element(text)).collect::<Vec<_>>().join(",")
        );
        let arrays = Self::new(&["{}", &all], move |random| {
            let item = |_| {
                if with_nulls && random.u8(..4) == 0 {
                    "NULL".into()
                } else {
                    element(&(self.random)(random))
                }
            };
            format!("{{{}}}", (0..3).map(item).collect::<Vec<_>>().join(","))
        });
        Self { prints_alike: self.prints_alike, ..arrays }
    }

    pub fn sql(&self, row: usize, random: &mut Rng) -> String {
        let text = match self.extremes.get(row) {
            Some(extreme) => extreme.clone(),
            None if row == self.extremes.len() => return "null".into(),
            None => (self.random)(random),
        };
        format!("'{}'", text.replace('\'', "''"))
    }
}

pub fn integers(min: impl Into<i64>, max: impl Into<i64>) -> Samples {
    let (min, max) = (min.into(), max.into());
    Samples::new(&[&min.to_string(), &max.to_string(), "0"], move |random| {
        (random.i64(min..=max) >> random.u8(..16)).to_string()
    })
}

const FLOATS: [&str; 11] =
    ["NaN", "Infinity", "-Infinity", "0", "-0", "0.1", "1e-5", "0.0001", "100000", "1e6", "1e15"];

/// Where two shortest forms are equally near, PostgreSQL and Rust may choose differently.
pub fn reals() -> Samples {
    Samples::new(&FLOATS, |random| format!("{:e}", f32::from_bits(random.u32(..))))
        .and(&["3.4028235e38", "1e-45"])
        .printed_differently()
}

pub fn doubles() -> Samples {
    Samples::new(&FLOATS, |random| format!("{:e}", f64::from_bits(random.u64(..))))
        .and(&["1.7976931348623157e308", "5e-324"])
}

pub fn decimals() -> Samples {
    Samples::new(
        &["0", "0.00", "-1.50", "1e100", "1e-100", "1234567890123456789012345678901234567890.5"],
        |random| {
            let mut digits =
                |most| (0..random.usize(1..most)).map(|_| random.digit(10)).collect::<String>();
            format!("{}.{}", digits(45), digits(45))
        },
    )
}

pub fn texts() -> Samples {
    Samples::new(
        &[
            "",
            "null",
            "\"",
            "\\",
            "[1]",
            " a ",
            "\n\r\t\u{1}\u{8}\u{c}\u{7f}",
            "\u{2028}😀é",
            "\\u0000",
            "it's",
        ],
        |random| {
            (0..random.usize(..20))
                .map(|_| {
                    if random.bool() { random.char('\u{1}'..='~') } else { random.char('\u{1}'..) }
                })
                .collect()
        },
    )
}

fn hex(random: &mut Rng, bytes: usize, separator: &str) -> String {
    (0..bytes).map(|_| format!("{:02x}", random.u8(..))).collect::<Vec<_>>().join(separator)
}

pub fn bytes() -> Samples {
    Samples::new(&["\\x", "\\x00ff5c22"], |random| format!("\\x{}", hex(random, 9, "")))
}

pub fn uuids() -> Samples {
    Samples::new(&[&"0".repeat(32), &"F".repeat(32)], |random| hex(random, 16, ""))
}

pub fn macs(bytes: usize) -> Samples {
    Samples::new(&[], move |random| hex(random, bytes, ":"))
}

pub fn addresses() -> Samples {
    Samples::new(
        &["0.0.0.0/0", "255.255.255.255", "::", "::/0", "::1", "::ffff:1.2.3.4", "10.1.2.3/8"],
        |random| match random.bool() {
            true => format!("{}/{}", std::net::Ipv4Addr::from(random.u32(..)), random.u8(..=32)),
            false => format!("{}/{}", std::net::Ipv6Addr::from(random.u128(..)), random.u8(..=128)),
        },
    )
}

/// JSON is captured as it was written, and a `Value` forgets the spacing.
pub fn documents() -> Samples {
    let extremes = [
        "null",
        "\"null\"",
        "\"\"",
        "[]",
        "{\"a\":\n {\"b\": [1, 2.5, null]}}",
        "18446744073709551615",
        "-9223372036854775808",
    ];
    Samples::new(&extremes, |random| serde_json::json!({ (texts().random)(random): [random.i64(..), random.bool(), (texts().random)(random)] }).to_string())
        .printed_differently()
}

fn time(random: &mut Rng) -> String {
    let micros = random.u32(..1_000_000) / 10_u32.pow(random.u32(..7));
    format!("{:02}:{:02}:{:02}.{micros}", random.u8(..24), random.u8(..60), random.u8(..60))
}

pub fn times() -> Samples {
    Samples::new(&["00:00:00", "23:59:59.999999", "00:00:00.000001"], time)
}

/// Years up to `last`, and as far back as PostgreSQL goes.
fn moments(last: u32, clock: fn(&mut Rng) -> String) -> Samples {
    Samples::new(
        &["0001-02-29 BC", "0001-12-31 BC", "0001-01-01", "1969-12-31", "2000-02-29", "1900-03-01"],
        move |random| {
            let (years, era): (RangeInclusive<u32>, _) = match random.u8(..3) {
                0 => (1..=4712, " BC"),
                1 => (1900..=2100, ""),
                _ => (1..=last - 1, ""),
            };
            format!(
                "{:04}-{:02}-{:02} {}{era}",
                random.u32(years),
                random.u8(1..=12),
                random.u8(1..=28),
                clock(random)
            )
        },
    )
}

pub fn dates(last_year: u32) -> Samples {
    moments(last_year, |_| String::new()).and(&["4714-11-24 BC", &format!("{last_year}-12-31")])
}

pub fn timestamps(last_year: u32) -> Samples {
    moments(last_year, time).and(&[
        "4714-11-24 00:00:00+00 BC",
        "1969-12-31 23:59:59.999999+00",
        &format!("{last_year}-12-29 23:59:59.999999+00"),
    ])
}

pub fn intervals() -> Samples {
    Samples::new(
        &[
            "0",
            "-0.5 seconds",
            "1 microsecond",
            "1 year -1 day 1 hour",
            "-13 months",
            "2147483647 months 2147483647 days",
            "-2147483647 days",
            "2000000000 hours",
        ],
        |random| {
            let (months, days, seconds) = (random.i16(..), random.i16(..), random.i32(..));
            format!("{months} months {days} days {seconds}.{} seconds", random.u32(..1_000_000))
        },
    )
}
