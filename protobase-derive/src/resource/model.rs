//! A resource, checked as far as tokens allow. Types are checked by the generated code.

use proc_macro2::Ident;
use syn::DeriveInput;

use super::event::{self, Event};
use super::options::Options;
use crate::errors::Errors;
use crate::record::{Member, Record};

pub struct Model<'a> {
    pub record: Record<'a>,
    pub options: Options,
    pub events: Vec<Event>,
    /// The name of the soft delete field.
    pub soft_delete: Option<String>,
    /// The name of the tenant field.
    pub tenant: Option<String>,
}

impl<'a> Model<'a> {
    pub fn read(input: &'a DeriveInput, errors: &mut Errors) -> Option<Self> {
        let mut options = Options::read(&input.attrs, errors);
        let mut record = Record::read(input, errors)?;
        record.derives = options.derives.take().unwrap_or_default();
        let soft_delete = only_one(&record, |member| member.soft_delete.as_ref(), errors);
        let tenant = only_one(&record, |member| member.tenant.as_ref(), errors);
        refuse_events_on_fields(&record, errors);
        let events = event::read(&input.attrs, soft_delete.is_some(), errors);
        Some(Self { record, options, events, soft_delete, tenant })
    }
}

/// The name of the field that has an option which at most one may have.
fn only_one(
    record: &Record<'_>,
    option: impl for<'m> Fn(&'m Member<'_>) -> Option<&'m Ident>,
    errors: &mut Errors,
) -> Option<String> {
    let mut marked =
        record.members.iter().filter_map(|member| Some((&member.name, option(member)?)));
    let (first, _) = marked.next()?;
    for (_, option) in marked {
        errors.at(option, format!("only one field can have `{option}`, and `{first}` has it"));
    }
    Some(first.clone())
}

fn refuse_events_on_fields(record: &Record<'_>, errors: &mut Errors) {
    for member in &record.members {
        for attribute in
            member.syntax.attrs.iter().filter(|attribute| attribute.path().is_ident("events"))
        {
            let name = &member.name;
            errors.at(attribute, format!("`#[events]` goes on the struct; for this field, declare `updated(\"…\", changed({name}))` there"));
        }
    }
}
