//! The macros of Protobase. Use them through the `protobase` library, which re-exports them.

mod draft;
mod listener;
mod suggest;

use proc_macro::TokenStream;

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
    listener::grammar_source().into()
}
