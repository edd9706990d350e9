//! `OrderDraft` and `OrderPatch`: the data that listeners can read and change.
//!
//! They are one struct, and the library renders its SQL. Diesel's `Insertable` and `AsChangeset`
//! would cost far more to compile, and fail on a field that can only be read.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::ext::IdentExt;
use syn::{Ident, Type, Visibility};

pub struct Draft<'a> {
    pub model: &'a Ident,
    pub visibility: &'a Visibility,
    pub name: Ident,
    pub patch_name: Ident,
    /// The module that `table!` made.
    pub table: &'a dyn ToTokens,
    pub fields: Vec<DraftField<'a>>,
}

/// A field that is a column of the table.
pub struct DraftField<'a> {
    pub name: &'a Ident,
    pub visibility: &'a Visibility,
    pub ty: &'a Type,
    pub column: &'a Ident,
    pub serialize_as: Option<&'a Type>,
    /// Sensitive or skipped: its value is never shown, and its type may implement nothing.
    pub hidden: bool,
    /// Nothing else has checked that it has a column.
    pub skipped: bool,
}

impl Draft<'_> {
    pub fn expand(&self) -> TokenStream {
        let Self { model, visibility, name, patch_name, table, fields } = self;
        let draft_doc = format!(
            "A new [`{model}`] that listeners can read and change. `None` is the column's default."
        );
        let patch_doc = format!(
            "Changes to a [`{model}`] that listeners can read and change. `None` changes nothing."
        );
        let declarations = fields.iter().map(|DraftField { name, visibility, ty, .. }| {
            let doc = format!("The value for `{}`.", name.unraw());
            quote!(#[doc = #doc] #visibility #name: ::core::option::Option<#ty>)
        });
        let names: Vec<_> = fields.iter().map(|field| field.name).collect();
        let cells = fields.iter().map(|field| field.cell(table));
        let debugged = fields.iter().map(|DraftField { name, hidden, .. }| {
            let (label, show) =
                (name.unraw().to_string(), if *hidden { quote!(hidden) } else { quote!(shown) });
            quote!((#label, __draft::#show(&self.#name)))
        });
        // Behind `for<..>`, a bound that does not hold leaves the impl out instead of failing.
        let unchecked_types = fields.iter().filter(|field| field.hidden).map(|field| field.ty);
        let label = name.to_string();
        quote! {
            #[doc = #draft_doc]
            #[derive(::core::default::Default)]
            #[allow(dead_code, non_snake_case, clippy::option_option, clippy::struct_field_names)]
            #visibility struct #name { #(#declarations,)* }

            #[doc = #patch_doc]
            #[allow(dead_code)]
            #visibility type #patch_name = #name;

            const _: () = {
                use ::protobase::__private::draft as __draft;
                #[allow(unused_imports)]
                use __draft::Unwritable as _;

                #[automatically_derived]
                impl ::protobase::Model for #model {
                    type Table = #table::table;
                    type Draft = #name;
                }

                #[automatically_derived]
                impl __draft::Draft for #name {
                    fn cells(&self) -> ::std::vec::Vec<__draft::Cell<'_>> {
                        ::std::vec::Vec::from([#(#cells),*])
                    }
                }

                #[automatically_derived]
                impl ::protobase::operations::NewRow<#model> for #name {
                    type One = ();
                    type Many = ();

                    fn one(self) -> __draft::Given<Self, ()> {
                        __draft::Given::Typed(self)
                    }

                    fn many(rows: ::std::vec::Vec<Self>) -> __draft::Given<::std::vec::Vec<Self>, ()> {
                        __draft::Given::Typed(rows)
                    }
                }

                #[automatically_derived]
                impl ::protobase::operations::Changes<#model> for #name {
                    type Sql = ();

                    fn changes(self) -> __draft::Given<Self, ()> {
                        __draft::Given::Typed(self)
                    }
                }

                #[automatically_derived]
                impl ::core::clone::Clone for #name
                where
                    #(for<'__a> #unchecked_types: ::core::clone::Clone,)*
                {
                    fn clone(&self) -> Self {
                        Self { #(#names: ::core::clone::Clone::clone(&self.#names),)* }
                    }
                }

                #[automatically_derived]
                impl ::core::fmt::Debug for #name {
                    fn fmt(&self, __f: &mut ::core::fmt::Formatter<'_>) -> ::core::fmt::Result {
                        __draft::debug(__f, #label, &[#(#debugged),*])
                    }
                }
            };
        }
    }
}

impl DraftField<'_> {
    fn cell(&self, table: &dyn ToTokens) -> TokenStream {
        let Self { name, column, .. } = self;
        let column = if self.skipped {
            // The table's column if there is one, since the inner import shadows the stand-in.
            quote!({
                #[allow(dead_code, non_camel_case_types)]
                struct #column;
                {
                    #[allow(unused_imports, clippy::wildcard_imports)]
                    use #table::columns::*;
                    #column
                }
            })
        } else {
            quote!(#table::#column)
        };
        let label = name.unraw().to_string();
        let slot = quote!(__draft::Slot(#label, #column, &self.#name));
        match self.serialize_as {
            Some(ty) => {
                quote!(__draft::ConvertedSlot(#slot, ::core::marker::PhantomData::<#ty>).cell())
            }
            None => quote!(#slot.cell()),
        }
    }
}
