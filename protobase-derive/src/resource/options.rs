//! `#[resource(…)]` on the struct.

use proc_macro2::Ident;
use syn::{Attribute, LitStr, Path};

use crate::attributes::{Setting, settings};
use crate::errors::Errors;

const OPTIONS: [&str; 8] =
    ["capture", "derive", "draft", "history", "name", "patch", "replica", "table"];

#[derive(Default)]
pub struct Options {
    pub history: Option<Ident>,
    pub replica: Option<Ident>,
    pub name: Option<String>,
    pub table: Option<Table>,
    pub row_triggers: Option<bool>,
    pub derives: Option<Vec<Path>>,
    pub draft: Option<Ident>,
    pub patch: Option<Ident>,
}

#[derive(Default)]
pub struct Table {
    /// Empty when there is none.
    pub schema: String,
    pub name: String,
}

impl Options {
    pub fn read(attributes: &[Attribute], errors: &mut Errors) -> Self {
        let mut options = Self::default();
        for setting in settings(attributes, "resource", errors) {
            errors.keep(options.apply(&setting));
        }
        options
    }

    fn apply(&mut self, setting: &Setting) -> syn::Result<()> {
        let misplaced = |place: &str| {
            Err(syn::Error::new(setting.key.span(), format!("`{}` goes {place}", setting.key)))
        };
        match setting.name().as_str() {
            "history" => setting.once(&mut self.history, setting.flag()),
            "replica" => setting.once(&mut self.replica, setting.flag()),
            "name" => {
                setting.once(&mut self.name, setting.value("name = \"orders\"").and_then(name))
            }
            "table" => setting
                .once(&mut self.table, setting.value("table = \"schema.table\"").and_then(table)),
            "capture" => setting.once(
                &mut self.row_triggers,
                setting.value("capture = \"rows\"").and_then(capture),
            ),
            "derive" => {
                setting.once(&mut self.derives, setting.list("derive(PartialEq, serde::Serialize)"))
            }
            "draft" => setting.once(&mut self.draft, setting.value("draft = OrderValues")),
            "patch" => setting.once(&mut self.patch, setting.value("patch = OrderChanges")),
            "sensitive" | "skip" | "soft_delete" | "tenant" | "with" | "default" | "was" => {
                misplaced("on a field, not on the struct")
            }
            "events" => misplaced("in an attribute of its own: `#[events(…)]`"),
            _ => Err(setting.unknown("option", &OPTIONS)),
        }
    }
}

fn name(literal: LitStr) -> syn::Result<String> {
    let name = literal.value();
    if name.is_empty() || !name.chars().all(|c| c.is_alphanumeric() || "_-".contains(c)) {
        let message = "a resource's name starts each of its events, as in `orders.created`, so it has only letters, digits, `_` and `-`";
        return Err(syn::Error::new(literal.span(), message));
    }
    Ok(name)
}

/// `table` or `schema.table`. A part in double quotes may hold a dot.
fn table(literal: LitStr) -> syn::Result<Table> {
    let (text, mut quoted) = (literal.value(), false);
    let separates = |c: char| {
        quoted ^= c == '"';
        c == '.' && !quoted
    };
    let unquote = |part: &str| match part.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'))
    {
        Some(inside) => inside.replace("\"\"", "\""),
        None => part.to_owned(),
    };
    let mut parts: Vec<String> = text.split(separates).map(unquote).collect();
    if parts.len() > 2 || parts.iter().any(|part| part.is_empty() || part.contains('\0')) {
        return Err(syn::Error::new(
            literal.span(),
            "write the table as \"table\" or \"schema.table\"",
        ));
    }
    Ok(Table { name: parts.pop().unwrap_or_default(), schema: parts.pop().unwrap_or_default() })
}

fn capture(literal: LitStr) -> syn::Result<bool> {
    match literal.value().as_str() {
        "rows" => Ok(true),
        _ => Err(syn::Error::new(
            literal.span(),
            "the only choice is `capture = \"rows\"`; without it, statement triggers are used where they can be",
        )),
    }
}
