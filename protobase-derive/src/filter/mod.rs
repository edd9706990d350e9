//! The filter language: text → tokens → syntax → Rust.
//!
//! Names and types are checked by the library, as rustc evaluates the constants generated here.

mod excerpt;
mod expand;
mod lex;
mod parse;
mod syntax;
#[cfg(test)]
mod tests;

use proc_macro2::TokenStream;
use quote::quote;
use syn::parse::{Parse, ParseStream};
use syn::{LitStr, Token, Type};

pub use expand::path;

use crate::errors::Errors;

/// A closure from a record and `now()` to whether the filter holds.
pub fn compile(model: &TokenStream, filter: &LitStr, errors: &mut Errors) -> TokenStream {
    let text = filter.value();
    let (expression, mistakes) = parse::parse(&text);
    for mistake in mistakes {
        let (headline, details) =
            mistake.message.split_at(mistake.message.find('\n').unwrap_or(mistake.message.len()));
        errors.at(
            filter,
            format!("{headline}{}{details}", excerpt::pointing_at(&text, mistake.place)),
        );
    }
    let body = expand::Expander { model, text: &text, span: filter.span() }.expression(&expression);
    quote!(|__record, __now| #body)
}

/// The arguments of `filter!`.
pub struct Invocation {
    model: Type,
    filter: LitStr,
}

impl Parse for Invocation {
    fn parse(input: ParseStream<'_>) -> syn::Result<Self> {
        let arguments = || {
            let (model, _, filter) = (input.parse()?, input.parse::<Token![,]>()?, input.parse()?);
            input.parse::<Option<Token![,]>>()?;
            Ok(Self { model, filter })
        };
        arguments().map_err(|error: syn::Error| {
            syn::Error::new(
                error.span(),
                "write it as `filter!(Order, \"total > 1000\")`: a model, and a string literal",
            )
        })
    }
}

pub fn invoke(Invocation { model, filter }: Invocation) -> TokenStream {
    let mut errors = Errors::default();
    let condition = compile(&quote!(#model), &filter, &mut errors);
    let errors = errors.into_tokens();
    quote!({
        #errors
        ::protobase::Filter::<#model>::new(#filter, #condition)
    })
}
