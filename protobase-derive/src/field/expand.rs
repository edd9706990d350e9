//! `impl Field` for each form, or `impl Embed` for a group of columns.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::{DeriveInput, Member, Type, parse_quote};

use super::labels::{Labels, Storage};
use super::model::Form;
use crate::record::Record;

/// The bodies of `Field`'s items.
struct Bodies {
    shape: TokenStream,
    /// From `__text`.
    from_text: TokenStream,
    /// From `__image`, where the provided way will not do.
    decode: Option<TokenStream>,
    value: TokenStream,
}

pub fn field(input: &DeriveInput, form: &Form<'_>) -> TokenStream {
    let ident = &input.ident;
    let mut generics = input.generics.clone();
    let mut prelude = TokenStream::new();
    let Bodies { shape, from_text, decode, value } = match form {
        Form::Columns(record) => return columns(record),
        Form::Enum(labels) => {
            prelude = labels_constant(input, labels);
            by_labels(labels)
        }
        Form::Newtype { inner, ty, markers } => newtype(inner, ty, markers),
        Form::Json => of_class(
            quote!(Json),
            quote!(::protobase::__private::json::from_text(__text)),
            quote!(::protobase::__private::json::value(self)),
        ),
        Form::Text => of_class(
            quote!(Foreign),
            quote!(::core::result::Result::Ok(<Self as ::core::str::FromStr>::from_str(__text)?)),
            quote!(::protobase::__private::Value::Text(::std::borrow::Cow::Owned(
                ::std::string::ToString::to_string(self)
            ))),
        ),
        Form::Unknown => of_class(
            quote!(Foreign),
            quote!(::core::unreachable!()),
            quote!(::core::unreachable!()),
        ),
    };
    if !generics.params.is_empty() {
        let bounds = &mut generics.make_where_clause().predicates;
        bounds.push(parse_quote!(Self: ::core::clone::Clone + ::core::fmt::Debug + ::core::marker::Send + ::core::marker::Sync + 'static));
        bounds.extend::<Option<syn::WherePredicate>>(match form {
            Form::Newtype { ty, .. } => Some(parse_quote!(#ty: ::protobase::Field)),
            Form::Json => Some(parse_quote!(Self: ::protobase::__private::json::Document)),
            _ => None,
        });
    }
    let (parameters, arguments, bounds) = generics.split_for_impl();
    let decode = decode.map(|decode| {
        quote!(#[inline] fn decode(__image: &::core::primitive::str) -> ::protobase::__private::Read<Self> { #decode })
    });
    quote! {
        const _: () = {
            #prelude
            #[automatically_derived]
            #[diagnostic::do_not_recommend]
            impl #parameters ::protobase::Field for #ident #arguments #bounds {
                const SHAPE: ::protobase::__private::Shape = #shape;
                fn from_text(__text: &::core::primitive::str) -> ::protobase::__private::Read<Self> { #from_text }
                fn to_text(&self) -> ::std::string::String {
                    ::std::string::ToString::to_string(&::protobase::Field::value(self))
                }
                #decode
                #[inline]
                fn value(&self) -> ::protobase::__private::Value<'_> { #value }
            }
        };
    }
}

fn of_class(class: TokenStream, from_text: TokenStream, value: TokenStream) -> Bodies {
    Bodies {
        shape: quote!(::protobase::__private::Shape::of(::protobase::__private::Class::#class)),
        from_text,
        decode: None,
        value,
    }
}

fn labels_constant(
    input: &DeriveInput,
    Labels { storage, assumed, variants, earlier }: &Labels<'_>,
) -> TokenStream {
    let (ident, name, kind) = (&input.ident, input.ident.to_string(), format_ident!("{storage:?}"));
    let labels = variants.iter().map(|(variant, text)| {
        let number = if *storage == Storage::Text {
            quote!(0)
        } else {
            quote!(#ident::#variant as ::core::primitive::i64)
        };
        quote!(::protobase::__private::Label { text: #text, number: #number })
    });
    let earlier = earlier.iter().map(|(text, position)| quote!((#text, #position)));
    quote! {
        const __LABELS: &::protobase::__private::Labels = &::protobase::__private::Labels {
            name: #name,
            kind: ::protobase::__private::Kind::#kind,
            assumed: #assumed,
            variants: &[#(#labels),*],
            earlier: &[#(#earlier),*],
        };
    }
}

fn by_labels(labels: &Labels<'_>) -> Bodies {
    let variants: Vec<_> = labels.variants.iter().map(|(variant, _)| variant).collect();
    let positions: Vec<usize> = (0..variants.len()).collect();
    of_class(
        quote!(Enum(__LABELS)),
        quote!(::core::result::Result::Ok(match __LABELS.position(__text)? { #(#positions => Self::#variants,)* _ => ::core::unreachable!() })),
        quote!(__LABELS.value(match self { #(Self::#variants => #positions),* })),
    )
}

fn newtype(inner: &Member, ty: &Type, markers: &[Member]) -> Bodies {
    let wrapped = |read| quote!(::core::result::Result::Ok(Self { #inner: <#ty as ::protobase::Field>::#read?, #(#markers: ::core::marker::PhantomData),* }));
    Bodies {
        shape: quote!(<#ty as ::protobase::Field>::SHAPE),
        from_text: wrapped(quote!(from_text(__text))),
        decode: Some(wrapped(quote!(decode(__image)))),
        value: quote!(<#ty as ::protobase::Field>::value(&self.#inner)),
    }
}

fn columns(record: &Record<'_>) -> TokenStream {
    let Record { model, ident, .. } = record;
    let (definition, codecs, checks) = (record.definition(), record.codecs(), record.checks());
    let (members, functions, table) = (record.members(), record.functions(), record.table_type());
    let draft = crate::draft::of_group(record);
    quote! {
        #definition

        const _: () = {
            #codecs
            #[automatically_derived]
            impl ::protobase::__private::Embed<#table> for #model {
                type Record = #ident;
                const GROUP: ::protobase::__private::Group = ::protobase::__private::Group { members: #members, optional: false };
                #functions
            }
            #checks
        };

        #draft
    }
}
