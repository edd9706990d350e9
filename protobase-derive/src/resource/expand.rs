//! The record, `impl Resource`, and the bytes that the CLI finds in the binary.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};

use syn::ext::IdentExt;

use super::Model;
use super::event::Event;
use super::options::Table;
use crate::record::{Member, Record, Role};
use crate::spans::{at_user_tokens, placed};

pub fn resource(model: &Model<'_>) -> TokenStream {
    let record @ Record { model: ident, ident: record_ident, .. } = &model.record;
    let (definition, codecs, checks) = (record.definition(), record.codecs(), record.checks());
    let (members, functions, table) = (record.members(), record.functions(), record.table_type());
    let (head, key_map, key_checks) = (head(model), key_map(record), key_checks(record));
    let column_check = column_check(record);
    let events = model.events.iter().map(Event::constant);
    // With one span for every use, rustc merges its errors for a missing key.
    let at_model = |tokens| placed(ident.span(), tokens);
    let key = quote! {
        <<#ident as ::protobase::__private::FieldFor<<#table as ::protobase::__private::Table>::PrimaryKey>>::Field as ::protobase::__private::Key>
    };
    let (key_type, key_members) =
        (at_model(quote!(type Key = #key::Type;)), at_model(quote!(#key::MEMBERS)));
    let (call, argument) = (
        at_user_tokens(ident.span(), quote!(#key::encode), quote!(__key)),
        at_model(quote!(&Self::Key)),
    );
    let encode_key = at_model(
        quote!(fn encode_key(__key: #argument) -> ::std::vec::Vec<::std::string::String> { #call }),
    );
    quote! {
        #definition

        const _: () = {
            #codecs
            #key_map

            #[automatically_derived]
            impl ::protobase::Resource for #ident {
                type Record = #record_ident;
                #key_type
                const EVENTS: &'static [::protobase::EventType<Self>] = &[#(Self::#events),*];
                const MEMBERS: &'static [::protobase::__private::Member] = #members;

                #functions

                fn descriptor() -> &'static ::protobase::__private::Descriptor {
                    static __CELL: ::std::sync::OnceLock<::protobase::__private::Descriptor> = ::std::sync::OnceLock::new();
                    ::protobase::__private::describe(&__CELL, &__PROTOBASE_RESOURCE, #table)
                }

                #encode_key
            }

            const __DECLARATION: ::protobase::__private::Declaration = ::protobase::__private::Declaration {
                head: ::core::concat!(::core::module_path!(), "\0", ::core::file!(), "\0", #head),
                key: #key_members,
                members: <#ident as ::protobase::Resource>::MEMBERS,
            };
            #[used]
            static __PROTOBASE_RESOURCE: [::core::primitive::u8; __DECLARATION.size()] = __DECLARATION.encode();

            #checks
            #key_checks
            #column_check
        };
    }
}

/// The words that the library's `scan` reads after the module and the file.
fn head(Model { record, options, events, soft_delete, tenant }: &Model<'_>) -> String {
    let flags = [
        ("history", options.history.is_some()),
        ("rows", options.row_triggers.is_some()),
        ("replica", options.replica.is_some()),
    ];
    let flags: Vec<&str> =
        flags.into_iter().filter_map(|(flag, set)| set.then_some(flag)).collect();
    let events: Vec<&str> = events.iter().map(|event| event.name.as_str()).collect();
    let inferred = Table::default();
    let table = options.table.as_ref().unwrap_or(&inferred);
    [
        &record.model.unraw().to_string(),
        &record.table.to_token_stream().to_string().replace(char::is_whitespace, ""),
        &table.schema,
        &table.name,
        options.name.as_deref().unwrap_or_default(),
        &flags.join(" "),
        soft_delete.as_deref().unwrap_or_default(),
        tenant.as_deref().unwrap_or_default(),
        &events.join(" "),
    ]
    .join("\0")
}

/// Maps each column to its field, so that the table's `PrimaryKey` can pick the key's.
fn key_map(record: &Record<'_>) -> TokenStream {
    let model = record.model;
    let entry = |(at, member): (usize, &Member<'_>)| {
        let column = record.column(member);
        let (ty, codec) = match member.role {
            Role::Visible => (member.syntax.ty.to_token_stream(), member.codec()),
            // Any readable type will do: `key_checks` refuses it as a key, in its own words.
            _ => (quote!(::core::primitive::bool), quote!(::protobase::__private::Plain)),
        };
        let part = quote!(::protobase::__private::KeyPart<#ty, #codec, #at>);
        // The field's type may be less visible than the model, and only a bound may name such a type.
        quote! {
            impl<__Part> ::protobase::__private::FieldFor<#column> for #model
            where #part: ::protobase::__private::Itself<Type = __Part> { type Field = __Part; }
        }
    };
    record.members.iter().enumerate().filter(|(_, member)| member.has_column()).map(entry).collect()
}

fn key_checks(record: &Record<'_>) -> TokenStream {
    let sensitive =
        record.members.iter().enumerate().filter(|(_, member)| member.role == Role::Sensitive);
    let checks = sensitive.map(|(at, member)| {
        at_user_tokens(
            member.ident.span(),
            quote!(::protobase::__private::check_not_key),
            quote!(__DECLARATION.members, __DECLARATION.key, #at),
        )
    });
    quote!(#(const _: () = #checks;)*)
}

/// Only the library can see the columns of an embedded struct.
fn column_check(record: &Record<'_>) -> Option<TokenStream> {
    let embedded = record.members.iter().rfind(|member| member.role == Role::Embedded)?;
    let function = quote!(::protobase::__private::check_distinct_columns);
    let check = at_user_tokens(
        embedded.ident.span(),
        function,
        quote!(__DECLARATION.members, __DECLARATION.members),
    );
    Some(quote!(const _: () = #check;))
}
