//! A resource's trigger function, in either form.

use serde_json::json;

use super::image::{self, differs, digests, filed_key, guard, image};
use super::{Capture, Column, Form, fill, fingerprint, names};
use crate::store::{Schemas, quote};

pub const TEMPLATE: &str = include_str!("function.sql");

pub const UPDATE_MANY: &str = include_str!("update_many.sql");

pub const DATABASE_ROLE: &str = "coalesce(nullif(current_setting('role'), 'none'), session_user)";

/// An UPDATE of more rows than this is planned for itself.
const MANY: u32 = 1000;

/// Pairs the rows of an UPDATE by position, as any pairing folds to the same changes. A join on
/// the key would multiply a row that two cascades hit. FULL rules out a nested loop, which a plan
/// cached from a small statement would choose.
const MANY_PAIRS: &str = "(select row_number() over () as {position}, {columns} from old_rows r) o\n\
     full join (select row_number() over () as {position}, {columns} from new_rows r) n \
     using ({position})";

pub fn render(capture: &Capture, schemas: &Schemas) -> String {
    let writer = Writer::new(capture, schemas);
    let (old, new) = (writer.old, writer.new);
    let one_pair = writer.tables(&[old, new]);
    let key_and_secrets = capture.key.iter().chain(&capture.sensitive);
    let block = |sql: String| indent(&sql, 8);
    let body = fill(
        &schemas.render(TEMPLATE),
        &[
            ("capture_setting", &quote::literal(&format!("{}.capture", schemas.changes()))),
            ("chain_setting", &quote::literal(&names::chain_setting(schemas, &capture.resource))),
            ("actor_setting", &quote::literal(&format!("{}.actor", schemas.changes()))),
            ("shape", &quote::literal(&writer.shape)),
            ("role", DATABASE_ROLE),
            ("count_new", &indent(&writer.count(new), 12)),
            ("count_old", &indent(&writer.count(old), 12)),
            ("update_first", &block(writer.update(&one_pair, Secrets::Unchanged))),
            ("any_unusual", &block(exists(&one_pair, &writer.any_differs(key_and_secrets)))),
            ("update_one", &block(writer.update(&one_pair, Secrets::Digested))),
            ("moved_one", &block(writer.moved(&one_pair))),
            (
                "insert",
                &block(writer.whole_rows("INSERT", "new", new, &writer.tables(&[new]), false)),
            ),
            (
                "delete",
                &block(writer.whole_rows("DELETE", "old", old, &writer.tables(&[old]), false)),
            ),
            ("update_many", &writer.update_many()),
            ("listing", &quote::literal(&writer.listing())),
        ],
    );
    // A plan cached from a large statement would be compiled again for every later one.
    let jit = if capture.form == Form::Statements { " set jit = off" } else { "" };
    format!(
        "create or replace function {}() returns trigger\n\
         language plpgsql security definer set search_path = pg_catalog, pg_temp{jit}{}\nas {};\n",
        names::qualified(schemas, &names::capture_function(&capture.resource)),
        image::settings(capture),
        quote::body(&body),
    )
}

/// Indents the lines after the first, sparing line breaks within quotes.
pub fn indent(sql: &str, spaces: usize) -> String {
    let mut indented = String::with_capacity(sql.len());
    let mut open_quote = None;
    for c in sql.chars() {
        indented.push(c);
        match (c, open_quote) {
            ('\n', None) => indented.extend(std::iter::repeat_n(' ', spaces)),
            ('\'' | '"', None) => open_quote = Some(c),
            (_, Some(quote)) if c == quote => open_quote = None,
            _ => {}
        }
    }
    indented
}

fn from<const N: usize>(tables: &[String], images: [String; N]) -> String {
    let items = [tables, &images].concat();
    if items.is_empty() { String::new() } else { format!("\nfrom {}", items.join(",\n    ")) }
}

fn exists(pairs: &[String], condition: &str) -> String {
    format!("exists (select{})", indent(&format!("{}\nwhere {condition}", from(pairs, [])), 4))
}

