//! What the code of `Resource`, `Field` and `filter!` refers to.

pub use diesel::{Column, Table};

pub use crate::field::{
    Class, Codec, Converted, Label, Labels, Literal, Optional, Plain, Reading, Shape,
    ThroughOwnField, Value, decode_converted, json, text_of,
};
pub use crate::filter::{Operator, Path, Pattern, Term, Test, check_changed};
pub use crate::resource::{
    Declaration, Embed, Fallback, FieldFor, Group, Images, Itself, Key, KeyPart, Member, Role,
    check_not_key, check_soft_delete, describe,
};

/// What reading an image value gives.
pub type Read<T> = Result<T, crate::BoxError>;
