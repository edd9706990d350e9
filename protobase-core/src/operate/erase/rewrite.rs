//! Erasing from the places that hold changes as JSON text.

use std::borrow::Cow;

use diesel::connection::SimpleConnection;
use diesel::prelude::*;
use diesel::sql_types::{Array, BigInt, Text};
use serde::Deserialize;

use super::notices::Notices;
use super::subject::{Subject, Verdict};
use crate::deliver::Payload;
use crate::error::{Error, Result};
use crate::log::Entry;
use crate::operate::Position;
use crate::operate::operator::fetch;
use crate::operate::subscriptions::count_between;
use crate::store::{LIMIT_IDLING, Store, WithRows};

/// One erasure's way through the log and the jobs.
pub struct Rewriter<'a> {
    pub store: &'a Store,
    pub subject: &'a Subject,
    /// `None` for an actor, whose changes stay.
    pub notices: Option<Notices>,
}

/// What became of the deliveries' jobs.
#[derive(Default)]
pub struct RewrittenJobs {
    pub erased: u64,
    /// The ids of the record's notices.
    pub notices: Vec<i64>,
}

impl Rewriter<'_> {
    pub fn log(&self, mut progress: impl FnMut(u64, u64)) -> Result<u64> {
        #[derive(Deserialize)]
        struct Search {
            last: Option<i64>,
            found: Vec<i64>,
        }
        let store = self.store;
        let (start, end) = (Position::Start.cursor(store)?, Position::End.cursor(store)?);
        let (mut cursor, mut erased, total) = (start, 0, count_between(store, start, end)?);
        loop {
            progress(count_between(store, start, cursor)?, total);
            let query = store.sql(include_str!("search_log.sql")).bind::<BigInt, _>(cursor);
            let query = query.bind::<BigInt, _>(end).bind::<Text, _>(self.subject.needle());
            let Search { last: Some(last), found } = fetch(store, query)? else {
                return Ok(erased);
            };
            for last in found {
                erased += self.subject.transaction(store, |conn| self.segment(conn, last))?;
            }
            cursor = last;
        }
    }

    fn segment(&self, conn: &mut PgConnection, last: i64) -> Result<u64> {
        let store = self.store;
        let locked = store.sql("select entries from {changes}.log where last = $1 for update");
        let locked = locked.bind::<BigInt, _>(last).rows::<Text>();
        let Some(text) = locked.get_result::<String>(conn).optional()? else { return Ok(0) };
        let needle = self.subject.needle();
        let is_candidate = |line: &&str| !line.is_empty() && line.contains(&needle);
        let entries = text.lines().filter(is_candidate).map(serde_json::from_str);
        let entries: Vec<Entry<'_>> = entries.collect::<Result<_, _>>().map_err(damaged)?;
        let mut verdicts = self.subject.judge(store, conn, &entries)?.into_iter().zip(&entries);

        let (mut kept, mut unheard, mut erased) = (String::new(), Vec::new(), 0);
        for line in text.lines() {
            match is_candidate(&line).then(|| verdicts.next()).flatten() {
                None | Some((Verdict::Keep | Verdict::Notice, _)) => kept.extend([line, "\n"]),
                Some((Verdict::Delete, entry)) => {
                    unheard.extend(self.notices.iter().map(|it| it.unheard(entry, None)));
                    erased += 1;
                }
                Some((Verdict::Replace(entry), _)) => {
                    kept.extend([&serde_json::to_string(&entry).map_err(damaged)?, "\n"]);
                    erased += 1;
                }
            }
        }
        if erased > 0 {
            let update = store.sql("update {changes}.log set entries = $2 where last = $1");
            update.bind::<BigInt, _>(last).bind::<Text, _>(kept).execute(conn)?;
        }
        self.notices.iter().try_for_each(|it| it.leave(store, conn, &unheard))?;
        Ok(erased)
    }

    /// The notices that this leaves come after all other jobs, so it finds those too.
    pub fn jobs(&self) -> Result<RewrittenJobs> {
        let (mut after, mut done) = (0, RewrittenJobs::default());
        while let Some(last) =
            self.subject.transaction(self.store, |conn| self.page(conn, after, &mut done))?
        {
            after = last;
        }
        Ok(done)
    }

    /// Returns the last id that it looked at.
    fn page(
        &self,
        conn: &mut PgConnection,
        after: i64,
        done: &mut RewrittenJobs,
    ) -> Result<Option<i64>> {
        let store = self.store;
        conn.batch_execute(LIMIT_IDLING)?;
        let page = store.sql(include_str!("jobs_page.sql"));
        let page = page.bind::<BigInt, _>(after).bind::<Text, _>(self.subject.needle());
        let jobs: Vec<(i64, String, String)> = page.rows::<(BigInt, Text, Text)>().load(conn)?;
        let Some(&(last, ..)) = jobs.last() else { return Ok(None) };
        let parse = |(.., payload): &(i64, String, String)| {
            let Payload { event, change } = serde_json::from_str(payload).map_err(damaged)?;
            Ok((event, change.into_owned()))
        };
        let (events, entries): (Vec<_>, Vec<_>) = jobs.iter().map(parse).collect::<Result<_>>()?;
        let verdicts = self.subject.judge(store, conn, &entries)?;

        let (mut deleted, mut unheard) = (Vec::new(), Vec::new());
        let (mut replaced, mut payloads) = (Vec::new(), Vec::new());
        for (place, (verdict, event)) in verdicts.into_iter().zip(events).enumerate() {
            let (id, subscription, _) = &jobs[place];
            match verdict {
                Verdict::Keep => {}
                Verdict::Notice => done.notices.push(*id),
                Verdict::Delete => {
                    let job_of = Some(subscription.as_str());
                    unheard
                        .extend(self.notices.iter().map(|it| it.unheard(&entries[place], job_of)));
                    deleted.push(*id);
                }
                Verdict::Replace(change) => {
                    let payload = Payload { event, change: Cow::Owned(*change) };
                    payloads.push(serde_json::to_string(&payload).map_err(damaged)?);
                    replaced.push(*id);
                }
            }
        }
        done.erased += (deleted.len() + replaced.len()) as u64;
        self.notices.iter().try_for_each(|it| it.leave(store, conn, &unheard))?;
        store
            .sql(include_str!("rewrite_jobs.sql"))
            .bind::<Array<BigInt>, _>(deleted)
            .bind::<Array<BigInt>, _>(replaced)
            .bind::<Array<Text>, _>(payloads)
            .execute(conn)?;
        Ok(Some(last))
    }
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