/// What a statement for updates does about the sensitive columns.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Secrets {
    /// It leaves out the rows that change one. PostgreSQL sets up every expression anew for each
    /// write, so having none for digests is what makes it cheap.
    Unchanged,
    Digested,
}

struct Writer<'a> {
    capture: &'a Capture,
    schemas: &'a Schemas,
    /// What the statements call a row before and after the write.
    old: &'static str,
    new: &'static str,
    /// Differs between two versions of the function whose images differ.
    shape: String,
}

impl<'a> Writer<'a> {
    fn new(capture: &'a Capture, schemas: &'a Schemas) -> Self {
        let (old, new) = if capture.form == Form::Rows { ("old", "new") } else { ("o", "n") };
        let shape =
            fingerprint(&json!([capture.key, capture.visible, capture.sensitive]).to_string());
        Self { capture, schemas, old, new, shape }
    }

    /// Where these rows come from. OLD and NEW need no table.
    fn tables(&self, rows: &[&str]) -> Vec<String> {
        let table = |row: &&str| if *row == self.old { "old_rows o" } else { "new_rows n" };
        let rows = rows.iter().filter(|_| self.capture.form == Form::Statements);
        rows.map(table).map(String::from).collect()
    }

    /// Sets `total`, up to one more than [`MANY`], or fails if the table no longer fits the generated statements.
    fn count(&self, row: &str) -> String {
        let guard = guard(self.capture, row, self.schemas);
        if self.capture.form == Form::Statements {
            // An aggregate would take longer to set up than this takes to run.
            return format!(
                "perform{}\nwhere {guard}\nlimit {};\nget diagnostics total = row_count;",
                from(&self.tables(&[row]), []),
                MANY + 1
            );
        }
        // A cached plan notices that a field of OLD or NEW was retyped only when it reads the field.
        let reads: Vec<_> =
            self.capture.columns().map(|c| format!("{} is null", c.of(row))).collect();
        format!("total := least(1, cardinality(array[{},\n{guard}]));", reads.join(", "))
    }

    /// `insert … select`, with what all rows of a call have in common.
    fn append(&self, op: &str, columns: &str, rest: &str) -> String {
        format!(
            "{} (stretch, quiet, actor, database_role, resource, op,\n    {columns})\n\
             select stretch, mode is not distinct from 'quiet', actor, role, {}, '{op}',\n    {rest};",
            self.schemas.render("insert into {changes}.outbox"),
            quote::literal(&self.capture.resource),
        )
    }

    fn whole_rows(
        &self,
        op: &str,
        side: &str,
        row: &str,
        tables: &[String],
        is_move: bool,
    ) -> String {
        let key = filed_key(&self.capture.key, row, self.schemas);
        let (image, source) = image(self.capture, row);
        let image = format!("row_to_json({image})::text");
        let mut values = [&*key, &image, &digests(self.capture, row, &key)].join(",\n");
        let (mut columns, mut filter) = (format!("key, {side}, {side}_digests"), String::new());
        if is_move {
            values += &format!(",\n{}", self.changed_among(&self.capture.visible));
            columns += ", changed";
            filter = format!("\nwhere {}", self.any_differs(&self.capture.key));
        }
        let rest = format!("{}{}{filter}", indent(&values, 4), from(tables, [source]));
        self.append(op, &columns, &rest)
    }

