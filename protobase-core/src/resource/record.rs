//! Between a record and its image values.

use super::member::{Group, Member, Role, width};
use crate::error::BoxError;
use crate::field::Value;

/// The image values of a record, taken one at a time.
pub struct Images<'a> {
    values: &'a [&'a str],
    taken: usize,
}

impl<'a> Images<'a> {
    pub(super) fn new(values: &'a [&'a str]) -> Self {
        Self { values, taken: 0 }
    }

    #[inline]
    pub fn take(&mut self) -> &'a str {
        self.taken += 1;
        self.values.get(self.taken - 1).unwrap_or(&"null")
    }

    /// The position of the value that was taken last.
    pub(super) fn position(&self) -> usize {
        self.taken.saturating_sub(1)
    }
}

/// The value of every visible column.
pub(super) fn values<'a>(members: &[Member], value: impl Fn(usize) -> Value<'a>) -> Vec<Value<'a>> {
    let mut values = Vec::with_capacity(members.len());
    for at in (0..members.len()).filter(|&at| members[at].width() > 0) {
        match value(at) {
            Value::Columns(inner) => values.extend(inner),
            value => values.push(value),
        }
    }
    values
}

/// A struct of columns of the table `T`, for `#[diesel(embed)]`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a group of this table's columns",
    label = "embedded here",
    note = "add `#[derive(protobase::Field)]` to the embedded struct",
    note = "if it belongs to another table, leave it out of events with `#[resource(skip)]`"
)]
pub trait Embed<T> {
    type Record;
    const GROUP: Group;

    fn read(images: &mut Images<'_>) -> Result<Self::Record, BoxError>;

    /// The value of the member at this position.
    fn value(record: &Self::Record, member: usize) -> Value<'_>;

    fn columns(record: &Self::Record) -> Value<'_> {
        Value::Columns(values(Self::GROUP.members, |at| Self::value(record, at)))
    }
}

/// As in Diesel, it is `None` when a field that is no `Option` meets a null.
#[diagnostic::do_not_recommend]
impl<T, E: Embed<T>> Embed<T> for Option<E> {
    type Record = Option<E::Record>;
    const GROUP: Group = Group { optional: true, ..E::GROUP };

    fn read(images: &mut Images<'_>) -> Result<Self::Record, BoxError> {
        let start = images.taken;
        let absent = lacks_required(E::GROUP.members, images);
        if absent {
            return Ok(None);
        }
        images.taken = start;
        E::read(images).map(Some)
    }

    fn value(record: &Self::Record, member: usize) -> Value<'_> {
        record.as_ref().map_or(Value::Null, |record| E::value(record, member))
    }

    fn columns(record: &Self::Record) -> Value<'_> {
        let nulls = || Value::Columns(vec![Value::Null; width(E::GROUP.members)]);
        record.as_ref().map_or_else(nulls, E::columns)
    }
}

/// Takes all the members' values.
fn lacks_required(members: &[Member], images: &mut Images<'_>) -> bool {
    members.iter().fold(false, |lacking, member| {
        lacking
            | match member.role {
                Role::Visible(_, shape) => images.take() == "null" && !shape.nullable,
                Role::Embedded(group) => lacks_required(group.members, images) && !group.optional,
                _ => false,
            }
    })
}
