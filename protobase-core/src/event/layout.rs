//! Reading images of any age as the fields of one build.

use jiff::Timestamp;

use crate::log::{Entry, Image};
use crate::resource::{Change, DecodeError, Descriptor, FieldDescriptor, Resource, Source};

/// A resource's fields, with what the database knows of their defaults, other names and secrecy.
#[derive(Debug)]
pub struct Layout {
    /// The resource's name in this build.
    pub(super) resource: String,
    pub(super) key: Vec<FieldDescriptor>,
    /// The fields of this build's record. One that is sensitive here was hidden by a later build.
    pub(super) visible: Vec<FieldDescriptor>,
    /// Every field that this build or the database knows.
    known: Vec<FieldDescriptor>,
}

impl Layout {
    /// `own` is this build's view and `stored` the database's. Without models, pass the stored one as both.
    pub fn new(own: &Descriptor, stored: Option<&Descriptor>) -> Self {
        let stored = stored.map_or(&[][..], |stored| &stored.fields);
        let merge = |field: &FieldDescriptor| {
            let mut field = field.clone();
            let same = stored.iter().find(|it| it.column == field.column);
            if let Some(stored) = same.or(stored.iter().find(|it| it.was.contains(&field.column))) {
                field.sensitive |= stored.sensitive;
                field.default = field.default.or(stored.default.clone());
                field.was.extend([&stored.column].into_iter().chain(&stored.was).cloned());
            }
            field
        };
        Self {
            resource: own.name.clone(),
            key: own.key.iter().filter_map(|column| own.field_of(column)).cloned().collect(),
            visible: own.visible().map(merge).collect(),
            known: own.fields.iter().map(merge).chain(stored.iter().cloned()).collect(),
        }
    }

    /// The image value of each visible field, where it has one or a default.
    pub(super) fn values<'a>(
        &'a self,
        image: &'a Image<'a>,
    ) -> impl Iterator<Item = Option<&'a str>> {
        self.visible.iter().enumerate().map(|(place, field)| {
            let value =
                image.get_any(&field.column, &field.was, place).or(field.default.as_deref());
            value.filter(|_| !field.sensitive)
        })
    }

    /// The names of the entry's changed fields.
    pub fn changed(&self, entry: &Entry<'_>) -> Vec<String> {
        let name = |column: &String| {
            let field = self.known.iter().find(|field| field.column == *column);
            let field =
                field.or_else(|| self.known.iter().find(|field| field.was.contains(column)));
            field.map_or(column, |field| &field.name).clone()
        };
        entry.changed.iter().map(name).collect()
    }

    pub fn change<R: Resource>(&self, entry: &Entry<'_>) -> Result<Change<R>, DecodeError> {
        Ok(Change {
            operation: entry.operation,
            before: entry.before.as_ref().map(|image| self.record::<R>(image.get())).transpose()?,
            after: entry.after.as_ref().map(|image| self.record::<R>(image.get())).transpose()?,
            changed: self.changed(entry),
            actor: entry.actor.clone(),
            source: Source::of(entry.actor.as_ref()),
            database_role: entry.role.to_string(),
            tenant: entry.tenant.clone(),
            transaction: entry.transaction.cast_unsigned(),
            sequence: entry.sequence.cast_unsigned(),
            timestamp: Timestamp::from_microsecond(entry.started).unwrap_or_default(),
        })
    }

    pub fn record<R: Resource>(&self, image: &str) -> Result<R::Record, DecodeError> {
        let image = Image::parse(image).unwrap_or_default();
        let mut values = Vec::with_capacity(self.visible.len());
        for (field, value) in self.visible.iter().zip(self.values(&image)) {
            values.push(value.or(field.nullable.then_some("null")).ok_or_else(|| DecodeError {
                field: field.name.clone(),
                reason: "the change was captured without it, and it has no default".into(),
            })?);
        }
        R::decode(&values)
    }
}
