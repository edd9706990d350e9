//! `OrderDraft` and `OrderPatch`: the data that listeners can read and change.
//!
//! They are one struct, and the library renders its SQL. Diesel's `Insertable` and `AsChangeset`
//! would cost far more to compile, and fail on a field that can only be read.

use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote};
use syn::Type;
use syn::ext::IdentExt;

use crate::attributes::Foreign;
use crate::record::{Member, Record, Role};

/// The draft of a resource, under the given names or the usual ones.
pub fn of_resource(
    record: &Record<'_>,
    draft: Option<&Ident>,
    patch: Option<&Ident>,
) -> TokenStream {
    let Record { model, visibility, .. } = record;
    let draft = draft.cloned().unwrap_or_else(|| suffixed(model, "Draft"));
    let patch = patch.cloned().unwrap_or_else(|| suffixed(model, "Patch"));
    let (definition, table) = (definition(record, &draft), record.table_type());
    let doc = format!("Changes to a [`{model}`]. A field that is `None` stays as it is.");
    quote! {
        #definition

        #[doc = #doc]
        #[allow(dead_code)]
        #visibility type #patch = #draft;

        #[automatically_derived]
        #[diagnostic::do_not_recommend]
        impl ::protobase::Model for #model {
            type Table = #table;
            type Draft = #draft;
        }

        ::protobase::__draft_is_an_argument!(#draft, #model);
    }
}

/// The draft of an embedded struct, which is a field of its resource's draft.
pub fn of_group(record: &Record<'_>) -> TokenStream {
    let (model, draft) = (record.model, suffixed(record.model, "Draft"));
    let definition = definition(record, &draft);
    quote! {
        #definition

        #[automatically_derived]
        impl ::protobase::__private::draft::Group for #model {
            type Draft = #draft;
        }
    }
}

fn suffixed(model: &Ident, suffix: &str) -> Ident {
    format_ident!("{}{suffix}", model.unraw(), span = model.span())
}

fn definition(record: &Record<'_>, draft: &Ident) -> TokenStream {
    let Record { model, visibility, .. } = record;
    let members: Vec<_> = record.members.iter().filter(|member| is_drafted(member)).collect();
    let fields = members.iter().map(|member| {
        let syn::Field { vis, ident, ty, .. } = member.syntax;
        let doc = format!("The value for `{}`.", member.name);
        match member.role {
            Role::Embedded => {
                let group = record.group_type(member);
                let draft = quote!(<#group as ::protobase::__private::draft::Group>::Draft);
                quote!(#[doc = #doc] #vis #ident: #draft)
            }
            _ => quote!(#[doc = #doc] #vis #ident: ::core::option::Option<#ty>),
        }
    });
    let cells = members.iter().map(|member| cell(record, member));
    let debugged = members.iter().map(|Member { name, ident, role, .. }| match role {
        Role::Visible => quote!((#name, __draft::shown(&self.#ident))),
        Role::Embedded => quote!((#name, __draft::group(&self.#ident))),
        _ => quote!((#name, __draft::hidden(&self.#ident))),
    });
    // Behind `for<..>`, a bound that does not hold leaves the impl out instead of failing.
    let may_not_clone =
        members.iter().filter(|member| member.role != Role::Visible).map(|member| {
            let ty = &member.syntax.ty;
            match member.role {
                Role::Embedded => {
                    let group = record.group_type(member);
                    quote!(<#group as __draft::Group>::Draft)
                }
                _ => quote!(#ty),
            }
        });
    let names = members.iter().map(|member| member.ident);
    let label = draft.to_string();
    let doc = format!(
        "Values for a [`{model}`] that listeners can read and change. \
         In a new row, a field that is `None` gets its column's default."
    );
    quote! {
        #[doc = #doc]
        #[derive(::core::default::Default)]
        #[allow(dead_code, non_snake_case, clippy::option_option, clippy::struct_field_names)]
        #visibility struct #draft { #(#fields,)* }

        const _: () = {
            use ::protobase::__private::draft as __draft;
            #[allow(unused_imports)]
            use __draft::Unwritable as _;

            #[automatically_derived]
            impl __draft::Draft for #draft {
                fn add_cells<'__a>(&'__a self, __cells: &mut ::std::vec::Vec<__draft::Cell<'__a>>) {
                    #(#cells;)*
                }
            }

            #[automatically_derived]
            impl ::core::clone::Clone for #draft where #(for<'__a> #may_not_clone: ::core::clone::Clone,)* {
                fn clone(&self) -> Self {
                    Self { #(#names: ::core::clone::Clone::clone(&self.#names),)* }
                }
            }

            #[automatically_derived]
            impl ::core::fmt::Debug for #draft {
                fn fmt(&self, __f: &mut ::core::fmt::Formatter<'_>) -> ::core::fmt::Result {
                    __draft::debug(__f, #label, &[#(#debugged),*])
                }
            }
        };
    }
}

fn is_drafted(member: &Member<'_>) -> bool {
    let diesel = Foreign::read(&member.syntax.attrs, "diesel");
    let is_column = diesel.find("embed").is_none() && diesel.find("select_expression").is_none();
    is_column || member.role == Role::Embedded
}

/// The statement that adds a member's cells.
fn cell(record: &Record<'_>, member: &Member<'_>) -> TokenStream {
    let Member { name, ident, column, role, .. } = member;
    let add = |column: TokenStream| {
        let slot = quote!(__draft::Slot::<#column, _>::new(#name, &self.#ident));
        match Foreign::read(&member.syntax.attrs, "diesel").value::<Type>("serialize_as") {
            Some(ty) => quote!(#slot.serialize_as::<#ty>().add_to(__cells)),
            None => quote!(#slot.add_to(__cells)),
        }
    };
    match role {
        Role::Embedded => quote!(__draft::Draft::add_cells(&self.#ident, __cells)),
        // It need not have a column. If it has, the inner import shadows the stand-in.
        Role::Skipped => {
            let (table, add) = (&record.table, add(quote!(#column)));
            quote!({
                #[allow(dead_code, non_camel_case_types)]
                struct #column;
                {
                    #[allow(unused_imports, clippy::wildcard_imports)]
                    use #table::columns::*;
                    #add
                }
            })
        }
        _ => add(record.column(member)),
    }
}
