//! What a transaction should give, from the table's rows before and after it alone.

use std::collections::{BTreeMap, BTreeSet};

use protobase::prelude::*;
use serde_json::{Map, Value, json};

use super::{Thing, ThingRecord};

const VISIBLE: [&str; 5] = ["id", "n", "name", "gone", "owner"];
const SENSITIVE: [&str; 2] = ["secret", "backup"];

pub type Row = Map<String, Value>;
pub type Table = BTreeMap<i64, Row>;

#[derive(Debug, Clone, PartialEq)]
pub struct Expected {
    pub operation: Operation,
    pub before: Option<Value>,
    pub after: Option<Value>,
    changed: BTreeSet<String>,
    transaction: u64,
}

impl Expected {
    pub fn of(change: &Change<Thing>) -> (i64, Self) {
        let show = |it: &ThingRecord| json!({"id": it.id, "n": it.n, "name": it.name, "gone": it.gone, "owner": it.owner});
        let seen = Self {
            operation: change.operation,
            before: change.before.as_ref().map(show),
            after: change.after.as_ref().map(show),
            changed: change.changed.iter().cloned().collect(),
            transaction: change.transaction,
        };
        (change.record().id.into(), seen)
    }
}

pub fn visible(row: &Row) -> Value {
    VISIBLE.iter().map(|field| (*field, row[*field].clone())).collect()
}

fn differing(before: &Row, after: &Row) -> BTreeSet<String> {
    let fields = VISIBLE.iter().chain(&SENSITIVE);
    fields
        .filter(|field| before[**field] != after[**field])
        .map(|field| field.to_string())
        .collect()
}

fn differ(before: Option<&Row>, after: Option<&Row>) -> bool {
    before
        .zip(after)
        .map_or(before != after, |(before, after)| !differing(before, after).is_empty())
}

/// `spans` are the table before and after each part of the transaction that had capture on.
pub fn changes(spans: &[(Table, Table)], transaction: u64) -> Vec<(i64, Expected)> {
    let keys: BTreeSet<i64> = spans
        .iter()
        .flat_map(|(before, after)| before.keys().chain(after.keys()))
        .copied()
        .collect();
    let change = |key: i64| {
        let rows = spans.iter().map(|(before, after)| (before.get(&key), after.get(&key)));
        let rows: Vec<_> = rows.filter(|(before, after)| differ(*before, *after)).collect();
        let (before, after) = (rows.first()?.0, rows.last()?.1);
        let operation =
            match (before.map(|row| row["gone"] == true), after.map(|row| row["gone"] == true)) {
                (None, _) => Operation::Create,
                (_, None) | (Some(false), Some(true)) => Operation::Delete,
                (Some(true), Some(false)) => Operation::Undelete,
                _ => Operation::Update,
            };
        let changed =
            before.zip(after).map(|(before, after)| differing(before, after)).unwrap_or_default();
        let expected = Expected {
            operation,
            before: before.map(visible),
            after: after.map(visible),
            changed,
            transaction,
        };
        differ(before, after).then_some((key, expected))
    };
    keys.into_iter().filter_map(change).collect()
}
