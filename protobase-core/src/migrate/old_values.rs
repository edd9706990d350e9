//! Stored changes keep the values of their time. This makes sure that a changed field can read them.

use std::collections::BTreeMap;

use super::resolve::Refusal;
use super::state::TableColumn;
use crate::capture::Column;
use crate::resource::{FieldDescriptor, Kind};

/// A visible field as the last migration left it.
pub struct Earlier<'a> {
    pub field: &'a FieldDescriptor,
    pub column: &'a Column,
    pub in_key: bool,
}

/// Gives the field what it needs for the values that it had, or asks for it.
pub fn provide(
    field: &mut FieldDescriptor,
    now: &TableColumn,
    earlier: &Earlier<'_>,
) -> Result<(), Refusal> {
    let name = field.name.clone();
    let has_new_default = field.default.is_some() && field.default != earlier.field.default;
    carry_labels(&mut field.earlier_labels, &earlier.field.earlier_labels);
    let mut lost = now.column.lost_labels(earlier.column);
    if let Some(label) = lost.find(|it| !field.earlier_labels.contains_key(*it) && !has_new_default)
    {
        return Err(format!(
            "changes captured so far may have the label {label:?} in `{name}`, and its type has \
             lost it: add #[field(was = {label:?})] to the variant that stands for it now"
        ));
    }
    if always_casts(earlier.column, &now.column, field.kind) {
        field.default = field.default.take().or_else(|| earlier.field.default.clone());
    } else if field.default.is_none() && !field.nullable {
        return Err(format!(
            "`{name}` was retyped from {} to {}, and changes captured so far may have values that \
             cannot be cast: add #[resource(default = …)] to show in their place",
            earlier.column.declared, now.column.declared
        ));
    }
    if earlier.field.nullable && !earlier.in_key && !field.nullable && field.default.is_none() {
        field.default = now.constant.clone().filter(|value| value != "null");
        if field.default.is_none() {
            return Err(format!(
                "changes captured so far may have null in `{name}`, which is no longer an `Option`, \
                 and its column has no constant default: add #[resource(default = …)] to show \
                 in its place"
            ));
        }
    }
    Ok(())
}

/// Keeps the renames that the code no longer states, leading them on to today's labels.
fn carry_labels(labels: &mut BTreeMap<String, String>, known: &BTreeMap<String, String>) {
    let own = labels.clone();
    for (earlier, later) in known.iter().filter(|(earlier, _)| !own.contains_key(*earlier)) {
        let today = own.get(later).filter(|today| *today != earlier).unwrap_or(later);
        labels.insert(earlier.clone(), today.clone());
    }
}

/// Whether a field of this kind can read each value of `from` as one of `to`.
fn always_casts(from: &Column, to: &Column, kind: Kind) -> bool {
    let is_text = |column: &Column| {
        column.base.as_deref().is_none_or(|base| matches!(base, "text" | "varchar" | "bpchar"))
    };
    let holds_anything =
        (kind == Kind::Text && is_text(to)) || matches!(to.base.as_deref(), Some("json" | "jsonb"));
    if from.array && !to.array {
        return holds_anything;
    }
    if holds_anything || from.declared == to.declared {
        return true;
    }
    match from.base.as_deref().zip(to.base.as_deref()) {
        None => false,
        Some((from, to)) if from == to => true,
        Some(bases) => matches!(
            bases,
            ("bool", "int2")
                | ("bool" | "int2", "int4")
                | ("bool" | "int2" | "int4", "int8")
                | ("bool" | "int2" | "int4" | "int8", "numeric" | "bool")
                | (
                    "bool" | "int2" | "int4" | "int8" | "numeric" | "float4" | "float8",
                    "float4" | "float8"
                )
                | ("date" | "timestamp" | "timestamptz", "date" | "timestamp" | "timestamptz")
                | ("timestamp" | "timestamptz", "time")
                | ("cidr", "inet")
                | ("text" | "varchar", "bytea")
                | ("enum", "text" | "varchar")
        ),
    }
}
