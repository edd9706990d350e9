use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Error, FnArg, Ident, ImplItemFn, ItemImpl, PatType, Result, ReturnType, Signature};

use super::attribute::{On, Pattern};
use super::grammar::Phase;

pub fn into_listeners(block: &ItemImpl, listeners: &[TokenStream]) -> TokenStream {
    let ty = &block.self_ty;
    let (generics, _, _) = block.generics.split_for_impl();
    let bounds = block.generics.where_clause.iter().flat_map(|clause| &clause.predicates);
    let (this, list) = (local("this"), local("list"));
    let shareable =
        quote_spanned!(ty.span()=> #ty: ::core::marker::Send + ::core::marker::Sync + 'static);
    quote! {
        #[automatically_derived]
        impl #generics ::protobase::listeners::IntoListeners for #ty where #(#bounds,)* #shareable {
            fn into_listeners(self) -> ::std::vec::Vec<::protobase::listeners::Listener> {
                let #this = ::std::sync::Arc::new(self);
                let mut #list = ::std::vec::Vec::new();
                #(#listeners)*
                #list
            }
        }
    }
}

/// The statement that adds one `#[on]` to the list.
pub fn listener(on: &On, method: &ImplItemFn) -> Result<TokenStream> {
    // A context of the wrong type is then reported at the parameter.
    let parameter = check_signature(&method.sig)?.ty.span();
    let context = Ident::new("context", Span::mixed_site().located_at(parameter));
    let (this, list, name) = (local("this"), local("list"), &method.sig.ident);
    let receiver = method.sig.receiver().map(|_| quote!(&#this,));
    let call = quote!(Self::#name(#receiver #context));
    let body = match &method.sig.output {
        ReturnType::Default => quote!({ #call; ::core::result::Result::Ok(()) }),
        ReturnType::Type(_, output) => {
            quote_spanned!(output.span()=> ::protobase::__private::ListenerOutput::into_result(#call))
        }
    };
    let pattern = pattern(&on.pattern);
    let priority = on.priority.iter();
    let blocking = on.blocking.iter();
    let once = (on.once == Some(true)).then(|| quote!(.once()));
    let conditions = method.attrs.iter().filter(|attribute| attribute.path().is_ident("cfg"));
    Ok(quote! {
        #(#conditions)*
        {
            let #this = ::std::sync::Arc::clone(&#this);
            #list.push(
                ::protobase::listeners::Listener::on(#pattern, move |#context| #body)
                    #(.priority(#priority))* #(.blocking(#blocking))* #once
            );
        }
    })
}

/// Gives the context's parameter.
fn check_signature(signature: &Signature) -> Result<&PatType> {
    if let Some(keyword) = signature.asyncness {
        let message = "a listener is not `async`: call your runtime's `block_on` or `spawn` in it";
        return Err(Error::new_spanned(keyword, message));
    }
    if let Some(receiver) = signature.receiver()
        && quote!(#receiver).to_string() != quote!(&self).to_string()
    {
        let message = "a listener takes `&self`, since threads share it: keep state in a `Mutex`";
        return Err(Error::new_spanned(receiver, message));
    }
    let mut parameters = signature.inputs.iter().filter_map(|input| match input {
        FnArg::Typed(parameter) => Some(parameter),
        FnArg::Receiver(_) => None,
    });
    match (parameters.next(), parameters.next()) {
        (Some(context), None) => Ok(context),
        _ => Err(Error::new_spanned(
            &signature.ident,
            "a listener takes one context, as in `fn log(&self, ctx: &mut AnyContext)`",
        )),
    }
}

fn pattern(pattern: &Pattern) -> TokenStream {
    let listeners = quote!(::protobase::listeners);
    // The types and variants there are named as the grammar's variants are.
    let named = |variant: &dyn std::fmt::Debug| format_ident!("{}", format!("{variant:?}"));
    let function =
        |variant: &dyn std::fmt::Debug| format_ident!("{}", format!("{variant:?}").to_lowercase());
    match pattern {
        Pattern::Custom(event) => quote!(#listeners::custom::<#event>()),
        Pattern::Named { phase: Phase::Entity, model: Some(model), action: Some(verb) } => {
            let verb = function(verb);
            quote!(#listeners::#verb::<#model>())
        }
        Pattern::Named { phase, model: Some(model), action: Some(operation) } => {
            let (phase, operation) = (function(phase), named(operation));
            quote!(#listeners::#phase::<#model, #listeners::#operation>())
        }
        Pattern::Named { phase, model, action } => {
            let phase = named(phase);
            let model = model.iter();
            let action = action.iter().map(|action| named(action));
            quote! {
                ::protobase::__private::wildcard(#listeners::Phase::#phase)
                    #(.of_model::<#model>())* #(.of_action(#listeners::Action::#action))*
            }
        }
    }
}

fn local(name: &str) -> Ident {
    Ident::new(name, Span::mixed_site())
}
