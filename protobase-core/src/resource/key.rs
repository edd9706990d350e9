//! A model's key, found in the types: the derive cannot read `table!`, which alone knows it.
//!
//! The derive maps each column to its field, and `Table::PrimaryKey` picks from that map.

use std::marker::PhantomData;

use super::member::{Member, Role};
use crate::field::{Codec, Refusal};

/// The model's field for a column, or its fields for a tuple of columns.
#[diagnostic::on_unimplemented(
    message = "`{Self}` has no field for the key column `{Column}`",
    label = "a resource needs every column of its table's key",
    note = "add the field to this struct; it cannot be skipped, computed or embedded"
)]
pub trait FieldFor<Column> {
    type Field;
}

/// The member at position `AT`, of type `T` and read by `C`.
pub struct KeyPart<T, C, const AT: usize>(PhantomData<(T, C)>);

/// A [`KeyPart`], or a tuple of them.
pub trait Key {
    type Type;
    const MEMBERS: &'static [usize];

    fn encode(key: &Self::Type) -> Vec<String>;
}

impl<T, C: Codec<T>, const AT: usize> Key for KeyPart<T, C, AT> {
    type Type = T;
    const MEMBERS: &'static [usize] = &[AT];

    fn encode(key: &T) -> Vec<String> {
        vec![C::value(key).to_image()]
    }
}

macro_rules! composite_keys {
    ($(($($part:ident $at:tt),+))+) => {$(
        impl<R: $(FieldFor<$part> +)+, $($part),+> FieldFor<($($part,)+)> for R {
            type Field = ($(<R as FieldFor<$part>>::Field,)+);
        }

        impl<$($part: Key),+> Key for ($($part,)+) {
            type Type = ($($part::Type,)+);
            const MEMBERS: &'static [usize] = &[$($part::MEMBERS[0]),+];

            fn encode(key: &Self::Type) -> Vec<String> {
                [$($part::encode(&key.$at)),+].concat()
            }
        }
    )+};
}

composite_keys! {
    (A 0, B 1)
    (A 0, B 1, C 2)
    (A 0, B 1, C 2, D 3)
    (A 0, B 1, C 2, D 3, E 4)
    (A 0, B 1, C 2, D 3, E 4, F 5)
    (A 0, B 1, C 2, D 3, E 4, F 5, G 6)
    (A 0, B 1, C 2, D 3, E 4, F 5, G 6, H 7)
}

/// Lets an impl name a private type in a bound, where an associated type may not.
pub trait Itself {
    type Type;
}

impl<T> Itself for T {
    type Type = T;
}

/// Refuses a sensitive field that is part of the key.
#[track_caller]
pub const fn check_not_key(members: &[Member], mut key: &[usize], at: usize) {
    while let [part, rest @ ..] = key {
        if *part == at && matches!(members[at].role, Role::Sensitive(_)) {
            Refusal::new(&["`", members[at].name, "` is part of the table's key, so it cannot be sensitive: every event carries its record's key"])
                .raise("");
        }
        key = rest;
    }
}
