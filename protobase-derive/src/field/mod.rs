//! `#[derive(Field)]`: attributes → the form in which the type is stored → generated code.

mod case;
mod expand;
mod labels;
mod model;

use proc_macro2::TokenStream;
use syn::DeriveInput;

use crate::errors::Errors;

pub fn derive(input: &DeriveInput) -> TokenStream {
    let mut errors = Errors::default();
    let form = model::Form::read(input, &mut errors);
    let mut tokens = expand::field(input, &form);
    tokens.extend(errors.into_tokens());
    tokens
}
