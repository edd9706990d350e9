//! Makes rustc report what it finds in generated code at the user's own tokens.

use proc_macro2::{Span, TokenStream};
use quote::quote;

/// A call whose failure in a constant is reported at `span`. Its arguments stay the macro's own,
/// which keeps the user's lints off them.
pub fn at_user_tokens(span: Span, function: TokenStream, arguments: TokenStream) -> TokenStream {
    placed(span, quote!(#function(#arguments)))
}

/// The tokens at `span`, but for those inside brackets.
pub fn placed(span: Span, tokens: TokenStream) -> TokenStream {
    let place = |mut token: proc_macro2::TokenTree| {
        token.set_span(span);
        token
    };
    tokens.into_iter().map(place).collect()
}
