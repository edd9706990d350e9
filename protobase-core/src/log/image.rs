use std::borrow::Cow;
use std::fmt;

use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use crate::resource::{Descriptor, FieldDescriptor};

/// A captured row: each column's value as JSON text, so that no digit is lost.
#[derive(Debug, Default)]
pub struct Image<'a>(Vec<(Cow<'a, str>, &'a str)>);

impl<'a> Image<'a> {
    pub fn parse(json: &'a str) -> serde_json::Result<Self> {
        serde_json::from_str(json)
    }

    pub fn columns(&self) -> impl Iterator<Item = (&str, &'a str)> {
        self.0.iter().map(|(column, value)| (&**column, *value))
    }

    /// Looks at `place` first, which keeps a walk over a wide row linear.
    pub fn get(&self, column: &str, place: usize) -> Option<&'a str> {
        let (earlier, later) = self.0.split_at(place.min(self.0.len()));
        later.iter().chain(earlier).find(|(name, _)| name == column).map(|(_, value)| *value)
    }

    /// The value under the column's name, or else under one of its other names.
    pub fn get_any(&self, column: &str, other_names: &[String], place: usize) -> Option<&'a str> {
        self.get(column, place)
            .or_else(|| other_names.iter().find_map(|name| self.get(name, place)))
    }

    /// The field's value, or its default if the image is older than the field.
    pub fn value_of(&self, field: &'a FieldDescriptor) -> Option<&'a str> {
        self.get_any(&field.column, &field.was, 0).or(field.default.as_deref())
    }

    pub fn is_soft_deleted(&self, resource: &Descriptor) -> bool {
        let field = resource.soft_delete.as_ref().and_then(|column| resource.field_of(column));
        !matches!(field.and_then(|field| self.value_of(field)), None | Some("null" | "false"))
    }

    /// The tenant field, as text.
    pub fn tenant(&self, resource: &Descriptor) -> Option<String> {
        let value = self.value_of(resource.field_of(resource.tenant.as_ref()?)?)?;
        serde_json::from_str(value).unwrap_or_else(|_| Some(value.into()))
    }
}

impl<'de> Deserialize<'de> for Image<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(serde::Deserialize)]
        struct Column<'a>(#[serde(borrow)] Cow<'a, str>);

        struct Columns;
        impl<'de> Visitor<'de> for Columns {
            type Value = Image<'de>;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("an object of columns")
            }

            fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Image<'de>, A::Error> {
                let mut columns = Vec::with_capacity(16);
                while let Some((Column(name), value)) = map.next_entry::<_, &RawValue>()? {
                    columns.push((name, value.get()));
                }
                Ok(Image(columns))
            }
        }
        deserializer.deserialize_map(Columns)
    }
}
