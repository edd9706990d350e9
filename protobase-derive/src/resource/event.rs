//! `#[events(…)]`.

use heck::{ToLowerCamelCase, ToShoutySnakeCase};
use proc_macro2::{Ident, Span};
use syn::ext::IdentExt;
use syn::parse::{Parse, ParseStream};
use syn::punctuated::Punctuated;
use syn::{Attribute, Expr, LitStr, Token};

use crate::attributes::{Setting, settings};
use crate::errors::Errors;

const DECLARATIONS: [&str; 6] = ["becomes", "created", "crud", "deleted", "undeleted", "updated"];
const BECOMES: &str = "becomes(\"large\", \"total > 1000\")";

pub struct Event {
    pub name: String,
    /// Of the name, or of the declaration that implies it.
    pub span: Span,
    pub occasion: Occasion,
    pub when: Option<LitStr>,
    pub from: Option<LitStr>,
    pub changed: Option<Vec<FieldName>>,
    pub code: Option<Expr>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Occasion {
    Created,
    Updated,
    Deleted,
    Undeleted,
    /// Its condition is `when`.
    Becomes,
}

/// `status`, or `address.city`.
pub struct FieldName(pub Punctuated<Ident, Token![.]>);

impl Parse for FieldName {
    fn parse(input: ParseStream<'_>) -> syn::Result<Self> {
        Punctuated::parse_separated_nonempty_with(input, Ident::parse_any).map(Self)
    }
}

enum Argument {
    Text(LitStr),
    Option(Setting),
}

impl Parse for Argument {
    fn parse(input: ParseStream<'_>) -> syn::Result<Self> {
        if input.peek(LitStr) {
            input.parse().map(Self::Text)
        } else {
            input.parse().map(Self::Option)
        }
    }
}

pub fn read(attributes: &[Attribute], soft_deletes: bool, errors: &mut Errors) -> Vec<Event> {
    let mut events = Vec::new();
    for declaration in settings(attributes, "events", errors) {
        for event in declared(&declaration, soft_deletes, errors) {
            if errors.keep(event.check_name(&events)).is_some() {
                events.push(event);
            }
        }
    }
    events
}

fn declared(declaration: &Setting, soft_deletes: bool, errors: &mut Errors) -> Vec<Event> {
    use Occasion::*;
    let span = declaration.key.span();
    let occasion = match declaration.name().as_str() {
        "crud" => {
            if !declaration.list::<Argument>("").is_ok_and(|list| list.is_empty()) {
                errors.keep(declaration.flag());
            }
            let all =
                [Created, Updated, Deleted].into_iter().chain(soft_deletes.then_some(Undeleted));
            return all.map(|occasion| Event::plain(occasion, span)).collect();
        }
        "created" => Created,
        "updated" => Updated,
        "deleted" => Deleted,
        "undeleted" => Undeleted,
        "becomes" => Becomes,
        _ => {
            errors.keep::<()>(Err(declaration.unknown("kind of event", &DECLARATIONS)));
            return Vec::new();
        }
    };
    if occasion == Undeleted && !soft_deletes {
        errors.at(&declaration.key, "`undeleted` needs a soft delete field; put `#[resource(soft_delete)]` on a field such as `deleted_at`");
    }
    Event::read(declaration, occasion, errors).into_iter().collect()
}

impl Occasion {
    pub fn word(self) -> &'static str {
        match self {
            Self::Created => "created",
            Self::Updated => "updated",
            Self::Deleted => "deleted",
            Self::Undeleted => "undeleted",
            Self::Becomes => "becomes",
        }
    }

    fn options(self) -> &'static [&'static str] {
        match self {
            Self::Created => &["when", "match"],
            Self::Updated => &["when", "from", "changed", "match"],
            Self::Deleted => &["from", "match"],
            Self::Undeleted => &["when", "from", "match"],
            Self::Becomes => &[],
        }
    }
}

impl Event {
    fn plain(occasion: Occasion, span: Span) -> Self {
        Self {
            name: occasion.word().into(),
            span,
            occasion,
            when: None,
            from: None,
            changed: None,
            code: None,
        }
    }

