//! A parsed filter as a Rust expression over `__record` and `__now`.

use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote};

use super::excerpt::pointing_at;
use super::syntax::{Expression, Name, Operand, Term};
use crate::spans::at_user_tokens;

pub struct Expander<'a> {
    pub model: &'a TokenStream,
    pub text: &'a str,
    pub span: Span,
}

impl Expander<'_> {
    pub fn expression(&self, expression: &Expression) -> TokenStream {
        let model = self.model;
        match expression {
            Expression::All(parts) => self.joined(parts, &quote!(&&)),
            Expression::Any(parts) => self.joined(parts, &quote!(||)),
            Expression::Not(inner) => {
                let inner = self.expression(inner);
                quote!(!#inner)
            }
            Expression::Test(field, operator, terms) => {
                let test = self.test(field, &format!("{operator:?}"), terms);
                quote!(({ #test __TEST.holds::<#model>(__record, __now) }))
            }
            Expression::Regex(field, pattern) => {
                let test = self.test(field, "Regex", &[]);
                quote!(({
                    #test
                    static __PATTERN: ::protobase::__private::Pattern = ::protobase::__private::Pattern::new(#pattern);
                    __TEST.matches::<#model>(__record, &__PATTERN)
                }))
            }
            Expression::Mistaken => quote!(false),
        }
    }

    /// By halves, so that a long chain does not nest deeply in the compiler.
    fn joined(&self, parts: &[Expression], operator: &TokenStream) -> TokenStream {
        if let [only] = parts {
            return self.expression(only);
        }
        let (left, right) = parts.split_at(parts.len() / 2);
        let (left, right) = (self.joined(left, operator), self.joined(right, operator));
        quote!((#left #operator #right))
    }

    /// A named constant, since `cargo check` does not evaluate `const` blocks.
    fn test(&self, field: &Name, operator: &str, terms: &[Term]) -> TokenStream {
        let (model, count, operator) = (self.model, terms.len(), format_ident!("{operator}"));
        let (field, terms) = (self.name(field), terms.iter().map(|term| self.term(term)));
        let test = at_user_tokens(
            self.span,
            quote!(::protobase::__private::Test::new),
            quote!(<#model as ::protobase::Resource>::MEMBERS, #field, ::protobase::__private::Operator::#operator, [#(#terms),*]),
        );
        quote!(const __TEST: ::protobase::__private::Test<#count> = #test;)
    }

    fn name(&self, name: &Name) -> TokenStream {
        path(&name.segments, &pointing_at(self.text, name.place.clone()))
    }

    fn term(&self, term: &Term) -> TokenStream {
        let place = pointing_at(self.text, term.place.clone());
        let variant = match &term.value {
            Operand::Literal(literal) => quote!(Literal(#literal, #place)),
            Operand::Starred(parts) => quote!(Wildcard(&[#(#parts),*], #place)),
            Operand::Now(offset) => quote!(Now(#offset, #place)),
            Operand::Field(name) => {
                let name = self.name(name);
                quote!(Field(#name))
            }
            Operand::Null => unreachable!("the parser turns null into `IsNull`"),
        };
        quote!(::protobase::__private::Term::#variant)
    }
}

/// A field's name, for the library to look up.
pub fn path(segments: &[String], place: &str) -> TokenStream {
    let text = segments.join(".");
    quote!(::protobase::__private::Path { text: #text, segments: &[#(#segments),*], place: #place })
}
