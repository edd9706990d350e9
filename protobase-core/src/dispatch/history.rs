//! A batch's history rows, as one array per column.

use diesel::data_types::PgTimestamp;
use diesel::pg::Pg;
use diesel::query_builder::{BoxedSqlQuery, SqlQuery};
use diesel::sql_types::{Array, BigInt, Integer, Nullable, Text, Timestamptz};
use serde_json::value::RawValue;

use crate::log::Entry;
use crate::store::time::POSTGRES_EPOCH_MICROS;

type Statement<'a> = BoxedSqlQuery<'a, Pg, SqlQuery>;

const ARGUMENTS: &str = ", sequences => $11, transactions => $12, starts => $13, writes => $14, \
    resources => $15, operations => $16, keys => $17, befores => $18, afters => $19, \
    changes => $20, actor_ids => $21, roles => $22, database_roles => $23, tenants => $24, \
    former_tenants => $25, write_ids => $26, before_at => $27, after_at => $28";

/// In the order of [`ARGUMENTS`].
#[derive(Default)]
pub struct HistoryRows {
    numbers: [Vec<i64>; 2],
    times: [Vec<PgTimestamp>; 2],
    texts: [Vec<Option<String>>; 11],
    write_ids: Vec<Option<i64>>,
    /// Where the only row's images are in the only segment: from which byte, and for how many.
    images_at: [Option<Vec<i32>>; 2],
}

impl HistoryRows {
    /// Takes the images out of the entry if they are in its line, so that they are sent only once.
    pub fn take_images_from(&mut self, line: &[u8], entry: &mut Entry<'_>) {
        let mut from = 0;
        let mut locate = |member: &[u8], image: Option<&RawValue>| {
            let Some(image) = image.map(|image| image.get().as_bytes()) else { return Some(None) };
            let rest = line.get(from..)?;
            let mut ends = (member.len()..rest.len()).filter(|end| rest[..*end].ends_with(member));
            let start = from + ends.find(|end| rest[*end..].starts_with(image))?;
            from = start + image.len();
            Some(Some(vec![(start + 1).try_into().ok()?, image.len().try_into().ok()?]))
        };
        let before = locate(br#""before":"#, entry.before.as_deref());
        if let Some((before, after)) = before.zip(locate(br#""after":"#, entry.after.as_deref())) {
            (self.images_at, entry.before, entry.after) = ([before, after], None, None);
        }
    }

    pub fn push(&mut self, entry: &Entry<'_>, former_tenant: Option<String>) {
        fn extend<T, const N: usize>(columns: &mut [Vec<T>; N], row: [T; N]) {
            columns.iter_mut().zip(row).for_each(|(column, value)| column.push(value));
        }
        let json = |names: &[String]| serde_json::to_string(names).ok();
        // PostgreSQL's text cannot hold NUL, which a type's own cast to json can give.
        let text = |text: String| match text.contains('\0') {
            true => text.replace('\0', "\u{fffd}"),
            false => text,
        };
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
            entry.tenant.clone().map(text),
            former_tenant.map(text),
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
        call = self.images_at.iter().fold(call, Statement::bind::<Nullable<Array<Integer>>, _>);
        call.sql(ARGUMENTS)
    }
}
