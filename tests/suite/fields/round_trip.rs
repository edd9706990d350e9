//! The property that each field type is held to.

use protobase::Resource;

use super::samples::Samples;
use crate::resources::feed::Feed;

pub const ROWS: usize = 150;

/// Declares a table and its model, and a test that writes samples to it. Each column is
/// `name: Rust type = Diesel's type, "SQL type", samples`.
macro_rules! round_trip {
    ($test:ident, $setup:expr, $($name:ident: $type:ty = $diesel:ty, $sql:literal, $samples:expr;)*) => {
        mod $test {
            use diesel::prelude::*;

            use super::*;

            diesel::table! {
                #[allow(unused_imports)]
                use {diesel::sql_types::*, crate::fields::derived::sql_types::*};

                samples (id) {
                    id -> Int4,
                    $($name -> Nullable<$diesel>,)*
                }
            }

            #[derive(Queryable, protobase::Resource)]
            #[events(created)]
            struct Sample {
                id: i32,
                $($name: Option<$type>,)*
            }

            #[test]
            fn arrive_as_diesel_reads_them() {
                let columns = [$((stringify!($name), $sql, $samples)),*];
                let (feed, records) = crate::fields::round_trip::capture::<Sample>($setup, &columns, |record| record.id);
                let rows: Vec<Sample> = samples::table.order(samples::id).load(&mut feed.database.connect()).unwrap();
                assert_eq!(rows.len(), records.len());
                for (row, record) in rows.iter().zip(&records) {
                    assert_eq!(row.id, record.id);
                    // Debug tells apart what `==` does not: NaN, the zeros, a decimal's scale.
                    $(assert_eq!(format!("{:?}", record.$name), format!("{:?}", row.$name), stringify!($name));)*
                }
                crate::fields::round_trip::check_encoding(&feed, &columns, &records);
            }
        }
    };
}

pub(super) use round_trip;

type Column = (&'static str, &'static str, Samples);

/// Writes the samples from a session with awkward settings, and gives the events' records by id.
pub fn capture<R: Resource>(
    setup: &str,
    columns: &[Column],
    id: fn(&R::Record) -> i32,
) -> (Feed<R>, Vec<R::Record>) {
    let definitions: Vec<_> =
        columns.iter().map(|(name, sql, _)| format!("{name} {sql}")).collect();
    let feed = Feed::<R>::new(&format!(
        "{setup}; create table samples (id int primary key, {})",
        definitions.join(", ")
    ));
    let mut random = fastrand::Rng::with_seed(7);
    let rows = (0..ROWS).map(|row| {
        let values: Vec<_> =
            columns.iter().map(|(_, _, samples)| samples.sql(row, &mut random)).collect();
        format!("({row}, {})", values.join(", "))
    });
    let insert = format!(
        "set local timezone = 'Asia/Kathmandu'; set local extra_float_digits = -3; set local bytea_output = escape;
         set local intervalstyle = postgres_verbose; set local datestyle = 'German, YMD';
         insert into samples values {}",
        rows.collect::<Vec<_>>().join(", ")
    );
    let mut records: Vec<_> =
        feed.write(&insert, ROWS).iter().map(|event| event.record().clone()).collect();
    records.sort_by_key(id);
    (feed, records)
}

/// What `encode` gives decodes to the same record, and is PostgreSQL's own image value.
pub fn check_encoding<R: Resource>(feed: &Feed<R>, columns: &[Column], records: &[R::Record]) {
    let encoded: Vec<_> = records.iter().map(R::encode).collect();
    for (record, values) in records.iter().zip(&encoded) {
        let again = R::decode(&values.iter().map(String::as_str).collect::<Vec<_>>()).unwrap();
        assert_eq!(format!("{again:?}"), format!("{record:?}"));
    }
    // Evaluated once, before any row. Unlike session settings, it works behind a pooler.
    let pinned = "(select set_config('timezone', 'UTC', true) || set_config('intervalstyle', 'iso_8601', true) \
                  || set_config('lc_monetary', 'C', true)) is not null";
    for (at, (column, ..)) in columns.iter().enumerate().filter(|(_, column)| column.2.prints_alike)
    {
        let printed = feed.database.column(&format!(
            "select coalesce(to_json({column})::text, 'null') from samples where {pinned} order by id"
        ));
        for (printed, values) in printed.iter().zip(&encoded) {
            assert_eq!(&values[at + 1], printed, "{column}");
        }
    }
}
