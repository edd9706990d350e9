//! Fits a resource to its table, refusing what would give wrong events.

use super::old_values::{self, Earlier};
use super::state::{Database, Table};
use crate::capture::{Capture, Column, Form};
use crate::resource::{Descriptor, FieldDescriptor};
use crate::suggest;

/// A refusal, with its remedy.
pub type Refusal = String;

/// What the resource's triggers must capture.
pub fn capture(resource: &Descriptor, database: &Database) -> Result<Capture, Refusal> {
    let name = match &resource.schema {
        Some(schema) => format!("{schema}.{}", resource.table),
        None => resource.table.clone(),
    };
    let table = database.table(resource.schema.as_deref(), &resource.table).ok_or_else(|| {
        format!("its table `{name}` does not exist: add a migration that creates it")
    })?;
    if let Some(refusal) = unfit(table, &resource.key) {
        return Err(refusal);
    }
    let columns = |sensitive: bool| -> Result<Vec<Column>, Refusal> {
        let fields = resource.fields.iter().filter(|field| field.sensitive == sensitive);
        fields.map(|f| Ok(Column { modifiers: Vec::new(), ..column(table, &f.column)? })).collect()
    };
    let capture = Capture {
        resource: resource.name.clone(),
        schema: table.schema.clone(),
        table: table.name.clone(),
        form: if resource.row_triggers || resource.replica || needs_row_triggers(table) {
            Form::Rows
        } else {
            Form::Statements
        },
        replica: resource.replica,
        key: resource.key.iter().map(|name| column(table, name)).collect::<Result<_, _>>()?,
        visible: columns(false)?,
        sensitive: columns(true)?,
        former_key: Vec::new(),
        optional: None,
    };
    let ours = capture.triggers();
    let mut foreign = table.triggers.iter().filter(|trigger| trigger.function.is_none());
    if let Some(taken) = foreign.find(|trigger| ours.iter().any(|our| our.name == trigger.name)) {
        return Err(format!(
            "`{name}` has a trigger of its own named `{}`, a name that capture needs: rename it",
            taken.name
        ));
    }
    Ok(capture)
}

/// Statement triggers miss a write that names a table above or below theirs.
pub fn needs_row_triggers(table: &Table) -> bool {
    table.kind == 'p' || table.is_child
}

/// Why the table's writes cannot be told apart by this key, if so.
pub fn unfit(table: &Table, key: &[String]) -> Option<Refusal> {
    let (name, listed) = (&table.name, key.join(", "));
    if !matches!(table.kind, 'r' | 'p') {
        return Some(format!(
            "`{name}` is a view or a foreign table: declare the events on an ordinary table's model"
        ));
    }
    if table.kind == 'r' && table.has_children {
        return Some(format!(
            "other tables inherit from `{name}`, so its key is not unique: \
             declare the events on each of those, or use partitions"
        ));
    }
    // A missing column has a message of its own.
    let columns: Vec<_> = key.iter().map(|part| table.column(part)).collect::<Option<_>>()?;
    let covering: Vec<_> = table
        .unique_keys
        .iter()
        .filter(|unique| unique.columns.iter().all(|column| key.contains(column)))
        .collect();
    if covering.is_empty() {
        return Some(format!(
            "the key ({listed}) of `{name}` is not unique: add a primary key or a unique \
             constraint, or list the whole primary key in `table!`"
        ));
    }
    if covering.iter().all(|unique| unique.deferrable) {
        return Some(format!(
            "the key ({listed}) of `{name}` is deferrable, so two rows can share it for a while: \
             make the constraint NOT DEFERRABLE"
        ));
    }
    let nullable = columns.iter().find(|found| !found.not_null)?;
    Some(format!(
        "the key column `{}` of `{name}` can be null: make it NOT NULL, or validate the \
         constraint if it is NOT VALID",
        nullable.column.name
    ))
}

fn column(table: &Table, name: &str) -> Result<Column, Refusal> {
    match table.column(name) {
        Some(found) if found.is_virtual => Err(format!(
            "`{name}` is a virtual generated column, which triggers cannot read: \
             make it STORED, or mark the field #[resource(skip)]"
        )),
        Some(found) => Ok(found.column.clone()),
        None => Err(format!(
            "`{}` has no column `{name}`: add it in a migration, or correct `table!` ({})",
            table.name,
            suggest::remedy(name, table.columns.iter().map(|found| found.column.name.as_str()))
        )),
    }
}

/// The descriptor to store: each field with its earlier columns, and a value for older images.
pub fn complete(resource: &Descriptor, database: &Database) -> Result<Descriptor, Refusal> {
    let mut completed = resource.clone();
    let predecessor = database.predecessor(resource);
    let stored = predecessor.map(|stored| &stored.descriptor);
    let table = database.table(resource.schema.as_deref(), &resource.table);
    for field in &mut completed.fields {
        let mut others = field.was.iter().filter_map(|name| resource.field_of(name));
        if let Some(other) = others.find(|other| other.column != field.column) {
            return Err(format!(
                "`{}` was `{1}`, and `{1}` is now the column of `{2}`, so their stored values \
                 cannot be told apart: give the column of `{2}` another name",
                field.name, other.column, other.name
            ));
        }
        let earlier = stored.and_then(|stored| earlier(field, resource, stored));
        if let Some(earlier) = earlier {
            for name in earlier.was.iter().chain([&earlier.column]) {
                // Once another field has the name, values stored under it are no longer this one's.
                if !field.was.contains(name) && resource.field_of(name).is_none() {
                    field.was.push(name.clone());
                }
            }
        }
        if field.sensitive {
            field.default = None;
        } else if let Some(earlier) = earlier.filter(|earlier| !earlier.sensitive) {
            let is_its = |column: &&Column| column.name == earlier.column;
            let column = predecessor.and_then(|it| it.capture.visible.iter().find(is_its));
            let now = table.and_then(|table| table.column(&field.column));
            if let Some((column, now)) = column.zip(now) {
                let in_key = stored.is_some_and(|stored| stored.key.contains(&earlier.column));
                old_values::provide(field, now, &Earlier { field: earlier, column, in_key })?;
            }
        } else if stored.is_some() && field.default.is_none() {
            let constant = table.and_then(|table| table.column(&field.column)?.constant.clone());
            field.default = constant.filter(|value| value != "null");
            if field.default.is_none() && !field.nullable {
                return Err(format!(
                    "changes captured so far lack the field `{}`, and its column has no constant \
                     default to show for them: add #[resource(default = …)] to it, or \
                     #[resource(was = \"…\")] if the column was renamed",
                    field.name
                ));
            }
        }
    }
    Ok(completed)
}

/// The stored field that this one continues.
pub fn earlier<'a>(
    field: &FieldDescriptor,
    resource: &Descriptor,
    stored: &'a Descriptor,
) -> Option<&'a FieldDescriptor> {
    let renamed = |old: &&FieldDescriptor| {
        field.was.contains(&old.column)
            || old.was.contains(&field.column)
            || (old.name == field.name && resource.field_of(&old.column).is_none())
    };
    stored.field_of(&field.column).or_else(|| stored.fields.iter().find(renamed))
}
