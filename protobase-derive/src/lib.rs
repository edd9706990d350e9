//! The macros of Protobase. Use them through the `protobase` library, which re-exports them.

mod attributes;
mod draft;
mod errors;
mod field;
mod filter;
mod listener;
mod literal;
mod record;
mod resource;
mod spans;
mod suggest;

use proc_macro::TokenStream;
use syn::parse_macro_input;

/// Makes a Diesel model a resource, whose committed changes become events.
///
/// For a struct `Order` it generates `OrderRecord`, which has the fields that events carry, and a
/// constant for each event, such as `Order::STATUS_CHANGED`.
///
/// | On the struct | Meaning |
/// |---|---|
/// | `#[events(crud, …)]` | The events: `crud`, `created`, `updated`, `deleted`, `undeleted` and `becomes`. |
/// | `#[resource(history)]` | Keep every change. |
/// | `#[resource(name = "…")]` | The prefix of its events. The table's name by default. |
/// | `#[resource(table = "schema.table")]` | The table, if `cargo protobase` cannot tell. |
/// | `#[resource(capture = "rows")]` | Use row triggers. |
/// | `#[resource(replica)]` | Also capture under the replica role. |
/// | `#[resource(derive(…))]` | More derives for the record. |
/// | `#[resource(draft = Name, patch = Name)]` | Other names for `OrderDraft` and `OrderPatch`, the data that listeners can change. |
///
/// | On a field | Meaning |
/// |---|---|
/// | `#[resource(sensitive)]` | Capture that it changed, and never its value. |
/// | `#[resource(skip)]` | Do not capture it. |
/// | `#[resource(soft_delete)]` | Setting it is a delete, and clearing it an undelete. |
/// | `#[resource(tenant)]` | Its value is the event's tenant. |
/// | `#[resource(with = module)]` | Read it with the module's `from_text` and `to_text`. |
/// | `#[resource(default = …)]` | Its value in changes that are older than the field. |
/// | `#[resource(was = "…")]` | An earlier name of its column. |
#[proc_macro_derive(Resource, attributes(resource, events, diesel))]
pub fn derive_resource(input: TokenStream) -> TokenStream {
    resource::derive(&parse_macro_input!(input)).into()
}

/// Lets your own type be a field of a resource.
///
/// | Type | Read as |
/// |---|---|
/// | An enum | Its labels or discriminants, by the attributes of Diesel's `Enum` or of diesel-derive-enum. Without those, use `#[field(rename_all = "…")]`, `#[field(rename = "…")]` or `#[field(integer)]`. On a variant, `#[field(was = "…")]` names an earlier label. |
/// | A newtype | What it wraps. |
/// | With `#[field(json)]` | A `json` or `jsonb` document, by serde. |
/// | With `#[field(text)]` | Text, by `FromStr` and `Display`. |
/// | With `#[diesel(table_name = …)]` | A group of columns, for `#[diesel(embed)]`. |
#[proc_macro_derive(Field, attributes(field, resource, diesel))]
pub fn derive_field(input: TokenStream) -> TokenStream {
    field::derive(&parse_macro_input!(input)).into()
}

/// A filter on a resource's records, checked at compile time: `filter!(Order, "total > 1000")`.
///
/// It gives a `Filter`, and can initialise a constant.
#[proc_macro]
pub fn filter(input: TokenStream) -> TokenStream {
    filter::invoke(parse_macro_input!(input)).into()
}

/// Makes a listener of each `#[on(..)]` method of an `impl` block, for `Builder::listen`.
///
/// `#[on]` takes a pattern such as `"after.Order.create"`, whose model must be in scope, or the type
/// of one of the app's own events. The options are `priority = 10`, `blocking = true` and `once`.
/// The method takes `&self` and its pattern's context, and returns nothing or a `Result<(), E>`.
#[proc_macro_attribute]
pub fn listener(arguments: TokenStream, item: TokenStream) -> TokenStream {
    listener::expand(arguments.into(), item.into()).into()
}

#[doc(hidden)]
#[proc_macro]
pub fn listener_grammar(_: TokenStream) -> TokenStream {
    source(include_str!("listener/grammar.rs"))
}

#[doc(hidden)]
#[proc_macro]
pub fn suggest_source(_: TokenStream) -> TokenStream {
    source(include_str!("suggest.rs"))
}

/// A file that the library needs at run time too. A crate of macros can export it only as tokens.
fn source(file: &str) -> TokenStream {
    file.parse().expect("this crate compiled it")
}
