//! A batch's history rows, as one array per column.

use diesel::data_types::PgTimestamp;
use diesel::pg::Pg;
use diesel::query_builder::{BoxedSqlQuery, SqlQuery};
use diesel::sql_types::{Array, BigInt, Nullable, Text, Timestamptz};

use crate::log::Entry;
use crate::store::time::POSTGRES_EPOCH_MICROS;

type Statement<'a> = BoxedSqlQuery<'a, Pg, SqlQuery>;

/// In the order of the table's columns.
#[derive(Default)]
pub struct HistoryRows {
    numbers: [Vec<i64>; 2],
    times: [Vec<PgTimestamp>; 2],
    texts: [Vec<Option<String>>; 11],
    write_ids: Vec<Option<i64>>,
}

impl HistoryRows {
    pub fn push(&mut self, entry: &Entry<'_>, former_tenant: Option<String>) {
        fn extend<T, const N: usize>(columns: &mut [Vec<T>; N], row: [T; N]) {
            columns.iter_mut().zip(row).for_each(|(column, value)| column.push(value));
        }
        let json = |names: &[String]| serde_json::to_string(names).ok();
        let times =
            [entry.started, entry.written].map(|at| PgTimestamp(at - POSTGRES_EPOCH_MICROS));
        let texts = [
            Some(entry.resource.to_string()),
            Some(entry.operation.as_str().into()),
            Some(entry.key.get().into()),
            entry.before.as_ref().map(|image| image.get().into()),
            entry.after.as_ref().map(|image| image.get().into()),
            json(&entry.changed),
            entry.actor.as_ref().map(|actor| actor.id.clone()),
            entry.actor.as_ref().and_then(|actor| json(&actor.roles)),
            Some(entry.role.to_string()),
            entry.tenant.clone(),
            former_tenant,
        ];
        extend(&mut self.numbers, [entry.sequence, entry.transaction]);
        extend(&mut self.times, times);
        extend(&mut self.texts, texts);
        self.write_ids.push(entry.write);
    }

    /// Adds the columns as arguments, unless there are no rows.
    pub fn bind_to<'a>(&'a self, mut call: Statement<'a>) -> Statement<'a> {
        if self.numbers[0].is_empty() {
            return call;
        }
        call = self.numbers.iter().fold(call, Statement::bind::<Array<BigInt>, _>);
        call = self.times.iter().fold(call, Statement::bind::<Array<Timestamptz>, _>);
        call = self.texts.iter().fold(call, Statement::bind::<Array<Nullable<Text>>, _>);
        call = call.bind::<Array<Nullable<BigInt>>, _>(&self.write_ids);
        call.sql(", $9, $10, $11, $12, $13, $14, $15, $16, $17, $18, $19, $20, $21, $22, $23, $24")
    }
}
