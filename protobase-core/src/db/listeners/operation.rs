//! A type for each operation, which gives an exact pattern its typed context.

use std::any::Any;

use crate::bus::Action;

mod sealed {
    pub trait Sealed {}
}

/// An operation of `db`, as a type.
pub trait DbOperation: sealed::Sealed + 'static {
    /// What it returns for model `M`.
    type Output<M: 'static>: ?Sized + 'static;

    #[doc(hidden)]
    const ACTION: Action;

    #[doc(hidden)]
    fn downcast<M: 'static>(result: &dyn Any) -> Option<&Self::Output<M>>;
}

macro_rules! operations {
    ($($(#[$doc:meta])* $name:ident -> $output:ty;)*) => {$(
        $(#[$doc])*
        #[derive(Debug)]
        pub enum $name {}

        impl sealed::Sealed for $name {}

        impl DbOperation for $name {
            type Output<M: 'static> = $output;
            const ACTION: Action = Action::$name;

            fn downcast<M: 'static>(result: &dyn Any) -> Option<&$output> {
                result.downcast_ref()
            }
        }
    )*};
}

operations! {
    /// [`Db::create`](crate::Db::create).
    Create -> M;
    /// [`Db::create_many`](crate::Db::create_many).
    CreateMany -> Vec<M>;
    /// [`Db::upsert`](crate::Db::upsert).
    Upsert -> M;
    /// [`Db::update`](crate::Db::update).
    Update -> M;
    /// [`Db::update_many`](crate::Db::update_many).
    UpdateMany -> usize;
    /// [`Db::delete`](crate::Db::delete).
    Delete -> M;
    /// [`Db::delete_many`](crate::Db::delete_many).
    DeleteMany -> usize;
    /// [`Db::find_unique`](crate::Db::find_unique).
    FindUnique -> Option<M>;
    /// [`Db::find_first`](crate::Db::find_first).
    FindFirst -> Option<M>;
    /// [`Db::find_many`](crate::Db::find_many).
    FindMany -> Vec<M>;
    /// [`Db::count`](crate::Db::count).
    Count -> i64;
    /// [`Db::exists`](crate::Db::exists).
    Exists -> bool;
}

/// [`Db::aggregate`](crate::Db::aggregate) and [`Db::aggregate_groups`](crate::Db::aggregate_groups).
/// The caller chooses the result's type, so a listener downcasts it.
#[derive(Debug)]
pub enum Aggregate {}

impl sealed::Sealed for Aggregate {}

impl DbOperation for Aggregate {
    type Output<M: 'static> = dyn Any;
    const ACTION: Action = Action::Aggregate;

    fn downcast<M: 'static>(result: &dyn Any) -> Option<&dyn Any> {
        Some(result)
    }
}

macro_rules! groups {
    ($($(#[$attribute:meta])* $group:ident: $($name:ident),*;)*) => {$(
        $(#[$attribute])*
        pub trait $group: DbOperation {}
        $(impl $group for $name {})*
    )*};
}

groups! {
    /// The operations that take one draft.
    WithDraft: Create, Upsert;
    /// The operations that take a patch.
    WithPatch: Update, UpdateMany, Upsert;
    /// The operations that write the rows of a target.
    WithTarget: Update, UpdateMany, Delete, DeleteMany;
    /// The operations on rows that exist.
    WithFilter: Upsert, Update, UpdateMany, Delete, DeleteMany,
        FindUnique, FindFirst, FindMany, Count, Exists, Aggregate;
}
