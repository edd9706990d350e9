//! Finds each resource's `table!`, since Diesel gives a table's names in SQL only at run time.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use diesel_table_macro_syntax::TableDecl;
use proc_macro2::{TokenStream, TokenTree};
use protobase::__private::{Descriptor, Embedded};
use syn::ext::IdentExt;

#[derive(Debug)]
pub struct Declared {
    identifier: String,
    schema: Option<String>,
    table: String,
    columns: Vec<String>,
    file: PathBuf,
    /// The folders, file and inline modules around it, which its path in Rust is made of.
    surroundings: Vec<String>,
}

pub fn declared_in(files: &BTreeSet<PathBuf>) -> Vec<Declared> {
    let mut found = Vec::new();
    for file in files {
        let text = std::fs::read_to_string(file).unwrap_or_default();
        if text.contains("table!") {
            read(&text, file, &mut found);
        }
    }
    found
}

fn read(text: &str, file: &Path, found: &mut Vec<Declared>) {
    let module = file.with_extension("");
    let steps = module.iter().map(|step| step.to_string_lossy().replace('-', "_"));
    let steps: Vec<_> =
        steps.filter(|step| !["src", "lib", "main", "mod"].contains(&&**step)).collect();
    collect(text.parse().unwrap_or_default(), file, &steps, found);
}

fn collect(tokens: TokenStream, file: &Path, surroundings: &[String], found: &mut Vec<Declared>) {
    use TokenTree::{Group, Ident, Punct};
    let tokens: Vec<_> = tokens.into_iter().collect();
    for (place, token) in tokens.iter().enumerate() {
        let Group(group) = token else { continue };
        match &tokens[..place] {
            [.., Ident(name), Punct(bang)] if name == "table" && bang.as_char() == '!' => {
                let Ok(TableDecl { view, .. }) = syn::parse2(group.stream()) else { continue };
                found.push(Declared {
                    identifier: view.table_name.unraw().to_string(),
                    schema: view.schema.map(|schema| schema.to_string()),
                    table: view.sql_name,
                    columns: view.column_defs.into_iter().map(|column| column.sql_name).collect(),
                    file: file.into(),
                    surroundings: surroundings.into(),
                });
            }
            [.., Ident(keyword), Ident(name)] if keyword == "mod" => {
                let inside = [surroundings, &[name.unraw().to_string()]].concat();
                collect(group.stream(), file, &inside, found);
            }
            _ => collect(group.stream(), file, surroundings, found),
        }
    }
}

/// The resource with its table's schema and name. Startup confirms them against Diesel's own.
pub fn complete(resource: &Embedded, declared: &[Declared]) -> Result<Descriptor> {
    if resource.table_is_explicit {
        return Ok(resource.descriptor.clone());
    }
    let mut path: Vec<_> =
        resource.table_path.split("::").map(|step| step.trim().trim_start_matches("r#")).collect();
    let identifier = path.pop().unwrap_or_default();
    path.retain(|step| !["", "crate", "self", "super"].contains(step));

    let fields = &resource.descriptor.fields;
    let fits = |table: &&Declared| fields.iter().all(|field| table.columns.contains(&field.column));
    let mut candidates: Vec<_> = declared.iter().filter(fits).collect();
    candidates.retain(|table| table.identifier == identifier);
    let module: Vec<_> = resource.module_path.split("::").skip(1).collect();
    let ends_with = |table: &Declared, steps: &[&str]| {
        table.surroundings.iter().rev().take(steps.len()).eq(steps.iter().rev())
    };
    // The start of the path may be a crate, whose folder can have any name.
    for start in (0..path.len()).rev() {
        prefer(&mut candidates, |table| ends_with(table, &path[start..]));
    }
    let relative = [module, path].concat();
    prefer(&mut candidates, |t| t.file.ends_with(&resource.file) && ends_with(t, &relative));
    let names: BTreeSet<_> = candidates.iter().map(|t| (t.schema.as_deref(), &t.table)).collect();
    match Vec::from_iter(names)[..] {
        [(schema, table)] => Ok(resource.on_table(schema, table)),
        _ if !resource.descriptor.needs_triggers() => Ok(resource.descriptor.clone()),
        // The model goes through `use … as …`, or the table comes out of a macro.
        [] => unknown(resource, "was not found"),
        _ => unknown(resource, "could be any of several"),
    }
}

fn prefer(candidates: &mut Vec<&Declared>, hint: impl Fn(&Declared) -> bool) {
    if candidates.iter().any(|table| hint(table)) {
        candidates.retain(|table| hint(table));
    }
}

fn unknown(resource: &Embedded, why: &str) -> Result<Descriptor> {
    bail!(
        "the `table!` for `{}` of `{}` in {} {why}: name it with #[resource(table = \"schema.table\")]",
        resource.table_path,
        resource.descriptor.model,
        resource.file
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    const SCHEMA: &str = r#"
        pub mod sales { diesel::table! { sales.orders (id) { id -> Int4 } } }
        pub mod archive { diesel::table! { archive.orders (id) { id -> Int4 } } }
        table! { #[sql_name = "Line Items"] items (id) { id -> Int4 } }
    "#;

    fn table_of(path: &str) -> Result<(Option<String>, String)> {
        let mut declared = Vec::new();
        read(SCHEMA, Path::new("/app/src/schema.rs"), &mut declared);
        let resource = Embedded {
            descriptor: Descriptor { history: true, ..Descriptor::default() },
            module_path: "app::models".into(),
            file: "src/models.rs".into(),
            table_path: path.into(),
            table_is_explicit: false,
            name_is_explicit: false,
        };
        complete(&resource, &declared).map(|found| (found.schema, found.table))
    }

    #[test]
    fn follows_the_path_and_the_sql_name() {
        let archived = table_of("crate::schema::archive::orders").unwrap();
        assert_eq!(archived, (Some("archive".into()), "orders".into()));
        assert_eq!(table_of("items").unwrap(), (None, "Line Items".into()));
    }

    #[test]
    fn asks_rather_than_guesses() {
        for path in ["orders", "alias"] {
            assert!(table_of(path).unwrap_err().to_string().contains("#[resource(table ="));
        }
    }
}
