//! Changes that take a record from one tenant to another.
//!
//! To a tenant, such a change is a delete or a create. It shows neither actor nor role, since nothing
//! tells whose side they were on.

use serde::{Deserialize, Serialize};

use super::{Entry, Image};
use crate::resource::{Descriptor, Operation};

/// One tenant's half of a [`TenantMove`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Side {
    Out,
    In,
}

/// Where a change took a record from. The entry's own tenant is where it went, unless the key
/// changed too: then the move is stored as a delete and a create, and this is one of them.
pub struct TenantMove {
    pub from: Option<String>,
}

impl TenantMove {
    /// Read from the images, so that it holds for entries of any age.
    pub fn of(entry: &Entry<'_>, resource: &Descriptor) -> Option<Self> {
        let field = resource.field_of(resource.tenant.as_ref()?)?;
        entry.changed.iter().find(|name| **name == field.column || field.was.contains(name))?;
        let from = match &entry.before {
            Some(before) => Image::parse(before.get()).ok()?.tenant(resource),
            None => None,
        };
        let is_half = entry.before.is_none() || entry.after.is_none();
        (is_half || from != entry.tenant).then_some(Self { from })
    }

    /// The tenant that the entry concerns besides its own.
    pub fn former_tenant(entry: &Entry<'_>, resource: &Descriptor) -> Option<String> {
        Self::of(entry, resource)?.from.filter(|from| entry.tenant.as_ref() != Some(from))
    }

    /// What the tenant sees of the entry. A record that arrives soft deleted gives nothing.
    pub fn side<'a>(
        &self,
        entry: &Entry<'a>,
        resource: &Descriptor,
        tenant: &str,
    ) -> Option<Entry<'a>> {
        let (side, operation, before, after) = if self.from.as_deref() == Some(tenant) {
            (Side::Out, Operation::Delete, entry.before.clone(), None)
        } else {
            let after = entry.after.as_ref().filter(|_| entry.tenant.as_deref() == Some(tenant))?;
            if Image::parse(after.get()).is_ok_and(|image| image.is_soft_deleted(resource)) {
                return None;
            }
            (Side::In, Operation::Create, None, Some(after.clone()))
        };
        Some(Entry {
            operation,
            before,
            after,
            changed: Vec::new(),
            actor: None,
            role: "[hidden]".into(),
            tenant: Some(tenant.into()),
            side: Some(side),
            optional: None,
            ..entry.clone()
        })
    }
}
