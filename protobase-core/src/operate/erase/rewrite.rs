//! Erasing from the places that hold changes as JSON text.

use std::borrow::Cow;
use std::collections::BTreeSet;

use diesel::connection::SimpleConnection;
use diesel::prelude::*;
use diesel::sql_types::{Array, BigInt, Bool, Text};
use serde::Deserialize;

use super::notices::{Notices, Unheard};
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
    pub notices: BTreeSet<i64>,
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
        let mut verdicts = self.judge(conn, &entries)?.into_iter().zip(&entries);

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
        self.leave_notices(conn, &unheard)?;
        Ok(erased)
    }

    fn judge<'e>(
        &self,
        conn: &mut PgConnection,
        entries: &[Entry<'e>],
    ) -> Result<Vec<Verdict<'e>>> {
        let verdicts = self.subject.judge(self.store, conn, entries)?.into_iter().zip(entries);
        let is_new = |entry| self.notices.as_ref().is_some_and(|notices| notices.precede(entry));
        Ok(verdicts
            .map(|(verdict, entry)| if is_new(entry) { Verdict::Keep } else { verdict })
            .collect())
    }

    fn leave_notices(&self, conn: &mut PgConnection, unheard: &[Unheard]) -> Result<Vec<i64>> {
        self.notices.as_ref().map_or(Ok(Vec::new()), |it| it.leave(self.store, conn, unheard))
    }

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
        let jobs: Vec<(i64, String, bool, String)> =
            page.rows::<(BigInt, Text, Bool, Text)>().load(conn)?;
        let Some(&(last, ..)) = jobs.last() else { return Ok(None) };
        let parse = |(.., payload): &(i64, String, bool, String)| {
            let Payload { event, change } = serde_json::from_str(payload).map_err(damaged)?;
            Ok((event, change.into_owned()))
        };
        let (events, entries): (Vec<_>, Vec<_>) = jobs.iter().map(parse).collect::<Result<_>>()?;
        let verdicts = self.judge(conn, &entries)?;

        let (mut deleted, mut unheard) = (Vec::new(), Vec::new());
        let (mut replaced, mut payloads) = (Vec::new(), Vec::new());
        for (place, (verdict, event)) in verdicts.into_iter().zip(events).enumerate() {
            let (id, subscription, is_running, _) = &jobs[place];
            match verdict {
                Verdict::Keep => {}
                Verdict::Notice => drop(done.notices.insert(*id)),
                Verdict::Delete => {
                    let (Some(notices), entry) = (&self.notices, &entries[place]) else { continue };
                    let place = (!is_running).then_some(*id);
                    unheard.push(Unheard { place, ..notices.unheard(entry, Some(subscription)) });
                    if *is_running {
                        // Its row stays, emptied, so that the notice waits for the attempt to end.
                        payloads.push(notices.payload(entry.key.get(), entry.tenant.clone())?);
                        replaced.push(*id);
                    } else {
                        deleted.push(*id);
                    }
                }
                Verdict::Replace(change) => {
                    let payload = Payload { event, change: Cow::Owned(*change) };
                    payloads.push(serde_json::to_string(&payload).map_err(damaged)?);
                    replaced.push(*id);
                }
            }
        }
        done.erased += (deleted.len() + replaced.len()) as u64;
        store
            .sql(include_str!("rewrite_jobs.sql"))
            .bind::<Array<BigInt>, _>(deleted)
            .bind::<Array<BigInt>, _>(replaced)
            .bind::<Array<Text>, _>(payloads)
            .execute(conn)?;
        done.notices.extend(self.leave_notices(conn, &unheard)?);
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
