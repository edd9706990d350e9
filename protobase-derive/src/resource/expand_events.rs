//! A constant for each event.

use proc_macro2::TokenStream;
use quote::quote;
use syn::ext::IdentExt;

use super::Model;
use super::event::{Event, FieldName, Occasion};
use crate::errors::Errors;
use crate::filter;
use crate::spans::at_user_tokens;

pub fn constants(Model { record, events, .. }: &Model<'_>, errors: &mut Errors) -> TokenStream {
    let (model, visibility) = (record.model, record.visibility);
    let model = quote!(#model);
    let constants = events.iter().map(|event| {
        let (constant, doc, value) = (event.constant(), doc(event), value(&model, event, errors));
        quote! {
            #[doc = #doc]
            #visibility const #constant: ::protobase::EventType<Self> = #value;
        }
    });
    let fields = events.iter().flat_map(|event| event.changed.iter().flatten());
    let checks = fields.map(|field| {
        let path = filter::path(&segments(field), "");
        let span = field.0.last().map_or_else(proc_macro2::Span::call_site, syn::Ident::span);
        at_user_tokens(
            span,
            quote!(::protobase::__private::check_changed),
            quote!(<#model as ::protobase::Resource>::MEMBERS, #path),
        )
    });
    quote! {
        impl #model { #(#constants)* }
        #(const _: () = #checks;)*
    }
}

fn value(model: &TokenStream, event: &Event, errors: &mut Errors) -> TokenStream {
    let name = &event.name;
    let on = |operation| quote!(::protobase::EventType::<Self>::on(#name, ::protobase::Operation::#operation));
    let mut value = match event.occasion {
        Occasion::Created => on(quote!(Create)),
        Occasion::Updated => on(quote!(Update)),
        Occasion::Deleted => on(quote!(Delete)),
        Occasion::Undeleted => on(quote!(Undelete)),
        Occasion::Becomes => quote!(::protobase::EventType::<Self>::becomes(#name)),
    };
    for (method, text) in [(quote!(from), &event.from), (quote!(when), &event.when)] {
        let condition = text.as_ref().map(|text| filter::compile(model, text, errors));
        value.extend(condition.map(|condition| quote!(.#method(#condition))));
    }
    if let Some(fields) = &event.changed {
        let names = fields.iter().map(|field| segments(field).join("."));
        value.extend(quote!(.changed(&[#(#names),*])));
    }
    if let Some(code) = &event.code {
        // A typed `let` makes a wrong signature one plain mismatch, at the user's function.
        value.extend(quote!(.matching({
            let __code: fn(&::protobase::Change<Self>) -> ::core::primitive::bool = #code;
            __code
        })));
    }
    value
}

fn segments(field: &FieldName) -> Vec<String> {
    field.0.iter().map(|segment| segment.unraw().to_string()).collect()
}

fn doc(event: &Event) -> String {
    let code =
        |text: String| format!("`` {} ``", text.split_whitespace().collect::<Vec<_>>().join(" "));
    let fields = |fields: &Vec<FieldName>| {
        fields.iter().map(|field| code(segments(field).join("."))).collect::<Vec<_>>().join(" or ")
    };
    let clauses = [
        event.from.as_ref().map(|filter| format!(" from {}", code(filter.value()))),
        event.when.as_ref().map(|filter| format!(" so that {}", code(filter.value()))),
        event.changed.as_ref().map(|changed| format!(", with a change to {}", fields(changed))),
        event.code.as_ref().map(|_| ", and its `match` function agreed".into()),
    ];
    let (verb, end) = match event.occasion {
        Occasion::Becomes => ("created or updated", ", which did not hold before"),
        other => (other.word(), ""),
    };
    format!(
        "The event `{}`: a record was {verb}{}{end}.",
        event.name,
        clauses.into_iter().flatten().collect::<String>()
    )
}
