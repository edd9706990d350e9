//! Generated filters on generated rows agree with PostgreSQL. `generate.rs` writes the filters.

use protobase::{Filter, filter};

use super::Item;
use super::columns::{COLUMNS, NOW, REQUIRED};
use crate::resources::feed::Feed;

const ROWS: usize = 200;
const FILTERS: &[(Filter<Item>, &str)] = include!(concat!(env!("OUT_DIR"), "/filters.rs"));

#[test]
fn filters_select_the_rows_that_sql_selects() {
    let columns: Vec<_> =
        COLUMNS.iter().map(|column| format!("{} {}", column.name, column.sql_type)).collect();
    let feed = Feed::<Item>::new(&format!(
        "create table items (id int primary key, {}, weight float4)",
        columns.join(", ")
    ));
    feed.database.execute(&format!("alter database {} set timezone = 'UTC'", feed.database.name()));

    let mut random = fastrand::Rng::with_seed(3);
    let rows = (0..ROWS).map(|id| {
        let values = COLUMNS.each_ref().map(|column| match random.choice(column.values) {
            Some(value) if REQUIRED.contains(&column.name) || random.u8(..6) > 0 => {
                format!("'{}'", value.replace('\'', "''"))
            }
            _ => "null".into(),
        });
        format!("({id}, {})", values.join(", "))
    });
    let mut events = feed
        .write(&format!("insert into items values {}", rows.collect::<Vec<_>>().join(", ")), ROWS);
    events.sort_by_key(|event| event.record().id);

    let verdicts: Vec<_> = FILTERS.iter().map(|(_, sql)| format!("({sql})::int")).collect();
    let verdicts = feed.database.column(&format!(
        "select array_to_string(array[{}], '') from items order by id",
        verdicts.join(", ")
    ));
    let now = NOW.parse().unwrap();
    for (event, verdicts) in events.iter().zip(&verdicts) {
        assert_eq!(verdicts.len(), FILTERS.len());
        for ((filter, sql), verdict) in FILTERS.iter().zip(verdicts.chars()) {
            assert_eq!(
                filter.matches(event.record(), now),
                verdict == '1',
                "{filter:?}\n{sql}\n{:?}",
                event.record()
            );
        }
    }

    let divides =
        |at: &usize| verdicts.iter().any(|row| row.as_bytes()[*at] != verdicts[0].as_bytes()[*at]);
    assert!(
        (0..FILTERS.len()).filter(divides).count() > FILTERS.len() * 3 / 4,
        "most filters should tell rows apart"
    );
}
