//! Reading images of any age as the fields of one build.

mod cast;

use std::borrow::Cow;

use jiff::Timestamp;
use serde_json::value::RawValue;

use crate::log::{Entry, Image};
use crate::resource::{Change, DecodeError, Descriptor, FieldDescriptor, Resource, Source};

/// A resource's fields, with what the database knows of their defaults, other names and secrecy.
#[derive(Debug)]
pub struct Layout {
    /// The resource's name in this build.
    pub(super) resource: String,
    pub(super) key: Vec<FieldDescriptor>,
    /// The key that changes are filed under, when a migration has made it another than this build's.
    pub(super) other_key: Option<Vec<FieldDescriptor>>,
    /// The fields of this build's record. One that is sensitive here was hidden by a later build.
    pub(super) visible: Vec<FieldDescriptor>,
    /// For each of those, whether the database's own field can be null.
    stored_nullable: Vec<bool>,
    /// Every field that this build or the database knows.
    pub(super) known: Vec<FieldDescriptor>,
}

impl Layout {
    /// `own` is this build's view and `stored` the database's. Without models, pass the stored one as both.
    pub fn new(own: &Descriptor, stored: Option<&Descriptor>) -> Self {
        let stored_key = stored.map(|stored| Vec::from_iter(key_of(stored).cloned()));
        let stored = stored.map_or(&[][..], |stored| &stored.fields);
        let counterpart = |field: &FieldDescriptor| {
            let same = stored.iter().find(|it| it.column == field.column);
            same.or_else(|| stored.iter().find(|it| it.goes_by(&field.column)))
        };
        let merge = |field: &FieldDescriptor| {
            let mut field = field.clone();
            if let Some(stored) = counterpart(&field) {
                field.sensitive |= stored.sensitive;
                field.default = field.default.or(stored.default.clone());
                field.was.extend([&stored.column].into_iter().chain(&stored.was).cloned());
                field.earlier_labels.extend(stored.earlier_labels.clone());
                field.altered_at = stored.altered_at;
            }
            field
        };
        let key = Vec::from_iter(key_of(own).map(merge));
        let is_own = |other: &Vec<FieldDescriptor>| {
            key.len() == other.len() && key.iter().zip(other).all(|(a, b)| a.goes_by(&b.column))
        };
        let stored_nullable = |field| counterpart(field).is_none_or(|stored| stored.nullable);
        Self {
            resource: own.name.clone(),
            other_key: stored_key.filter(|stored| !is_own(stored)),
            key,
            visible: own.visible().map(merge).collect(),
            stored_nullable: own.visible().map(stored_nullable).collect(),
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
        // A create or a delete stores its tenant column here when it is half of a move.
        let is_update = entry.before.is_some() && entry.after.is_some();
        entry.changed.iter().filter(|_| is_update).map(name).collect()
    }

    pub fn change<R: Resource>(&self, entry: &Entry<'_>) -> Result<Change<R>, DecodeError> {
        let record = |image: Option<&RawValue>| {
            image.map(|image| self.record::<R>(image.get(), entry)).transpose()
        };
        Ok(Change {
            operation: entry.operation,
            before: record(entry.before.as_deref())?,
            after: record(entry.after.as_deref())?,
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

    fn record<R: Resource>(
        &self,
        image: &str,
        entry: &Entry<'_>,
    ) -> Result<R::Record, DecodeError> {
        let image = Image::parse(image).unwrap_or_default();
        let mut values = Vec::with_capacity(self.visible.len());
        for (field, value) in self.visible.iter().zip(self.values(&image)) {
            if let Some(reason) = value.and_then(crate::log::omitted::reason) {
                return Err(DecodeError { field: field.name.clone(), reason });
            }
            values.push(value.or(field.nullable.then_some("null")).ok_or_else(|| DecodeError {
                field: field.name.clone(),
                reason: "the change was captured without it, and it has no default".into(),
            })?);
        }
        R::decode(&values).or_else(|error| self.with_substitutes::<R>(&values, entry, error))
    }

    /// Replaces each value that does not decode with the first of its substitutes that does.
    fn with_substitutes<R: Resource>(
        &self,
        values: &[&str],
        entry: &Entry<'_>,
        mut error: DecodeError,
    ) -> Result<R::Record, DecodeError> {
        let mut values = Vec::from_iter(values.iter().copied().map(Cow::Borrowed));
        'fields: for (place, field) in self.visible.iter().enumerate() {
            if field.name != error.field {
                continue;
            }
            for substitute in self.substitutes(place, &values[place], entry) {
                values[place] = Cow::Owned(substitute);
                match R::decode(&Vec::from_iter(values.iter().map(|value| &**value))) {
                    Err(next) if next.field == field.name => {}
                    Err(next) => {
                        error = next;
                        continue 'fields;
                    }
                    record => return record,
                }
            }
            if is_older(entry, field) {
                error.reason += "; the value is from before the field's last migration, so give \
                    the field a #[resource(default = …)] to show in its place";
            }
            break;
        }
        Err(error)
    }

    /// What can stand for a value that its field cannot read, the most faithful first. A value that
    /// is newer than the field's last migration is not replaced: it waits for a build that knows it.
    fn substitutes(&self, place: usize, value: &str, entry: &Entry<'_>) -> Vec<String> {
        let field = &self.visible[place];
        let mut substitutes = cast::relabelled(&field.earlier_labels, value);
        if is_older(entry, field) || (value == "null" && !self.stored_nullable[place]) {
            substitutes.extend(cast::cast(field, value).filter(|_| value != "null"));
            substitutes.extend(self.filed_under(field, entry));
            substitutes.extend(field.default.clone());
            substitutes.extend(field.default.as_ref().and_then(|it| cast::cast(field, it)));
            substitutes.extend(field.nullable.then(|| "null".into()));
        }
        substitutes
    }

    /// The value of a key field that the entry is filed under.
    fn filed_under(&self, field: &FieldDescriptor, entry: &Entry<'_>) -> Option<String> {
        let key = self.other_key.as_ref().unwrap_or(&self.key);
        let place = key.iter().position(|part| field.goes_by(&part.column))?;
        let parts: Vec<&RawValue> = serde_json::from_str(entry.key.get()).ok()?;
        parts.get(place).map(|part| part.get().to_owned()).filter(|part| !part.starts_with('{'))
    }
}

/// Whether the entry is from before a migration last changed what the field can hold. It goes by the
/// transaction's start, since one that migrates between its writes has an older `before`.
fn is_older(entry: &Entry<'_>, field: &FieldDescriptor) -> bool {
    field.altered_at.is_some_and(|altered| entry.started <= altered)
}

fn key_of(resource: &Descriptor) -> impl Iterator<Item = &FieldDescriptor> {
    resource.key.iter().filter_map(|column| resource.field_of(column))
}
