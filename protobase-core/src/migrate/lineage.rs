//! Stored changes outlive the names they were written under. This follows them through renames.

use super::drift;
use super::resolve::{self, Refusal};
use super::state::{Database, Stored};
use crate::capture::Capture;
use crate::resource::{Descriptor, FieldDescriptor};

fn names(field: &FieldDescriptor) -> impl Iterator<Item = &String> {
    field.was.iter().chain([&field.column])
}

fn sensitive_names(descriptor: &Descriptor) -> impl Iterator<Item = &String> {
    descriptor.fields.iter().filter(|field| field.sensitive).flat_map(names)
}

/// Whether replacing `before` with `now` leaves stored values to scrub.
pub fn hides(now: &Descriptor, before: &Descriptor) -> bool {
    sensitive_names(now).any(|name| !sensitive_names(before).any(|known| known == name))
}

/// Its capture under the name that its table has now, as told by whichever resource has triggers there.
pub fn located(stored: &Stored, database: &Database) -> Capture {
    let relation = stored.capture.relation();
    let same_table = database.all_stored().filter(|other| other.capture.relation() == relation);
    let mut capture = stored.capture.clone();
    let mut candidates = [stored].into_iter().chain(same_table);
    if let Some(table) = candidates.find_map(|it| database.table_of(&it.descriptor.name)) {
        (capture.schema, capture.table) = (table.schema.clone(), table.name.clone());
    }
    capture
}

/// The capture under the name that its table had at the last migration, and gets back on the way down.
pub fn before_renaming(capture: &Capture, database: &Database) -> Capture {
    let mut capture = capture.clone();
    if let Some(earlier) = on_table(&capture.relation(), database).next() {
        capture.schema.clone_from(&earlier.capture.schema);
        capture.table.clone_from(&earlier.capture.table);
    }
    capture
}

/// The table that loses the resource's triggers although its model still names the same one.
pub fn abandoned(
    resource: &Descriptor,
    capture: &Capture,
    database: &Database,
) -> Result<Option<String>, Refusal> {
    let Some((stored, table)) =
        database.stored(&resource.name).zip(database.table_of(&resource.name))
    else {
        return Ok(None);
    };
    let is_at = |it: &Capture| it.schema == table.schema && it.table == table.name;
    let names_another = resource.table != stored.capture.table
        || resource.schema.as_ref().is_some_and(|schema| *schema != stored.capture.schema);
    if is_at(capture) || names_another {
        return Ok(None);
    }
    let (from, to) = (format!("{}.{}", table.schema, table.name), &capture.schema);
    if is_at(&stored.capture) {
        return Err(format!(
            "its triggers are on `{from}`, but this search_path finds `{to}.{0}`, and a resource \
             has one table in a database: migrate under the search_path that finds `{from}`, or \
             move the triggers with #[resource(table = \"{to}.{0}\")]",
            capture.table
        ));
    }
    Ok(Some(from))
}

/// The resource that the table was last captured as.
pub fn continued<'a>(capture: &Capture, database: &'a Database) -> Option<&'a str> {
    let rank = |it: &&Stored| (it.captured, it.descriptor.name == capture.resource);
    let stored = on_table(&capture.relation(), database).max_by_key(rank)?;
    Some(&stored.descriptor.name)
}

/// The resource that takes over this one's triggers under another name.
pub fn successor(
    stored: &Stored,
    resources: &[&Descriptor],
    database: &Database,
) -> Option<(Descriptor, Capture)> {
    let successor = resources.iter().filter(|it| it.needs_triggers()).find(|resource| {
        database.predecessor(resource).is_some_and(|it| std::ptr::eq(it, stored))
    })?;
    resolve::complete(successor, database).ok().zip(resolve::capture(successor, database).ok())
}

/// `newer` as it is retired on the way back: what `former` hid is hidden again.
pub fn hidden_again(newer: &Descriptor, former: Option<&Stored>) -> Descriptor {
    let mut hidden = newer.clone();
    for field in &mut hidden.fields {
        let earlier = former.and_then(|former| resolve::earlier(field, newer, &former.descriptor));
        if earlier.is_some_and(|earlier| earlier.sensitive) {
            (field.sensitive, field.default) = (true, None);
        }
    }
    hidden
}

fn on_table<'a>(
    relation: &str,
    database: &'a Database,
) -> impl Iterator<Item = &'a Stored> + use<'a> {
    let relation = relation.to_owned();
    database.all_stored().filter(move |stored| located(stored, database).relation() == relation)
}

