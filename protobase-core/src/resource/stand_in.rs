//! Keeps an embedded struct that lacks `#[derive(Field)]` to one compile error.
//!
//! The record has a field of the type `Embed::Record`. Without that impl, rustc would complain at each
//! of some twenty uses of the record. So the derive checks the bound once, and elsewhere uses an empty
//! group in place of a type that does not meet it.

use std::marker::PhantomData;

use super::{Embed, Group, Images};
use crate::error::BoxError;
use crate::field::Value;

/// Asks whether `E` is a group of the table `T`.
pub struct IsGroup<E, T>(PhantomData<(E, T)>);

impl<E: Embed<T>, T> IsGroup<E, T> {
    pub const ANSWER: bool = true;
}

/// Answers where the bound above does not hold, since an inherent constant wins over a trait's.
pub trait NotGroup {
    const ANSWER: bool = false;
}

impl<E, T> NotGroup for IsGroup<E, T> {}

/// Selects `E` if it is a group, and otherwise is the empty group itself.
pub struct GroupOrStandIn<E, const IS_GROUP: bool>(PhantomData<E>);

/// See [`GroupOrStandIn`].
pub trait Select {
    type Type;
}

impl<E> Select for GroupOrStandIn<E, true> {
    type Type = E;
}

impl<E> Select for GroupOrStandIn<E, false> {
    type Type = Self;
}

#[diagnostic::do_not_recommend]
impl<E, T> Embed<T> for GroupOrStandIn<E, false> {
    type Record = ();
    const GROUP: Group = Group { members: &[], optional: false };

    fn read(_: &mut Images<'_>) -> Result<(), BoxError> {
        Ok(())
    }

    fn value((): &(), _: usize) -> Value<'_> {
        Value::Null
    }
}
