use diesel::pg::Pg;
use diesel::query_builder::QueryFragment;
use diesel::result::{EmptyChangeset, Error as DieselError};

use super::call::{Call, Outcome};
use super::statements::{Filter, Statements};
use crate::bus::Action;
use crate::db::Db;
use crate::db::listeners::operation::WithTarget;
use crate::db::listeners::{Arguments, Before};
use crate::db::model::{
    Assignments, Changes, Conflict, Given, Insertion, NewRow, Target, Writable,
};
use crate::db::sql::{Fragment, Verbatim};
use crate::error::Result;

impl Db {
    /// Inserts a row and returns it.
    pub fn create<M: Writable>(&mut self, row: impl NewRow<M>) -> Result<M> {
        let (draft, opaque) = row.one().split();
        self.insert::<M, _>(Action::Create, draft.map(|draft| vec![draft]), &opaque, Outcome::one)
    }

    /// Inserts rows in one statement, which holds at most 65,535 values, and returns them.
    pub fn create_many<M: Writable>(
        &mut self,
        rows: impl IntoIterator<Item: NewRow<M>>,
    ) -> Result<Vec<M>> {
        let rows: Vec<_> = rows.into_iter().collect();
        let given = if rows.is_empty() { Given::Typed(Vec::new()) } else { NewRow::many(rows) };
        let (drafts, opaque) = given.split();
        self.insert::<M, _>(Action::CreateMany, drafts, &opaque, Outcome::all)
    }

    /// Inserts a row, or changes the one that it conflicts with, and returns the result.
    pub fn upsert<M: Writable>(
        &mut self,
        conflict: impl Conflict<M>,
        row: impl NewRow<M>,
        changes: impl Changes<M>,
    ) -> Result<M> {
        let (draft, opaque_row) = row.one().split();
        let (patch, opaque_changes) = changes.changes().split();
        let mut call = Call::<M>::new(self, Action::Upsert)?;
        call.arguments.drafts = draft.map(|draft| vec![draft]);
        call.arguments.patch = patch.map(Some);
        let snapshots = call.wants_snapshots();
        let execute = |db: &mut Db, arguments: &Arguments<M>| {
            let values = values(arguments, &opaque_row)?;
            let changes = assignments(arguments, &opaque_changes)?;
            let conflict = Verbatim(conflict.target_sql()?);
            Statements::of::<M>(db).upsert(
                &values,
                &conflict,
                &changes,
                &arguments.condition,
                snapshots,
            )
        };
        call.run(self, execute, Outcome::one)
    }

    /// Changes the one row of the target and returns it. No row is Diesel's `NotFound`; several are
    /// an error, and none of them is changed.
    pub fn update<M: Writable>(
        &mut self,
        target: impl Target<M>,
        changes: impl Changes<M>,
    ) -> Result<M> {
        self.change(Action::Update, &target.where_clause(), changes, Outcome::one)
    }

    /// Changes every row of the target, and returns their number.
    pub fn update_many<M: Writable>(
        &mut self,
        target: impl Target<M>,
        changes: impl Changes<M>,
    ) -> Result<usize> {
        self.change(Action::UpdateMany, &target.where_clause(), changes, |done| Ok(done.count))
    }

    /// Deletes the one row of the target and returns it. No row is Diesel's `NotFound`; several are
    /// an error, and none of them is deleted. The row is removed even if it has a soft delete field.
    pub fn delete<M: Writable>(&mut self, target: impl Target<M>) -> Result<M> {
        self.remove::<M, _>(Action::Delete, &target.where_clause(), Outcome::one)
    }

    /// Deletes every row of the target, and returns their number.
    pub fn delete_many<M: Writable>(&mut self, target: impl Target<M>) -> Result<usize> {
        self.remove::<M, _>(Action::DeleteMany, &target.where_clause(), |done| Ok(done.count))
    }

    fn insert<M: Writable, T: Send + 'static>(
        &mut self,
        action: Action,
        drafts: Option<Vec<M::Draft>>,
        opaque: Fragment<'_>,
        result: fn(&Outcome) -> Result<T>,
    ) -> Result<T> {
        let mut call = Call::<M>::new(self, action)?;
        call.arguments.drafts = drafts;
        let execute = |db: &mut Db, arguments: &Arguments<M>| {
            if arguments.drafts.as_ref().is_some_and(Vec::is_empty) {
                return Ok(Outcome::default());
            }
            Statements::of::<M>(db).insert(&values(arguments, opaque)?)
        };
        call.run(self, execute, result)
    }

    fn change<M: Writable, T: Send + 'static>(
        &mut self,
        action: Action,
        target: Fragment<'_>,
        changes: impl Changes<M>,
        result: fn(&Outcome) -> Result<T>,
    ) -> Result<T> {
        let (patch, opaque) = changes.changes().split();
        let mut call = Call::<M>::new(self, action)?;
        call.aim_at(target)?;
        call.arguments.patch = patch.map(Some);
        let snapshots = call.wants_snapshots();
        let execute = |db: &mut Db, arguments: &Arguments<M>| {
            let changes = assignments(arguments, &opaque)?;
            let filter = Filter::new(target, arguments);
            let mut statements = Statements::of::<M>(db);
            if snapshots {
                statements.update_with_snapshots(action, &filter, &changes)
            } else {
                statements.update(action, &filter, &changes)
            }
        };
        call.run(self, execute, result)
    }

    fn remove<M: Writable, T: Send + 'static>(
        &mut self,
        action: Action,
        target: Fragment<'_>,
        result: fn(&Outcome) -> Result<T>,
    ) -> Result<T> {
        let mut call = Call::<M>::new(self, action)?;
        call.aim_at(target)?;
        let snapshots = call.wants_snapshots();
        let execute = |db: &mut Db, arguments: &Arguments<M>| {
            let filter = Filter::new(target, arguments);
            Statements::of::<M>(db).delete(action, &filter, snapshots)
        };
        call.run(self, execute, result)
    }
}

impl<M: Writable, Op: WithTarget> Before<'_, M, Op> {
    /// Reads the rows that the target matches now, and locks them until the transaction ends.
    pub fn rows(&mut self) -> Result<Vec<M>> {
        let filter = Filter::new(self.target, self.data.0);
        Outcome::from(Statements::of::<M>(self.db).lock(&filter, None)?).all()
    }
}

/// The drafts as listeners left them, or else Diesel's own values.
fn values<'a, M: Writable>(
    arguments: &'a Arguments<M>,
    opaque: Fragment<'a>,
) -> Result<Box<dyn QueryFragment<Pg> + 'a>> {
    Ok(match &arguments.drafts {
        Some(drafts) => Box::new(Insertion::of(drafts)?),
        None => Box::new(opaque),
    })
}

/// The patch as listeners left it, or else Diesel's own changeset.
fn assignments<'a, M: Writable>(
    arguments: &'a Arguments<M>,
    opaque: Fragment<'a>,
) -> Result<Box<dyn QueryFragment<Pg> + 'a>> {
    let changes: Box<dyn QueryFragment<Pg>> = match &arguments.patch {
        Some(Some(patch)) => Box::new(Assignments::of(patch)?),
        _ => Box::new(opaque),
    };
    if changes.is_noop(&Pg)? {
        return Err(DieselError::QueryBuilderError(Box::new(EmptyChangeset)).into());
    }
    Ok(changes)
}