    /// An array of the names of those that differ.
    fn changed_among<'c>(&self, columns: impl IntoIterator<Item = &'c Column>) -> String {
        let name = |c: &Column| {
            let differs = differs(c, self.old, self.new);
            format!("case when {differs} then {} end", quote::literal(&c.name))
        };
        let names = Vec::from_iter(columns.into_iter().map(name));
        format!("array_remove(array[\n    {}]::text[], null)", names.join(",\n    "))
    }

    fn any_differs<'c>(&self, columns: impl IntoIterator<Item = &'c Column>) -> String {
        let tests: Vec<_> = columns.into_iter().map(|c| differs(c, self.old, self.new)).collect();
        if tests.is_empty() { "false".into() } else { format!("({})", tests.join("\n    or ")) }
    }

    /// The pairs that keep their key and change a field.
    fn update(&self, pairs: &[String], secrets: Secrets) -> String {
        let Self { capture, old, new, .. } = *self;
        let key = filed_key(&capture.key, new, self.schemas);
        let [(before, old_source), (after, new_source)] = [old, new].map(|row| image(capture, row));
        let unchanged = capture.sensitive.iter().filter(|_| secrets == Secrets::Unchanged);
        let kept: Vec<_> = capture.key.iter().chain(unchanged).collect();
        let others = capture.columns().filter(|c| kept.iter().all(|kept| kept.name != c.name));
        let mut values = vec![
            format!("{key} as key"),
            format!("{before}::record as before"),
            format!("{after}::record as after"),
            format!("{} as changed", self.changed_among(others)),
        ];
        let mut columns = String::from("key, old, new, changed");
        let mut outputs = String::from(
            "p.key, row_to_json(p.before)::text, row_to_json(p.after)::text, p.changed",
        );
        if secrets == Secrets::Digested && !capture.sensitive.is_empty() {
            let [before, after] = [old, new].map(|row| digests(capture, row, &key));
            let differ = self.any_differs(&capture.sensitive);
            values.push(format!("{before} as old_digests"));
            values.push(format!("case when {differ} then {after} end as new_digests"));
            columns += ", old_digests, new_digests";
            outputs += ", p.old_digests, p.new_digests";
        }
        // `offset 0` keeps the planner from computing anything twice, or JSON that is not needed.
        let pairs = format!(
            "select {}{}\nwhere not {}\noffset 0",
            indent(&values.join(",\n"), 4),
            from(pairs, [old_source, new_source]),
            self.any_differs(kept),
        );
        let source = format!("from (\n    {}\n) p\nwhere p.changed <> '{{}}'", indent(&pairs, 4));
        self.append("UPDATE", &columns, &format!("{outputs}\n{source}"))
    }

    /// The pairs whose key changed, as a DELETE and an INSERT. Both list the changed columns, which
    /// tells whether the row also changed tenant.
    fn moved(&self, pairs: &[String]) -> String {
        let delete = self.whole_rows("DELETE", "old", self.old, pairs, true);
        let insert = self.whole_rows("INSERT", "new", self.new, pairs, true);
        // Most updates that get here changed no field, so they should not start two inserts.
        let any = exists(pairs, &self.any_differs(&self.capture.key));
        format!("if {any} then\n    {}\nend if;", indent(&format!("{delete}\n{insert}"), 4))
    }

    /// Apart from the statements for one row, so that each keeps a plan that suits it.
    fn update_many(&self) -> String {
        if self.capture.form == Form::Rows {
            return String::new();
        }
        let mut position = String::from("place");
        while self.capture.columns().any(|column| column.name == position) {
            position.push('_');
        }
        let columns: Vec<_> = self.capture.columns().map(|c| c.of("r")).collect();
        let pairs = fill(MANY_PAIRS, &[("position", &position), ("columns", &columns.join(", "))]);
        let pairs = [pairs];
        let update = indent(&self.update(&pairs, Secrets::Digested), 8);
        let moved = self.moved(&pairs);
        let parts =
            [("update", &*update), ("moved", &indent(&moved, 12)), ("many", &MANY.to_string())];
        format!("\n{}", fill(UPDATE_MANY.trim_end(), &parts))
    }

    /// What `statements()` needs in order to write the same rows at run time.
    fn listing(&self) -> String {
        let list = |columns: &[Column]| -> Vec<_> {
            columns.iter().map(|c| json!({ "name": c.name, "declared": c.declared })).collect()
        };
        json!({
            "resource": self.capture.resource,
            "function": names::capture_function(&self.capture.resource),
            "shape": self.shape,
            "key": self.capture.key,
            "visible": list(&self.capture.visible),
            "sensitive": list(&self.capture.sensitive),
        })
        .to_string()
    }
}
