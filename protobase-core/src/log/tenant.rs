//! Changes that take a record from one tenant to another.

use super::{Entry, Image};
use crate::resource::Descriptor;

/// Where a change took a record from. The entry's own tenant is where it went.
pub struct TenantMove {
    pub from: Option<String>,
}

impl TenantMove {
    /// Read from the images, so that it holds for entries of any age.
    pub fn of(entry: &Entry<'_>, resource: &Descriptor) -> Option<Self> {
        let field = resource.field_of(resource.tenant.as_ref()?)?;
        entry.changed.iter().find(|name| **name == field.column || field.was.contains(name))?;
        let from = Image::parse(entry.before.as_ref()?.get()).ok()?.tenant(resource);
        (from != entry.tenant).then_some(Self { from })
    }
}
