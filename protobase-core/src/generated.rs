//! What the code of `Resource`, `Field` and `filter!` refers to.

pub use diesel::{Column, Table};

pub use crate::field::{
    ByConversion, ByOwnField, Class, Codec, Label, Labels, Literal, NoWay, Optional, Plain,
    Reading, Shape, Value, WayBack, decode_converted, json, text_of,
};
pub use crate::filter::{Operator, Path, Pattern, Term, Test, check_changed};
pub use crate::resource::{
    Declaration, Embed, Fallback, FieldFor, Group, GroupOrStandIn, Images, IsGroup, Itself, Key,
    KeyPart, Member, NotGroup, Role, Select, check_distinct_columns, check_not_key,
    check_soft_delete, describe,
};

/// What reading an image value gives.
pub type Read<T> = Result<T, crate::BoxError>;
