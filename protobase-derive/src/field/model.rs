//! Which form a type that derives `Field` is stored in.

use proc_macro2::Ident;
use syn::{Data, DataEnum, DeriveInput, Fields, LitStr, Type};

use super::labels::Labels;
use crate::attributes::{Foreign, Setting, settings};
use crate::errors::Errors;
use crate::record::Record;

pub enum Form<'a> {
    Enum(Labels<'a>),
    Newtype {
        inner: syn::Member,
        ty: &'a Type,
        markers: Vec<syn::Member>,
    },
    Json,
    Text,
    Columns(Record<'a>),
    /// Its mistake has been reported.
    Unknown,
}

/// `#[field(…)]` on the type.
#[derive(Default)]
pub struct Options {
    json: Option<Ident>,
    text: Option<Ident>,
    pub integer: Option<Ident>,
    pub rename_all: Option<LitStr>,
}

impl Options {
    fn apply(&mut self, setting: &Setting) -> syn::Result<()> {
        match setting.name().as_str() {
            "json" => setting.once(&mut self.json, setting.flag()),
            "text" => setting.once(&mut self.text, setting.flag()),
            "integer" => setting.once(&mut self.integer, setting.flag()),
            "rename_all" => {
                setting.once(&mut self.rename_all, setting.value("rename_all = \"snake_case\""))
            }
            _ => Err(setting.unknown("option", &["integer", "json", "rename_all", "text"])),
        }
    }
}

impl<'a> Form<'a> {
    pub fn read(input: &'a DeriveInput, errors: &mut Errors) -> Self {
        let mut options = Options::default();
        let settings = settings(&input.attrs, "field", errors);
        let mut understood = true;
        for setting in &settings {
            understood &= errors.keep(options.apply(setting)).is_some();
        }
        let form = match (&options.json, &options.text, &input.data) {
            _ if !understood => return Self::Unknown,
            (Some(_), ..) => Self::Json,
            (_, Some(_), _) => Self::Text,
            (.., Data::Enum(data)) => {
                refuse_resource_options(input, errors);
                return Labels::read(input, data, &options, errors)
                    .map_or(Self::Unknown, Self::Enum);
            }
            _ if Foreign::read(&input.attrs, "diesel").find("table_name").is_some() => {
                columns(input, errors)
            }
            (.., Data::Struct(data)) => {
                newtype(&data.fields).unwrap_or_else(|| unknown(input, errors))
            }
            (.., Data::Union(_)) => unknown(input, errors),
        };
        let chosen = options.json.as_ref().or(options.text.as_ref());
        for other in settings.iter().filter(|setting| Some(&setting.key) != chosen) {
            match chosen {
                Some(chosen) => errors
                    .at(&other.key, format!("`{}` cannot be combined with `{chosen}`", other.key)),
                None => errors.at(&other.key, format!("`{}` is for an enum", other.key)),
            }
        }
        if let (Some(chosen), Data::Enum(data)) = (chosen, &input.data) {
            refuse_earlier_labels(data, chosen, errors);
        }
        if !matches!(form, Self::Columns(_)) {
            refuse_resource_options(input, errors);
        }
        form
    }
}

fn unknown<'a>(input: &DeriveInput, errors: &mut Errors) -> Form<'a> {
    errors.at(
        &input.ident,
        "say how this type is stored: `#[field(json)]` for a document read by serde, `#[field(text)]` for `FromStr` and `Display`, \
         or `#[diesel(table_name = …)]` for columns that a model embeds",
    );
    Form::Unknown
}

/// One field, and any number of `PhantomData`.
fn newtype(fields: &Fields) -> Option<Form<'_>> {
    let is_marker = |ty: &Type| matches!(ty, Type::Path(path) if path.path.segments.last().is_some_and(|last| last.ident == "PhantomData"));
    let (markers, values): (Vec<_>, Vec<_>) =
        fields.members().zip(fields).partition(|(_, field)| is_marker(&field.ty));
    let [(inner, field)] = <[_; 1]>::try_from(values).ok()?;
    Some(Form::Newtype {
        inner,
        ty: &field.ty,
        markers: markers.into_iter().map(|(marker, _)| marker).collect(),
    })
}

fn columns<'a>(input: &'a DeriveInput, errors: &mut Errors) -> Form<'a> {
    let Some(mut record) = Record::read(input, errors) else { return Form::Unknown };
    for setting in settings(&input.attrs, "resource", errors) {
        let derives = match setting.name().as_str() {
            "derive" => setting.list("derive(PartialEq, serde::Serialize)"),
            _ => Err(setting.unknown("option of an embedded struct", &["derive"])),
        };
        record.derives.extend(errors.keep(derives).into_iter().flatten());
    }
    for option in
        record.members.iter().flat_map(|member| [&member.soft_delete, &member.tenant]).flatten()
    {
        errors.at(
            option,
            format!(
                "`{option}` must be on a field of the resource itself, not of an embedded struct"
            ),
        );
    }
    Form::Columns(record)
}

/// The user's own code reads such an enum, so a `was` would do nothing.
fn refuse_earlier_labels(data: &DataEnum, form: &Ident, errors: &mut Errors) {
    let remedy =
        if form == "json" { "use `#[serde(alias = \"…\")]`" } else { "accept it in `FromStr`" };
    for variant in &data.variants {
        if let Some(was) = Foreign::read(&variant.attrs, "field").find("was") {
            errors.at(
                &was.key,
                format!("`was` cannot be combined with `{form}`; for an earlier label, {remedy}"),
            );
        }
    }
}

/// Ignoring a `sensitive` here would capture what the user meant to hide.
fn refuse_resource_options(input: &DeriveInput, errors: &mut Errors) {
    let fields: Vec<&syn::Field> = match &input.data {
        Data::Struct(data) => data.fields.iter().collect(),
        Data::Enum(data) => data.variants.iter().flat_map(|variant| &variant.fields).collect(),
        Data::Union(_) => Vec::new(),
    };
    let attributes = input.attrs.iter().chain(fields.into_iter().flat_map(|field| &field.attrs));
    for attribute in attributes.filter(|attribute| attribute.path().is_ident("resource")) {
        errors.at(attribute, "this type is one column, which is captured whole; put `#[resource(…)]` on the model's field");
    }
}
