//! A change as text for people.

use std::fmt::Write;

use console::{Color, style};
use jiff::Timestamp;
use protobase::Operation;
use protobase::history::{Fields, RawChange};

use crate::output::{plain, shortened};
use crate::when;

/// Characters of a value that are shown. `--json` has them all.
const LONGEST_VALUE: usize = 200;

/// A heading that says when, what and who, then a line per field that matters.
pub fn change(change: &RawChange, time: Timestamp) -> String {
    let colour = match change.operation {
        Operation::Create | Operation::Undelete => Color::Green,
        Operation::Update => Color::Yellow,
        Operation::Delete => Color::Red,
        _ => Color::Blue,
    };
    // As a command takes it, so that it can be copied.
    let key: Vec<_> = change.key.iter().map(|(_, part)| part).collect();
    let heading = format!(
        "{}  {} {}  {}  {}",
        style(when::show(time)).dim(),
        style(change.operation).fg(colour).bold(),
        style(plain(format_args!("{} {}", change.resource, key.join(" ")))).bold(),
        plain(author(change)),
        style(format_args!("#{}", change.sequence)).dim(),
    );
    heading
        + &match (&change.before, &change.after) {
            (Some(before), Some(after)) => differences(&change.changed, before, after),
            (Some(only), None) | (None, Some(only)) => record(only),
            (None, None) => String::new(),
        }
}

/// Every field, each on a new line.
pub fn record(fields: &Fields) -> String {
    aligned(fields.iter().map(|(name, json)| (name, value(json))).collect())
}

fn author(change: &RawChange) -> String {
    // Any writer can claim an actor, so the role is shown beside it.
    let role = format!("database role {}", change.database_role);
    let mut text = match &change.actor {
        Some(actor) if actor.roles.is_empty() => format!("by {}, {role}", actor.id),
        Some(actor) => format!("by {} ({}), {role}", actor.id, actor.roles.join(", ")),
        None => format!("by {role}"),
    };
    if let Some(tenant) = &change.tenant {
        let _ = write!(text, ", tenant {tenant}");
    }
    text
}

fn differences(changed: &[String], before: &Fields, after: &Fields) -> String {
    let difference = |name: &str| match (before.get(name), after.get(name)) {
        (Some(old), Some(new)) => {
            let (old, new) = where_they_differ(old, new);
            format!("{} → {}", style(old).red(), style(new).green())
        }
        _ => style("changed (its value is not kept)").dim().to_string(),
    };
    aligned(changed.iter().map(|name| (name.as_str(), difference(name))).collect())
}

/// Two long values that start alike would look the same once they are cut.
fn where_they_differ(old: &str, new: &str) -> (String, String) {
    let shared = old.chars().zip(new.chars()).take_while(|(old, new)| old == new).count();
    if shared < LONGEST_VALUE - 20 {
        return (value(old), value(new));
    }
    let rest = |text: &str| {
        let start = text.char_indices().nth(shared - 20).map_or(0, |(at, _)| at);
        format!("…{}", value(&text[start..]))
    };
    (rest(old), rest(new))
}

fn value(json: &str) -> String {
    plain(shortened(json, LONGEST_VALUE))
}

fn aligned(lines: Vec<(&str, String)>) -> String {
    let width = lines.iter().map(|(name, _)| name.chars().count()).max().unwrap_or(0);
    lines.iter().map(|(name, text)| format!("\n    {:width$}  {text}", plain(name))).collect()
}
