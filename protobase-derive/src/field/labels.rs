//! How an enum's variants are stored, read from the attributes of whatever maps it for Diesel.

use proc_macro2::Ident;
use syn::ext::IdentExt;
use syn::{Attribute, DataEnum, DeriveInput, Expr, ExprLit, Lit, LitStr, Path, Variant};

use super::case::{self, Case, RENAME_ALL, VALUE_STYLES};
use super::model::Options;
use crate::attributes::{Foreign, settings};
use crate::errors::Errors;
use crate::suggest::remedy;

/// What diesel-derive-enum reads on an enum.
const DB_ENUM_ATTRIBUTES: [&str; 5] =
    ["ExistingTypePath", "PgType", "DieselType", "DbValueStyle", "db_enum"];

pub struct Labels<'a> {
    pub storage: Storage,
    /// No attribute says how the labels are spelt.
    pub assumed: bool,
    pub variants: Vec<(&'a Ident, String)>,
    /// Each `was`, with the position of its variant.
    pub earlier: Vec<(String, usize)>,
}

/// `#[field(…)]` on a variant.
#[derive(Default)]
struct VariantOptions {
    rename: Option<LitStr>,
    was: Vec<LitStr>,
}

/// The library's `Kind` has variants of the same names.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Storage {
    Text,
    Integer,
    BigInteger,
}

impl<'a> Labels<'a> {
    pub fn read(
        input: &DeriveInput,
        data: &'a DataEnum,
        options: &Options,
        errors: &mut Errors,
    ) -> Option<Self> {
        if let Some(variant) = data.variants.iter().find(|variant| !variant.fields.is_empty()) {
            errors.at(variant, "a variant with data has no label; put `#[field(json)]` or `#[field(text)]` on the enum");
            return None;
        }
        if data.variants.is_empty() {
            errors.at(&input.ident, "an enum with no variants cannot hold a column's value");
            return None;
        }
        let diesel = Foreign::read(&input.attrs, "diesel");
        let stated = stated_case(input, &diesel, options, errors);
        // Diesel's derive keeps a variant's name, and diesel-derive-enum makes it snake_case.
        let default: Case =
            if diesel.find("sql_type").is_some() { str::to_owned } else { VALUE_STYLES[0].1 };
        let mut variants: Vec<(&Ident, String)> = Vec::new();
        let mut was = Vec::new();
        for variant in &data.variants {
            let own = VariantOptions::read(variant, errors);
            was.extend(own.was.into_iter().map(|label| (label, variants.len())));
            let label = renamed(variant, own.rename)
                .unwrap_or_else(|| stated.unwrap_or(default)(&variant.ident.unraw().to_string()));
            if let Some((other, _)) = variants.iter().find(|(_, taken)| *taken == label) {
                errors.at(&variant.ident, format!("`{other}` has the label {label:?} too; give one a `#[field(rename = \"…\")]`"));
            }
            variants.push((&variant.ident, label));
        }
        let mut labels = Self {
            storage: storage(input, &diesel, options),
            assumed: stated.is_none(),
            variants,
            earlier: Vec::new(),
        };
        for (label, position) in was {
            match labels.objection_to_earlier(&label.value(), position) {
                Some(objection) => errors.at(label, objection),
                None => labels.earlier.push((label.value(), position)),
            }
        }
        Some(labels)
    }

    /// Why the variant at `position` cannot have the earlier label `text`.
    fn objection_to_earlier(&self, text: &str, position: usize) -> Option<String> {
        if self.storage != Storage::Text {
            return Some(
                "this enum is stored as a number, which a new name leaves as it is; remove `was`"
                    .into(),
            );
        }
        if text.contains('\0') || self.variants[position].1.contains('\0') {
            return Some(
                "PostgreSQL cannot store a label with a NUL; remove that character".into(),
            );
        }
        if let Some((other, _)) = self.variants.iter().find(|(_, label)| label == text) {
            return Some(format!(
                "{text:?} is the label of `{other}` now, and a stored label can mean only one thing; remove this `was`"
            ));
        }
        let (_, other) = self.earlier.iter().find(|(label, _)| label == text)?;
        Some(format!(
            "{text:?} is an earlier label of `{}` already; keep one",
            self.variants[*other].0
        ))
    }
}

impl VariantOptions {
    fn read(variant: &Variant, errors: &mut Errors) -> Self {
        let mut own = Self::default();
        for setting in settings(&variant.attrs, "field", errors) {
            errors.keep(match setting.name().as_str() {
                "rename" => setting.once(&mut own.rename, setting.value("rename = \"label\"")),
                "was" => setting.value("was = \"old_label\"").map(|label| own.was.push(label)),
                _ => Err(setting.unknown("option of a variant", &["rename", "was"])),
            });
        }
        own
    }
}

fn storage(input: &DeriveInput, diesel: &Foreign, options: &Options) -> Storage {
    let sql_type = diesel
        .value::<Path>("sql_type")
        .and_then(|path| Some(path.segments.last()?.ident.to_string()));
    let repr = Foreign::read(&input.attrs, "repr");
    let width = ["i16", "i32", "i64"].into_iter().find(|width| repr.find(width).is_some());
    let labelled = options.rename_all.is_some()
        || input
            .attrs
            .iter()
            .any(|attribute| DB_ENUM_ATTRIBUTES.iter().any(|name| attribute.path().is_ident(name)));
    let numbered =
        options.integer.is_some() || (sql_type.is_none() && width.is_some() && !labelled);
    match sql_type.as_deref() {
        Some("BigInt" | "Int8" | "Bigint") => Storage::BigInteger,
        Some("Integer" | "Int4" | "SmallInt" | "Smallint" | "Int2") => Storage::Integer,
        _ if !numbered => Storage::Text,
        _ if width == Some("i64") => Storage::BigInteger,
        _ => Storage::Integer,
    }
}

fn stated_case(
    input: &DeriveInput,
    diesel: &Foreign,
    options: &Options,
    errors: &mut Errors,
) -> Option<Case> {
    if let Some(style) = &options.rename_all {
        let found = case::find(&RENAME_ALL, &style.value());
        if found.is_none() {
            errors.at(
                style,
                format!(
                    "unknown case; {}",
                    remedy(&style.value(), RENAME_ALL.map(|(name, _)| name))
                ),
            );
        }
        return found;
    }
    if let Some(style) = diesel.value::<LitStr>("rename_all") {
        return case::find(&RENAME_ALL, &style.value());
    }
    case::find(&VALUE_STYLES, &db_enum(&input.attrs, "DbValueStyle", "value_style")?)
}

fn renamed(variant: &Variant, own: Option<LitStr>) -> Option<String> {
    own.or_else(|| Foreign::read(&variant.attrs, "diesel").value("rename"))
        .map(|label| label.value())
        .or_else(|| db_enum(&variant.attrs, "db_rename", "rename"))
}

/// diesel-derive-enum has `#[attribute = "…"]` up to version 2, and then `#[db_enum(key = "…")]`.
fn db_enum(attributes: &[Attribute], attribute: &str, key: &str) -> Option<String> {
    let Some(found) = attributes.iter().find(|other| other.path().is_ident(attribute)) else {
        return Foreign::read(attributes, "db_enum").value(key).as_ref().map(LitStr::value);
    };
    match &found.meta.require_name_value().ok()?.value {
        Expr::Lit(ExprLit { lit: Lit::Str(text), .. }) => Some(text.value()),
        _ => None,
    }
}
