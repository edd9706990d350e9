//! The triggers that call a resource's function.

use super::{Capture, Form, names};
use crate::store::{Schemas, quote};

// The bits of `pg_trigger.tgtype`.
const ROW: i16 = 1;
const BEFORE: i16 = 2;
const INSERT: i16 = 4;
const DELETE: i16 = 8;
const UPDATE: i16 = 16;
pub const TRUNCATE: i16 = 32;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Trigger {
    pub name: String,
    /// As `pg_trigger.tgtype`.
    pub kind: i16,
    pub old_table: Option<&'static str>,
    pub new_table: Option<&'static str>,
    event: &'static str,
}

impl Capture {
    pub fn triggers(&self) -> Vec<Trigger> {
        let trigger = |suffix, event, kind| {
            let sees = |ops| self.form == Form::Statements && kind & ops != 0;
            Trigger {
                name: names::trigger(&self.table, suffix),
                kind,
                old_table: sees(UPDATE | DELETE).then_some("old_rows"),
                new_table: sees(UPDATE | INSERT).then_some("new_rows"),
                event,
            }
        };
        // No `when` and no `update of`: a column named there could not change its type any more.
        let mut triggers = match self.form {
            Form::Rows => vec![
                trigger("_changes", "after insert or delete", ROW | INSERT | DELETE),
                trigger("_changes_update", "after update", ROW | UPDATE),
            ],
            Form::Statements => vec![
                trigger("_changes_insert", "after insert", INSERT),
                trigger("_changes_update", "after update", UPDATE),
                trigger("_changes_delete", "after delete", DELETE),
            ],
        };
        triggers.push(trigger("_changes_truncate", "before truncate", BEFORE | TRUNCATE));
        triggers
    }
}

impl Trigger {
    pub fn is_for_rows(&self) -> bool {
        self.kind & ROW != 0
    }

    /// Creates it on `relation`, a quoted name, or replaces the one that is there.
    pub fn create(&self, capture: &Capture, relation: &str, schemas: &Schemas) -> String {
        let name = quote::identifier(&self.name);
        let tables = [("old", self.old_table), ("new", self.new_table)];
        let mut referencing: String = tables
            .iter()
            .filter_map(|(side, table)| Some(format!("{side} table as {} ", (*table)?)))
            .collect();
        if !referencing.is_empty() {
            referencing.insert_str(0, "referencing ");
        }
        let mut sql = format!(
            "create or replace trigger {name} {} on {relation}\n    \
             {referencing}for each {} execute function {}();\n",
            self.event,
            if self.is_for_rows() { "row" } else { "statement" },
            names::qualified(schemas, &names::capture_function(&capture.resource)),
        );
        if capture.replica {
            sql += &format!("alter table {relation} enable always trigger {name};\n");
        }
        sql
    }
}
