mod summary;

use diesel::pg::Pg;
use diesel::prelude::*;
use diesel::query_builder::{BoxedSqlQuery, SqlQuery};
use diesel::sql_types::{Array, BigInt, Nullable, Text};
pub use summary::{JobDetail, JobState, JobSummary};

use super::Operator;
use super::operator::fetch;
use crate::deliver::job_kind;
use crate::error::{Error, Result};
use crate::store::catalog::Catalog;
use crate::store::{WithRows, fill};

impl Operator {
    /// Selects jobs, which include the subscriptions' retries and dead letters.
    pub fn jobs(&self) -> Jobs {
        Jobs { operator: self.clone(), ids: None, kind: None, subscription: None, state: None }
    }

    /// One job, with its payload.
    pub fn job(&self, id: i64) -> Result<JobDetail> {
        let missing = || no_such_job(id);
        let summary = self.jobs().ids([id]).list(0, 1)?.pop().ok_or_else(missing)?;
        let query = self.store.sql("select payload from {jobs}.jobs where id = $1");
        let query = query.bind::<BigInt, _>(id).rows::<Text>();
        let payload: Option<String> = self.store.run(|conn| query.get_result(conn).optional())?;
        JobDetail::new(summary, &payload.ok_or_else(missing)?, &Catalog::load(&self.store)?)
    }
}

/// A selection of jobs. Each condition narrows it.
#[derive(Debug, Clone)]
#[must_use]
pub struct Jobs {
    operator: Operator,
    ids: Option<Vec<i64>>,
    kind: Option<String>,
    subscription: Option<String>,
    state: Option<JobState>,
}

impl Jobs {
    /// Only these jobs.
    pub fn ids(self, ids: impl IntoIterator<Item = i64>) -> Self {
        Self { ids: Some(ids.into_iter().collect()), ..self }
    }

    /// Only the jobs of this kind.
    pub fn kind(self, kind: &str) -> Self {
        Self { kind: Some(kind.into()), subscription: None, ..self }
    }

    /// Only this subscription's retries and dead letters.
    pub fn subscription(self, name: &str) -> Self {
        Self { kind: Some(job_kind(name)), subscription: Some(name.into()), ..self }
    }

    /// Only the jobs in this state.
    pub fn state(self, state: JobState) -> Self {
        Self { state: Some(state), ..self }
    }

    /// How many there are.
    pub fn count(&self) -> Result<u64> {
        let template = "select count(*)::text from {jobs}.jobs where {selected}";
        let query = self.statement(template, self.state.as_slice())?;
        fetch(&self.operator.store, query)
    }

    /// Up to `limit` of them, oldest first. `after` is the last id of the previous page, or 0.
    pub fn list(&self, after: i64, limit: u32) -> Result<Vec<JobSummary>> {
        let query = self.statement(include_str!("list.sql"), self.state.as_slice())?;
        let query = query.bind::<BigInt, _>(after).bind::<BigInt, _>(i64::from(limit));
        fetch(&self.operator.store, query)
    }

    /// Makes them due now, with all their attempts again, and tells how many there were.
    ///
    /// Without ids or a state, it takes the dead letters. Running and blocked jobs are refused.
    pub fn retry(&self) -> Result<u64> {
        self.change(
            "update {jobs}.jobs set state = 'waiting', attempts = 0, suspect = false, \
             run_at = statement_timestamp() where {selected}",
            &[JobState::Waiting, JobState::Dead],
        )
    }

    /// Deletes them, which lets the next job of each group run, and tells how many there were.
    ///
    /// Without ids or a state, it takes the dead letters. Running jobs are refused.
    pub fn discard(&self) -> Result<u64> {
        // One statement: a second batch would take the jobs that the first one released.
        self.change(
            "delete from {jobs}.jobs where {selected}",
            &[JobState::Waiting, JobState::Blocked, JobState::Dead],
        )
    }

    fn change(&self, template: &str, allowed: &[JobState]) -> Result<u64> {
        let states = match (&self.state, &self.ids) {
            (Some(state), _) if !allowed.contains(state) => {
                return Err(Error::Invalid(state.why_untouchable().into()));
            }
            (Some(state), _) => std::slice::from_ref(state),
            (None, Some(_)) => allowed,
            (None, None) => &[JobState::Dead],
        };
        if let (None, Some(ids)) = (self.state, &self.ids) {
            let found = self.list(0, u32::MAX)?;
            let is_missing = |id: &&i64| found.binary_search_by_key(*id, |job| job.id).is_err();
            if let Some(id) = ids.iter().find(is_missing) {
                return Err(no_such_job(*id));
            }
            if let Some(job) = found.iter().find(|job| !allowed.contains(&job.state)) {
                let (id, state, why) = (job.id, job.state, job.state.why_untouchable());
                return Err(Error::Invalid(format!("job {id} is {state}, and {why}")));
            }
        }
        let query = self.statement(template, states)?;
        Ok(self.operator.store.run(|conn| query.execute(conn))? as u64)
    }

    fn statement(
        &self,
        template: &str,
        states: &[JobState],
    ) -> Result<BoxedSqlQuery<'_, Pg, SqlQuery>> {
        if let Some(name) = &self.subscription {
            self.operator.subscription(name)?;
        }
        // As literals, the states let the planner use their partial indexes.
        let tests = Vec::from_iter(states.iter().map(|state| format!("state = '{state}'")));
        let states = if tests.is_empty() { "true".into() } else { tests.join(" or ") };
        let selected =
            format!("($1 is null or id = any($1)) and ($2 is null or kind = $2) and ({states})");
        Ok((self.operator.store.sql(&fill(template, &[("selected", &selected)])))
            .bind::<Nullable<Array<BigInt>>, _>(&self.ids)
            .bind::<Nullable<Text>, _>(&self.kind))
    }
}

fn no_such_job(id: i64) -> Error {
    Error::Invalid(format!("there is no job {id}: it has finished or was discarded"))
}
