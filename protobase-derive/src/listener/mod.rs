//! `#[listener]`: from `#[on]` methods to an `IntoListeners` impl.

mod attribute;
mod expand;
mod grammar;

use proc_macro2::TokenStream;
use quote::quote;
use syn::{Error, ImplItem, ItemImpl};

use attribute::On;

pub fn expand(arguments: TokenStream, item: TokenStream) -> TokenStream {
    let Ok(mut block) = syn::parse2::<ItemImpl>(item.clone()) else {
        let error = Error::new(
            proc_macro2::Span::call_site(),
            "`#[listener]` goes on the `impl` block that has the `#[on]` methods",
        );
        let error = error.into_compile_error();
        return quote!(#error #item);
    };
    let mut errors = Vec::new();
    if !arguments.is_empty() {
        errors.push(Error::new_spanned(arguments, "options go in each method's `#[on(..)]`"));
    }
    let mut listeners = Vec::new();
    for item in &mut block.items {
        let ImplItem::Fn(method) = item else { continue };
        let patterns: Vec<_> =
            method.attrs.extract_if(.., |attribute| attribute.path().is_ident("on")).collect();
        for attribute in patterns {
            match On::parse(&attribute).and_then(|on| expand::listener(&on, method)) {
                Ok(listener) => listeners.push(listener),
                Err(error) => errors.push(error),
            }
        }
    }
    if listeners.is_empty() && errors.is_empty() {
        let message = "no method listens: put `#[on(\"after.Order.create\")]` or the like on one";
        errors.push(Error::new_spanned(&block.self_ty, message));
    }
    let implementation = expand::into_listeners(&block, &listeners);
    let errors = errors.into_iter().map(Error::into_compile_error);
    quote!(#block #implementation #(#errors)*)
}
