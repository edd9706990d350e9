//! The record's struct, its constants, and the functions that read and write it.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};

use super::member::Fallback;
use super::{Member, Record, Role};
use crate::literal::Literal;
use crate::spans::at_user_tokens;

impl Record<'_> {
    pub fn definition(&self) -> TokenStream {
        let Self { model, visibility, ident, derives, .. } = self;
        let fields = self.members.iter().filter(|member| member.is_in_record()).map(|member| {
            let syn::Field { vis, ident, ty, attrs, .. } = member.syntax;
            let ty = if member.role == Role::Embedded {
                self.embed_item(member, quote!(Record))
            } else {
                quote!(#ty)
            };
            let docs = attrs.iter().filter(|attribute| attribute.path().is_ident("doc"));
            quote!(#(#docs)* #vis #ident: #ty)
        });
        let built_in = |path: &&syn::Path| path.is_ident("Debug") || path.is_ident("Clone");
        let derives = derives.iter().filter(|path| !built_in(path));
        let doc = format!(
            "What events carry of a [`{model}`]: its captured fields, without the sensitive ones."
        );
        quote! {
            #[doc = #doc]
            #[derive(::core::fmt::Debug, ::core::clone::Clone, #(#derives),*)]
            #visibility struct #ident { #(#fields,)* }
        }
    }

    /// Items that the other parts refer to, for an anonymous constant.
    pub fn codecs(&self) -> TokenStream {
        self.members
            .iter()
            .filter(|member| member.role == Role::Visible)
            .filter_map(Member::codec_definition)
            .collect()
    }

    /// An expression of the type `&[Member]`.
    pub fn members(&self) -> TokenStream {
        let members = self.members.iter().map(|member| self.member(member));
        quote!(&[#(#members),*])
    }

    /// `read` and `value`, which `Resource` and `Embed` both have.
    pub fn functions(&self) -> TokenStream {
        let ident = &self.ident;
        let kept = || self.members.iter().enumerate().filter(|(_, member)| member.is_in_record());
        let reads = kept().map(|(_, member)| {
            let field = member.ident;
            if member.role == Role::Embedded {
                let read = self.embed_item(member, quote!(read));
                quote!(#field: #read(__images)?)
            } else {
                let decode = member.codec_item("decode");
                quote!(#field: #decode(__images.take())?)
            }
        });
        let values = kept().map(|(at, member)| {
            let field = member.ident;
            let value = if member.role == Role::Embedded {
                self.embed_item(member, quote!(columns))
            } else {
                member.codec_item("value")
            };
            quote!(#at => #value(&__record.#field),)
        });
        quote! {
            fn read(__images: &mut ::protobase::__private::Images<'_>) -> ::protobase::__private::Read<#ident> {
                ::core::result::Result::Ok(#ident { #(#reads),* })
            }
            #[inline]
            fn value(__record: &#ident, __member: ::core::primitive::usize) -> ::protobase::__private::Value<'_> {
                match __member { #(#values)* _ => ::protobase::__private::Value::Null }
            }
        }
    }

    /// The type that `table!` made for the member's column.
    pub fn column(&self, member: &Member<'_>) -> TokenStream {
        let (table, column) = (&self.table, &member.column);
        quote!(#table::#column)
    }

    /// The type that `table!` made for the table.
    pub fn table_type(&self) -> TokenStream {
        let table = &self.table;
        quote_spanned!(syn::spanned::Spanned::span(table)=> #table::table)
    }

    /// An embedded member's type, or a stand-in when [`checks`](Self::checks) finds that it is no group.
    pub fn group_type(&self, member: &Member<'_>) -> TokenStream {
        let (ty, table) = (&member.syntax.ty, self.table_type());
        quote! {
            <::protobase::__private::GroupOrStandIn<#ty, {
                #[allow(unused_imports)]
                use ::protobase::__private::NotGroup as _;
                ::protobase::__private::IsGroup::<#ty, #table>::ANSWER
            }> as ::protobase::__private::Select>::Type
        }
    }

    fn embed_item(&self, member: &Member<'_>, item: TokenStream) -> TokenStream {
        let (group, table) = (self.group_type(member), self.table_type());
        quote!(<#group as ::protobase::__private::Embed<#table>>::#item)
    }

    fn member(&self, member: &Member<'_>) -> TokenStream {
        let (name, column) = (&member.name, self.column(member));
        let column = quote!(<#column as ::protobase::__private::Column>::NAME);
        let without_column = |role| quote!(::protobase::__private::Member { name: #name, role: ::protobase::__private::Role::#role });
        let mut tokens = match member.role {
            Role::Visible => {
                let shape = member.codec_item("SHAPE");
                quote!(::protobase::__private::Member::visible(#name, #column, #shape))
            }
            Role::Sensitive => quote!(::protobase::__private::Member::sensitive(#name, #column)),
            Role::Embedded => {
                let group = self.embed_item(member, quote!(GROUP));
                without_column(quote!(Embedded(#group)))
            }
            Role::Skipped => without_column(quote!(Skipped)),
            Role::Computed => without_column(quote!(Computed)),
        };
        if let was @ [_, ..] = &member.was[..] {
            tokens.extend(quote!(.was(&[#(#was),*])));
        }
        if let Some(Fallback { literal, .. }) = &member.default {
            let (written, read) =
                literal.as_ref().map_or_else(|| ("[]".into(), "[]".into()), Literal::images);
            tokens.extend(quote!(.default(#written, #read)));
        }
        tokens
    }

    /// Constants that fail when a field's type does not suit its attributes.
    pub fn checks(&self) -> TokenStream {
        let table = self.table_type();
        let embedded = self
            .members
            .iter()
            .filter(|member| member.role == Role::Embedded)
            .map(|member| &member.syntax.ty);
        let mut checks: Vec<_> = embedded
            .map(|ty| quote!({ let _ = <#ty as ::protobase::__private::Embed<#table>>::GROUP; }))
            .collect();
        for member in self.members.iter().filter(|member| member.role == Role::Visible) {
            let (name, shape) = (&member.name, member.codec_item("SHAPE"));
            if let Some(Fallback { literal, span }) = &member.default {
                let function = quote!(::protobase::__private::Fallback::check);
                let fallback = fallback(literal.as_ref());
                checks.push(at_user_tokens(*span, function, quote!(#fallback, #name, #shape)));
            }
            if let Some(option) = &member.soft_delete {
                let function = quote!(::protobase::__private::check_soft_delete);
                checks.push(at_user_tokens(option.span(), function, quote!(#name, #shape)));
            }
        }
        quote!(#(const _: () = #checks;)*)
    }
}

fn fallback(literal: Option<&Literal>) -> TokenStream {
    match literal {
        Some(literal) => {
            let is_json = matches!(literal, Literal::Text(text)
                if serde_json::from_str::<&serde_json::value::RawValue>(text).is_ok());
            quote!(::protobase::__private::Fallback::Literal { literal: #literal, is_json: #is_json })
        }
        None => quote!(::protobase::__private::Fallback::EmptyArray),
    }
}
