//! Erasing from the places that hold changes as JSON text.

use std::borrow::Cow;

use diesel::connection::SimpleConnection;
use diesel::prelude::*;
use diesel::sql_types::{Array, BigInt, Text};
use serde::Deserialize;

use super::subject::{Subject, Verdict};
use crate::deliver::Payload;
use crate::error::{Error, Result};
use crate::operate::Position;
use crate::operate::operator::fetch;
use crate::store::{LIMIT_IDLING, Store, WithRows};

pub fn log(store: &Store, subject: &Subject, mut progress: impl FnMut(u64, u64)) -> Result<u64> {
    #[derive(Deserialize)]
    struct Search {
        last: Option<i64>,
        found: Vec<i64>,
    }
    let (start, end) = (Position::Start.cursor(store)?, Position::End.cursor(store)?);
    let (mut cursor, mut erased) = (start, 0);
    loop {
        progress((cursor - start).unsigned_abs(), (end - start).unsigned_abs());
        let query = store.sql(include_str!("search_log.sql")).bind::<BigInt, _>(cursor);
        let query = query.bind::<BigInt, _>(end).bind::<Text, _>(subject.needle());
        let Search { last: Some(last), found } = fetch(store, query)? else {
            return Ok(erased);
        };
        for last in found {
            erased += store.transaction(|conn| segment(store, conn, subject, last))?;
        }
        cursor = last;
    }
}

fn segment(store: &Store, conn: &mut PgConnection, subject: &Subject, last: i64) -> Result<u64> {
    let locked = store.sql("select entries from {changes}.log where last = $1 for update");
    let Some(entries) =
        locked.bind::<BigInt, _>(last).rows::<Text>().get_result::<String>(conn).optional()?
    else {
        return Ok(0);
    };
    let (needle, mut kept, mut erased) = (subject.needle(), String::new(), 0);
    for line in entries.lines() {
        let entry = line.contains(&needle).then(|| serde_json::from_str(line));
        let verdict =
            entry.transpose().map_err(damaged)?.map_or(Verdict::Keep, |e| subject.judge(e));
        erased += u64::from(!matches!(verdict, Verdict::Keep));
        match verdict {
            Verdict::Delete => continue,
            Verdict::Keep => kept += line,
            Verdict::Replace(entry) => kept += &serde_json::to_string(&entry).map_err(damaged)?,
        }
        kept.push('\n');
    }
    if erased > 0 {
        let update = store.sql("update {changes}.log set entries = $2 where last = $1");
        update.bind::<BigInt, _>(last).bind::<Text, _>(kept).execute(conn)?;
    }
    Ok(erased)
}

pub fn jobs(store: &Store, subject: &Subject) -> Result<u64> {
    let (mut after, mut erased) = (0, 0);
    while let Some((last, more)) = store.transaction(|conn| page(store, conn, subject, after))? {
        (after, erased) = (last, erased + more);
    }
    Ok(erased)
}

/// Returns the last id that it looked at, and how many jobs it deleted or rewrote.
fn page(
    store: &Store,
    conn: &mut PgConnection,
    subject: &Subject,
    after: i64,
) -> Result<Option<(i64, u64)>> {
    conn.batch_execute(LIMIT_IDLING)?;
    let page = store.sql(
        "select id, payload from {jobs}.jobs \
         where id > $1 and subscription is not null and strpos(payload, $2) > 0 \
         order by id limit 500 for no key update",
    );
    let page = page.bind::<BigInt, _>(after).bind::<Text, _>(subject.needle());
    let jobs: Vec<(i64, String)> = page.rows::<(BigInt, Text)>().load(conn)?;
    let Some(&(last, _)) = jobs.last() else { return Ok(None) };

    let (mut deleted, mut replaced, mut payloads) = (Vec::new(), Vec::new(), Vec::new());
    for (id, payload) in &jobs {
        let Payload { event, change } = serde_json::from_str(payload).map_err(damaged)?;
        match subject.judge(change.into_owned()) {
            Verdict::Keep => {}
            Verdict::Delete => deleted.push(*id),
            Verdict::Replace(change) => {
                let change = Cow::Owned(*change);
                payloads.push(serde_json::to_string(&Payload { event, change }).map_err(damaged)?);
                replaced.push(*id);
            }
        }
    }
    let erased = (deleted.len() + replaced.len()) as u64;
    store
        .sql(include_str!("rewrite_jobs.sql"))
        .bind::<Array<BigInt>, _>(deleted)
        .bind::<Array<BigInt>, _>(replaced)
        .bind::<Array<Text>, _>(payloads)
        .execute(conn)?;
    Ok(Some((last, erased)))
}

/// An error can quote a change whose job is long gone, and nothing tells which change it was.
pub fn subscription_errors(store: &Store, conn: &mut PgConnection) -> Result<()> {
    let blank =
        "update {changes}.subscriptions set last_error = '[erased]' where last_error is not null";
    store.sql(blank).execute(conn)?;
    Ok(())
}

/// Without serde's message, which can quote the text.
fn damaged(_: serde_json::Error) -> Error {
    Error::Stored("erasing stopped at a stored change that is damaged".into())
}