/// The visible columns of a retired resource that a model of its name or its table calls sensitive.
pub fn hidden_by_models(
    stored: &Stored,
    resources: &[&Descriptor],
    database: &Database,
) -> Vec<String> {
    let Capture { schema, table, .. } = located(stored, database);
    let mut hidden = Vec::new();
    for &resource in resources {
        let found = database.table(resource.schema.as_deref(), &resource.table);
        if resource.name != stored.descriptor.name
            && !found.is_some_and(|found| found.schema == schema && found.name == table)
        {
            continue;
        }
        let model = resolve::complete(resource, database).unwrap_or_else(|_| resource.clone());
        let sensitive = model.fields.iter().filter(|field| field.sensitive);
        let earlier = sensitive.filter_map(|it| resolve::earlier(it, &model, &stored.descriptor));
        hidden.extend(earlier.filter(|old| !old.sensitive).map(|old| old.column.clone()));
    }
    hidden
}

/// The columns outside the key that stored changes of the resource's table may be keyed by.
pub fn former_key(capture: &Capture, database: &Database) -> Vec<String> {
    let own = database.stored(&capture.resource);
    let earlier = own.into_iter().chain(on_table(&capture.relation(), database));
    keyed_by(earlier.map(|stored| &stored.capture), capture)
}

fn keyed_by<'a>(captures: impl Iterator<Item = &'a Capture>, now: &Capture) -> Vec<String> {
    let columns = captures
        .flat_map(|it| it.key.iter().map(|column| &column.name).chain(&it.former_key))
        .filter(|name| now.key.iter().all(|column| column.name != **name));
    std::collections::BTreeSet::from_iter(columns.cloned()).into_iter().collect()
}

/// What to store on the way back from `newer`: changes written meanwhile have its names.
pub fn undone(stored: &Stored, newer: &Descriptor, capture: &Capture) -> Stored {
    let mut undone = stored.clone();
    undone.capture.former_key = keyed_by([&stored.capture, capture].into_iter(), &stored.capture);
    for old in &mut undone.descriptor.fields {
        let continuing = newer.fields.iter().filter(|field| {
            resolve::earlier(field, newer, &stored.descriptor)
                .is_some_and(|earlier| earlier.column == old.column)
        });
        for field in continuing.collect::<Vec<_>>() {
            if !old.was.contains(&field.column)
                && stored.descriptor.field_of(&field.column).is_none()
            {
                old.was.push(field.column.clone());
            }
            let had = stored.capture.visible.iter().find(|column| column.name == old.column);
            let had = had.map_or(&[][..], |column| &column.labels);
            for (earlier, later) in &field.earlier_labels {
                let is_new = had.is_empty() && !old.earlier_labels.contains_key(earlier);
                if is_new || (had.contains(earlier) && !had.contains(later)) {
                    old.earlier_labels.insert(later.clone(), earlier.clone());
                }
            }
        }
    }
    undone
}

/// Refuses a sensitive field whose stored values a scrub would not reach, and a visible one whose
/// name has come to mean a sensitive column.
pub fn check_secrecy(
    descriptor: &Descriptor,
    capture: &Capture,
    database: &Database,
) -> Result<(), Refusal> {
    let sensitive = || descriptor.fields.iter().filter(|field| field.sensitive);
    if let Some(field) = sensitive().find(|f| names(f).any(|n| capture.former_key.contains(n))) {
        return Err(format!(
            "`{}` was part of the key, so stored changes are filed under its values and cannot \
             lose them: leave it visible, or mark it #[resource(skip)] to store no more of them",
            field.name
        ));
    }
    let mut misnamed = on_table(&capture.relation(), database).flat_map(|it| &it.misnamed);
    if let Some(name) = misnamed.find(|name| capture.visible.iter().any(|it| it.name == **name)) {
        return Err(format!(
            "{}: give the columns their names back, or mark its field #[resource(sensitive)]",
            drift::misnamed(name)
        ));
    }
    let table = database.table(Some(&capture.schema), &capture.table);
    let own = database.stored(&descriptor.name);
    let predecessors = on_table(&capture.relation(), database).filter(|stored| stored.captured);
    for stored in own.into_iter().chain(predecessors).map(|stored| &stored.descriptor) {
        let earlier = |field: &FieldDescriptor| resolve::earlier(field, descriptor, stored);
        let vanished = stored.visible().find(|old| {
            table.is_some_and(|table| table.column(&old.column).is_none())
                && descriptor.fields.iter().all(|field| earlier(field) != Some(*old))
        });
        if let Some((old, new)) = vanished.zip(sensitive().find(|new| earlier(new).is_none())) {
            return Err(format!(
                "the column `{0}` is gone and the sensitive field `{1}` is new: if that is a rename, \
                 add #[resource(was = \"{0}\")] so that the stored values are removed; if not, \
                 migrate once without `{1}`, then add it",
                old.column, new.name
            ));
        }
    }
    Ok(())
}
