//! What a record's before and after amount to.

use super::fold::Folded;
use crate::log::Image;
use crate::resource::{Descriptor, FieldDescriptor, Operation};

#[derive(Debug, PartialEq, Eq)]
pub struct Description {
    pub operation: Operation,
    pub changed: Vec<String>,
    pub tenant: Option<String>,
}

/// `None` when the transaction left the record as it was.
pub fn describe(folded: &Folded<'_>, resource: &Descriptor) -> Option<Description> {
    // An image that does not parse goes on, and becomes a dead letter where it is delivered.
    let parse = |json| Image::parse(json).unwrap_or_default();
    let whole = |operation, json| {
        let tenant = resource.tenant.as_ref().and_then(|_| parse(json).tenant(resource));
        // When the key changes with the tenant, nothing else shows that this is half of a move.
        let moved = resource.tenant.iter().filter(|column| folded.moved.contains(column));
        Some(Description { operation, changed: moved.cloned().collect(), tenant })
    };
    let (before, after) = match (folded.before, folded.after) {
        (None, None) => return None,
        (None, Some(after)) => return whole(Operation::Create, after),
        (Some(before), None) => return whole(Operation::Delete, before),
        (Some(before), Some(after)) => (parse(before), parse(after)),
    };
    let changed = changed_columns(folded, &before, &after, resource);
    let operation = match (before.is_soft_deleted(resource), after.is_soft_deleted(resource)) {
        (false, true) => Operation::Delete,
        (true, false) => Operation::Undelete,
        _ => Operation::Update,
    };
    (!changed.is_empty()).then(|| Description {
        operation,
        changed,
        tenant: after.tenant(resource),
    })
}

fn changed_columns(
    folded: &Folded<'_>,
    before: &Image<'_>,
    after: &Image<'_>,
    resource: &Descriptor,
) -> Vec<String> {
    let mut changed = Vec::new();
    for (place, (column, value)) in after.columns().enumerate() {
        // The shapes differ when a migration ran in the middle of the transaction.
        let earlier = || field_named(resource, column).and_then(|field| before.value_of(field));
        if before.get(column, place).or_else(earlier).unwrap_or("null") != value {
            changed.push(column.to_string());
        }
    }
    let scrubbed = folded.reported.iter().filter(|column| {
        after.get(column, 0).is_none()
            && field_named(resource, column).is_some_and(|field| field.sensitive)
    });
    for column in folded.sealed.iter().chain(scrubbed) {
        if !changed.contains(column) {
            changed.push(column.clone());
        }
    }
    if changed.len() > 1 && !folded.sealed.is_empty() {
        changed
            .sort_by_key(|column| resource.fields.iter().position(|field| field.column == *column));
    }
    changed
}

fn field_named<'a>(resource: &'a Descriptor, column: &str) -> Option<&'a FieldDescriptor> {
    let renamed = || resource.fields.iter().find(|field| field.was.iter().any(|was| was == column));
    resource.field_of(column).or_else(renamed)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn describe(before: Option<&str>, after: Option<&str>) -> Option<Description> {
        let field = |column: &str| FieldDescriptor { column: column.into(), ..Default::default() };
        let added = FieldDescriptor { default: Some("0".into()), ..field("added") };
        let resource = Descriptor {
            fields: vec![field("gone"), field("shop"), added],
            soft_delete: Some("gone".into()),
            tenant: Some("shop".into()),
            ..Default::default()
        };
        super::describe(
            &Folded { before, after, sealed: Vec::new(), reported: &[], moved: &[] },
            &resource,
        )
    }

    #[test]
    fn soft_deletes_of_both_types() {
        let operation = |before, after| describe(Some(before), Some(after)).map(|it| it.operation);
        assert_eq!(operation(r#"{"gone":null}"#, r#"{"gone":"2027"}"#), Some(Operation::Delete));
        assert_eq!(operation(r#"{"gone":"2026"}"#, r#"{"gone":"2027"}"#), Some(Operation::Update));
        assert_eq!(operation(r#"{"gone":true}"#, r#"{"gone":false}"#), Some(Operation::Undelete));
    }

    #[test]
    fn a_deleted_row_gives_its_tenant() {
        let tenant = |before| describe(Some(before), None).unwrap().tenant;
        assert_eq!(tenant(r#"{"shop":7}"#).as_deref(), Some("7"));
        assert_eq!(tenant(r#"{"shop":"a\"b"}"#).as_deref(), Some("a\"b"));
        assert_eq!(tenant(r#"{"shop":null}"#), None);
    }

    #[test]
    fn a_field_added_with_its_default_did_not_change() {
        assert_eq!(describe(Some(r#"{"shop":1}"#), Some(r#"{"shop":1,"added":0}"#)), None);
        let changed =
            describe(Some(r#"{"shop":1}"#), Some(r#"{"shop":1,"added":2}"#)).unwrap().changed;
        assert_eq!(changed, ["added"]);
    }
}
