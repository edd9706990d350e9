//! What the generated `OrderDraft` calls.

use std::fmt;
use std::marker::PhantomData;

use diesel::pg::Pg;
use diesel::prelude::*;
use diesel::query_builder::QueryFragment;
use diesel::serialize::ToSql;
use diesel::sql_types::HasSqlType;

pub use super::inputs::Given;
use crate::db::sql::Bind;
use crate::resource::GroupOrStandIn;

/// A struct with an `Option` for each column of a model.
pub trait Draft: 'static {
    /// Adds one for each column, always in the same order.
    fn add_cells<'a>(&'a self, cells: &mut Vec<Cell<'a>>);
}

/// An embedded struct.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a group of this table's columns",
    note = "add `#[derive(protobase::Field)]` to the embedded struct"
)]
pub trait Group {
    type Draft: Draft;
}

#[diagnostic::do_not_recommend]
impl<G: Group> Group for Option<G> {
    type Draft = G::Draft;
}

#[diagnostic::do_not_recommend]
impl<E> Group for GroupOrStandIn<E, false> {
    type Draft = ();
}

impl Draft for () {
    fn add_cells<'a>(&'a self, _: &mut Vec<Cell<'a>>) {}
}

/// Lets the operations take a draft. Only the draft's own crate can say that it is no `Insertable`.
#[doc(hidden)]
#[macro_export]
macro_rules! __draft_is_an_argument {
    ($draft:ty, $model:ty) => {
        const _: () = {
            use ::std::vec::Vec as __Vec;
            use $crate::__private::draft::Given as __Given;

            #[diagnostic::do_not_recommend]
            impl $crate::operations::NewRow<$model> for $draft {
                type One = ();
                type Many = ();

                fn one(self) -> __Given<Self, ()> {
                    __Given::Typed(self)
                }

                fn many(__rows: __Vec<Self>) -> __Given<__Vec<Self>, ()> {
                    __Given::Typed(__rows)
                }
            }

            #[diagnostic::do_not_recommend]
            impl $crate::operations::Changes<$model> for $draft {
                type Sql = ();

                fn changes(self) -> __Given<Self, ()> {
                    __Given::Typed(self)
                }
            }
        };
    };
}

/// A field of a draft, ready for SQL.
pub enum Cell<'a> {
    Unset,
    Set { column: &'static str, value: Box<dyn QueryFragment<Pg> + 'a> },
    Unwritable { field: &'static str },
}

/// A field for column `C`. Its `add_to` is the inherent method when Diesel can write the value, and
/// [`Unwritable`]'s otherwise, so that a model with read-only types still compiles.
pub struct Slot<'a, C, T> {
    field: &'static str,
    value: &'a Option<T>,
    column: PhantomData<C>,
}

impl<'a, C, T> Slot<'a, C, T> {
    pub fn new(field: &'static str, value: &'a Option<T>) -> Self {
        Self { field, value, column: PhantomData }
    }

    pub fn serialize_as<As>(self) -> ConvertedSlot<'a, C, T, As> {
        ConvertedSlot(self, PhantomData)
    }
}

impl<'a, C: Column<SqlType: 'static>, T: ToSql<C::SqlType, Pg>> Slot<'a, C, T>
where
    Pg: HasSqlType<C::SqlType>,
{
    pub fn add_to(self, cells: &mut Vec<Cell<'a>>) {
        cells.push(self.value.as_ref().map_or(Cell::Unset, set::<C>));
    }
}

/// A [`Slot`] for a field with `#[diesel(serialize_as = As)]`.
pub struct ConvertedSlot<'a, C, T, As>(Slot<'a, C, T>, PhantomData<As>);

impl<'a, C, T, As> ConvertedSlot<'a, C, T, As>
where
    C: Column<SqlType: 'static>,
    T: Clone + Into<As>,
    As: ToSql<C::SqlType, Pg> + 'a,
    Pg: HasSqlType<C::SqlType>,
{
    pub fn add_to(self, cells: &mut Vec<Cell<'a>>) {
        cells.push(self.0.value.clone().map_or(Cell::Unset, |value| set::<C>(value.into())));
    }
}

fn set<'a, C: Column<SqlType: 'static>>(value: impl ToSql<C::SqlType, Pg> + 'a) -> Cell<'a>
where
    Pg: HasSqlType<C::SqlType>,
{
    Cell::Set { column: C::NAME, value: Box::new(Bind::<C::SqlType, _>::new(value)) }
}

pub trait Unwritable {
    fn add_to(self, cells: &mut Vec<Cell<'_>>);
}

impl<C, T> Unwritable for Slot<'_, C, T> {
    fn add_to(self, cells: &mut Vec<Cell<'_>>) {
        let Self { field, value, .. } = self;
        cells.push(if value.is_some() { Cell::Unwritable { field } } else { Cell::Unset });
    }
}

impl<C, T, As> Unwritable for ConvertedSlot<'_, C, T, As> {
    fn add_to(self, cells: &mut Vec<Cell<'_>>) {
        Unwritable::add_to(self.0, cells);
    }
}

/// An embedded draft in `Debug` output.
pub fn group<T: fmt::Debug>(draft: &T) -> Option<&dyn fmt::Debug> {
    Some(draft)
}

/// A field in `Debug` output, which shows only those that are set.
pub fn shown<T: fmt::Debug>(field: &Option<T>) -> Option<&dyn fmt::Debug> {
    field.as_ref().map(|value| value as _)
}

/// A sensitive or skipped field in `Debug` output.
pub fn hidden<T>(field: &Option<T>) -> Option<&dyn fmt::Debug> {
    field.as_ref().map(|_| &(..) as _)
}

pub fn debug(
    f: &mut fmt::Formatter<'_>,
    name: &str,
    fields: &[(&str, Option<&dyn fmt::Debug>)],
) -> fmt::Result {
    let mut out = f.debug_struct(name);
    for (name, value) in fields {
        if let Some(value) = value {
            out.field(name, value);
        }
    }
    out.finish_non_exhaustive()
}