    fn read(declaration: &Setting, occasion: Occasion, errors: &mut Errors) -> Option<Self> {
        let becomes = occasion == Occasion::Becomes;
        let form = match occasion.options() {
            [first, ..] => format!("{}(\"name\", {first} = \"total > 1000\")", occasion.word()),
            [] => BECOMES.into(),
        };
        let arguments = if declaration.is_flag() {
            Vec::new()
        } else {
            errors.keep(declaration.list(&form))?
        };
        let mut event = Self::plain(occasion, declaration.key.span());
        let mut understood = true;
        for (position, argument) in arguments.into_iter().enumerate() {
            let applied = match (position, argument) {
                (0, Argument::Text(name)) => {
                    (event.name, event.span) = (name.value(), name.span());
                    Ok(())
                }
                (1, Argument::Text(filter)) if becomes => {
                    event.when = Some(filter);
                    Ok(())
                }
                (_, Argument::Text(text)) => {
                    Err(syn::Error::new(text.span(), format!("write it as `{form}`")))
                }
                (_, Argument::Option(option)) if becomes => Err(option.misshapen(BECOMES)),
                (_, Argument::Option(option)) => event.apply(&option),
            };
            understood &= errors.keep(applied).is_some();
        }
        if becomes && event.when.is_none() {
            if understood {
                errors.keep::<()>(Err(declaration.misshapen(BECOMES)));
            }
            return is_camel_case(&event.name).then_some(event);
        }
        Some(event)
    }

    fn apply(&mut self, option: &Setting) -> syn::Result<()> {
        let refuse = |message: &str| Err(syn::Error::new(option.key.span(), message));
        match (option.name().as_str(), self.occasion) {
            ("from", Occasion::Created) => refuse(
                "`from` tests the record before the change, and a created record has none; use `when`",
            ),
            ("when", Occasion::Deleted) => refuse(
                "`when` tests the record after the change, and a deleted record has none; use `from`",
            ),
            ("when", _) => option.once(&mut self.when, option.value("when = \"total > 1000\"")),
            ("from", _) => option.once(&mut self.from, option.value("from = \"total > 1000\"")),
            ("match", _) => option.once(&mut self.code, option.value("match = function")),
            ("changed", Occasion::Updated) => match option.list("changed(field, other_field)")? {
                fields if fields.is_empty() => refuse(
                    "`changed` needs a field, as in `changed(status)`; for any change, leave it out",
                ),
                fields => option.once(&mut self.changed, Ok(fields)),
            },
            ("changed", _) => refuse("`changed` is only for `updated`"),
            _ => Err(option.unknown("option", self.occasion.options())),
        }
    }

    /// Its constant's name, such as `STATUS_CHANGED`.
    pub fn constant(&self) -> Ident {
        Ident::new(&self.name.to_shouty_snake_case(), Span::call_site().located_at(self.span))
    }

    fn check_name(&self, earlier: &[Self]) -> syn::Result<()> {
        let name = &self.name;
        let problem = if !is_camel_case(name) {
            let camel = Some(name.to_lower_camel_case())
                .filter(|camel| is_camel_case(camel) && !name.contains(['<', '>', '=', ':']));
            match camel {
                Some(camel) => format!("event names are camelCase; write \"{camel}\""),
                None => {
                    "the first string is the event's name, in camelCase, such as \"statusChanged\""
                        .into()
                }
            }
        } else if name == "snapshot" {
            "the name \"snapshot\" is taken by the event that a backfill sends; choose another"
                .into()
        } else {
            match earlier.iter().find(|other| other.constant() == self.constant()) {
                None => return Ok(()),
                Some(other) if other.name != *name => {
                    format!(
                        "this and \"{}\" would both be the constant `{}`; rename one",
                        other.name,
                        self.constant()
                    )
                }
                Some(_) if name == self.occasion.word() => {
                    format!(
                        "there is already an event named \"{name}\"; give one of them another name, as in `{name}(\"name\", …)`"
                    )
                }
                Some(_) => format!("there is already an event named \"{name}\"; rename one"),
            }
        };
        Err(syn::Error::new(self.span, problem))
    }
}

fn is_camel_case(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_lowercase())
        && name.chars().all(|c| c.is_ascii_alphanumeric())
}
