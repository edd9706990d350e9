//! The lists in attributes: `flag`, `key = value` and `key(…)`, between commas.

use proc_macro2::{Ident, TokenStream, TokenTree};
use quote::ToTokens;
use syn::ext::IdentExt;
use syn::parse::{Parse, ParseStream, Parser};
use syn::punctuated::Punctuated;
use syn::{Attribute, Expr, Token, Type, token};

use crate::errors::Errors;
use crate::suggest::remedy;

/// An item of a list. Each accessor takes the right form, to show it when the item has another.
pub struct Setting {
    pub key: Ident,
    argument: Argument,
}

enum Argument {
    None,
    Assigned(TokenStream),
    List(TokenStream),
}

impl Parse for Setting {
    fn parse(input: ParseStream<'_>) -> syn::Result<Self> {
        let key = input.call(Ident::parse_any)?;
        let argument = if input.parse::<Option<Token![=]>>()?.is_some() {
            Argument::Assigned(assigned(input)?)
        } else if input.peek(token::Paren) {
            let list;
            syn::parenthesized!(list in input);
            Argument::List(list.parse()?)
        } else {
            Argument::None
        };
        Ok(Self { key, argument })
    }
}

/// Both a type and an expression can hold commas outside brackets.
fn assigned(input: ParseStream<'_>) -> syn::Result<TokenStream> {
    let ahead = input.fork();
    if ahead.parse::<Type>().is_ok() && (ahead.is_empty() || ahead.peek(Token![,])) {
        return Ok(input.parse::<Type>()?.into_token_stream());
    }
    if input.fork().parse::<Expr>().is_ok() {
        return Ok(input.parse::<Expr>()?.into_token_stream());
    }
    let mut tokens = TokenStream::new();
    while !input.is_empty() && !input.peek(Token![,]) {
        tokens.extend([input.parse::<TokenTree>()?]);
    }
    Ok(tokens)
}

impl Setting {
    pub fn name(&self) -> String {
        self.key.unraw().to_string()
    }

    pub fn is_flag(&self) -> bool {
        matches!(self.argument, Argument::None)
    }

    pub fn flag(&self) -> syn::Result<Ident> {
        if self.is_flag() { Ok(self.key.clone()) } else { Err(self.misshapen(&self.name())) }
    }

    pub fn value<T: Parse>(&self, form: &str) -> syn::Result<T> {
        match &self.argument {
            Argument::Assigned(tokens) => {
                syn::parse2(tokens.clone()).map_err(|_| self.misshapen(form))
            }
            _ => Err(self.misshapen(form)),
        }
    }

    pub fn list<T: Parse>(&self, form: &str) -> syn::Result<Vec<T>> {
        match &self.argument {
            Argument::List(tokens) => Punctuated::<T, Token![,]>::parse_terminated
                .parse2(tokens.clone())
                .map(Vec::from_iter)
                .map_err(|error| {
                    // An error at the end of the list has no token of its own.
                    let at_end = error.to_string().starts_with("unexpected end");
                    syn::Error::new(
                        if at_end { self.key.span() } else { error.span() },
                        format!("write it as `{form}`"),
                    )
                }),
            _ => Err(self.misshapen(form)),
        }
    }

    pub fn misshapen(&self, form: &str) -> syn::Error {
        syn::Error::new(self.key.span(), format!("write it as `{form}`"))
    }

    pub fn unknown(&self, what: &str, known: &[&str]) -> syn::Error {
        let name = self.name();
        syn::Error::new(
            self.key.span(),
            format!("unknown {what} `{name}`; {}", remedy(&name, known.iter().copied())),
        )
    }

    /// Fills `slot`, which an earlier setting must not have filled.
    pub fn once<T>(&self, slot: &mut Option<T>, value: syn::Result<T>) -> syn::Result<()> {
        if slot.is_some() {
            return Err(syn::Error::new(
                self.key.span(),
                format!("`{}` is given twice; keep one", self.name()),
            ));
        }
        *slot = Some(value?);
        Ok(())
    }
}

/// The items of every `#[name(…)]`.
pub fn settings(attributes: &[Attribute], name: &str, errors: &mut Errors) -> Vec<Setting> {
    let lists = attributes.iter().filter(|attribute| attribute.path().is_ident(name));
    lists
        .filter_map(|list| {
            errors.keep(list.parse_args_with(Punctuated::<Setting, Token![,]>::parse_terminated))
        })
        .flatten()
        .collect()
}

/// Another macro's attribute. Its mistakes are for that macro to report.
pub struct Foreign(Vec<Setting>);

impl Foreign {
    pub fn read(attributes: &[Attribute], name: &str) -> Self {
        Self(settings(attributes, name, &mut Errors::default()))
    }

    pub fn find(&self, key: &str) -> Option<&Setting> {
        self.0.iter().find(|setting| setting.key == key)
    }

    pub fn value<T: Parse>(&self, key: &str) -> Option<T> {
        self.find(key)?.value("").ok()
    }
}
