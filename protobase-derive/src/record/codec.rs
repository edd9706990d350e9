//! How each visible field is read and written.

use proc_macro2::TokenStream;
use quote::{format_ident, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{GenericArgument, Path, PathArguments, Type};

use super::Member;
use crate::spans::at_user_tokens;

/// The bodies of `Codec`'s items.
struct Parts {
    shape: TokenStream,
    decode: TokenStream,
    value: TokenStream,
}

impl Member<'_> {
    /// `<T as Field>::item`, or the same item of the field's own codec.
    ///
    /// Every use has this one form, so that rustc merges the errors for an unsupported type.
    pub(super) fn codec_item(&self, item: &str) -> TokenStream {
        let ty = &self.syntax.ty;
        let item = format_ident!("{item}");
        if self.is_plain() {
            quote!(<#ty as ::protobase::Field>::#item)
        } else {
            let codec = self.codec();
            quote!(<#codec as ::protobase::__private::Codec<#ty>>::#item)
        }
    }

    /// A type that implements `Codec` for the field's type.
    pub fn codec(&self) -> TokenStream {
        let marker = self.marker();
        match () {
            () if self.is_plain() => quote!(::protobase::__private::Plain),
            () if self.with.is_some() && option_argument(&self.syntax.ty).is_some() => {
                quote!(::protobase::__private::Optional<#marker>)
            }
            () => quote!(#marker),
        }
    }

    pub(super) fn codec_definition(&self) -> Option<TokenStream> {
        let ty = &self.syntax.ty;
        let (ty, Parts { shape, decode, value }) = match (&self.with, &self.deserialize_as) {
            (Some(module), _) => (option_argument(ty).unwrap_or(ty), through_module(module)),
            (None, Some(stored)) => (ty, through_conversion(stored, ty)),
            (None, None) => return None,
        };
        let marker = self.marker();
        Some(quote! {
            #[allow(non_camel_case_types)]
            pub struct #marker;
            #[automatically_derived]
            impl ::protobase::__private::Codec<#ty> for #marker {
                const SHAPE: ::protobase::__private::Shape = #shape;
                fn decode(__image: &::core::primitive::str) -> ::protobase::__private::Read<#ty> { #decode }
                fn value(__field: &#ty) -> ::protobase::__private::Value<'_> { #value }
            }
        })
    }

    fn is_plain(&self) -> bool {
        self.with.is_none() && self.deserialize_as.is_none()
    }

    fn marker(&self) -> syn::Ident {
        format_ident!("__Codec_{}", self.name)
    }
}

fn through_module(module: &Path) -> Parts {
    let from_text = quote_spanned!(module.span()=> #module::from_text);
    let to_text = quote_spanned!(module.span()=> #module::to_text);
    Parts {
        shape: quote!(::protobase::__private::Shape::of(::protobase::__private::Class::Foreign)),
        decode: quote!(::core::result::Result::Ok(#from_text(&::protobase::__private::text_of(__image)?)?)),
        value: quote!(::protobase::__private::Value::Text(::std::borrow::Cow::Owned(#to_text(__field)))),
    }
}

fn through_conversion(stored: &Type, ty: &Type) -> Parts {
    let written = |ty: &Type| quote!(#ty).to_string().replace(' ', "");
    let needed = format!("impl From<{}> for {}", written(ty), written(stored));
    let shape = quote!(<#stored as ::protobase::Field>::SHAPE);
    let ways = quote!([::protobase::__private::ByConversion::<#stored, #ty>::WAY, ::protobase::__private::ByOwnField::<#ty>::WAY]);
    let way = at_user_tokens(
        stored.span(),
        quote!(::protobase::__private::WayBack::choose),
        quote!(#shape, #ways, #needed),
    );
    Parts {
        shape,
        decode: quote!(::protobase::__private::decode_converted(<#stored as ::protobase::Field>::decode(__image))),
        value: quote! {
            #[allow(unused_imports)]
            use ::protobase::__private::NoWay as _;
            const __WAY: ::protobase::__private::WayBack<#ty> = #way;
            (__WAY.value)(__field)
        },
    }
}

/// The `T` of a type that is written `Option<T>`.
fn option_argument(ty: &Type) -> Option<&Type> {
    let last = match ty {
        Type::Group(group) => return option_argument(&group.elem),
        Type::Path(path) => path.path.segments.last().filter(|last| last.ident == "Option")?,
        _ => return None,
    };
    match &last.arguments {
        PathArguments::AngleBracketed(arguments) => match arguments.args.first()? {
            GenericArgument::Type(argument) => Some(argument),
            _ => None,
        },
        _ => None,
    }
}
