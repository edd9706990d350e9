//! A struct's fields and the record generated from them: what a resource and an embedded struct share.

mod codec;
mod expand;
mod member;

use proc_macro2::Ident;
use quote::format_ident;
use syn::ext::IdentExt;
use syn::{Data, DeriveInput, Fields, Path, Visibility};

pub use member::{Member, Role};

use crate::attributes::Foreign;
use crate::errors::Errors;

/// A struct of one table's columns.
pub struct Record<'a> {
    pub model: &'a Ident,
    pub visibility: &'a Visibility,
    /// Of the generated struct, such as `OrderRecord`.
    pub ident: Ident,
    /// The module that `table!` made.
    pub table: Path,
    /// Every field of the struct, in its order.
    pub members: Vec<Member<'a>>,
    /// From `#[resource(derive(…))]`.
    pub derives: Vec<Path>,
}

impl<'a> Record<'a> {
    pub fn read(input: &'a DeriveInput, errors: &mut Errors) -> Option<Self> {
        let model = &input.ident;
        let Data::Struct(syn::DataStruct { fields: Fields::Named(fields), .. }) = &input.data
        else {
            errors.at(model, "a resource is a struct with named fields; for an enum or a newtype in one, derive `Field`");
            return None;
        };
        if !input.generics.params.is_empty() {
            errors.at(&input.generics, "a resource owns its values and has one table, so it cannot have type or lifetime parameters");
            return None;
        }
        let table = Foreign::read(&input.attrs, "diesel")
            .value("table_name")
            .unwrap_or_else(|| inferred_table(model));
        let mut members: Vec<Member<'_>> =
            fields.named.iter().filter_map(|field| Member::read(field, errors)).collect();
        refuse_shared_columns(&mut members, errors);
        let ident = format_ident!("{}Record", model.unraw(), span = model.span());
        Some(Self { model, visibility: &input.vis, ident, table, members, derives: Vec::new() })
    }
}

/// As Diesel infers it: `OrderLine` has `order_lines`.
fn inferred_table(model: &Ident) -> Path {
    Ident::new(&format!("{}s", snake_case_by_capitals(&model.unraw().to_string())), model.span())
        .into()
}

/// Diesel's snake case, which starts a word at every capital.
pub fn snake_case_by_capitals(name: &str) -> String {
    let mut snake = String::new();
    for c in name.chars() {
        if c.is_uppercase() && !snake.is_empty() {
            snake.push('_');
        }
        snake.extend(c.to_lowercase());
    }
    snake
}

fn refuse_shared_columns(members: &mut [Member<'_>], errors: &mut Errors) {
    for at in 0..members.len() {
        let (earlier, [member, ..]) = members.split_at_mut(at) else { continue };
        let shares = |other: &&Member<'_>| {
            other.has_column() && other.column.unraw() == member.column.unraw()
        };
        if let Some(other) = earlier.iter().find(shares).filter(|_| member.has_column()) {
            errors.at(
                &member.column,
                format!(
                    "`{}` has this column too; give one of the two `#[resource(skip)]`",
                    other.name
                ),
            );
            member.role = Role::Skipped;
        }
    }
}
