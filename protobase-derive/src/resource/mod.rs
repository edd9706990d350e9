//! `#[derive(Resource)]`: attributes → checked model → generated code.

mod event;
mod expand;
mod expand_events;
mod model;
mod options;

use proc_macro2::TokenStream;
use syn::DeriveInput;

pub use model::Model;

use crate::draft;
use crate::errors::Errors;

/// Whatever is sound is still generated beside the errors, so that a mistake causes no others.
pub fn derive(input: &DeriveInput) -> TokenStream {
    let mut errors = Errors::default();
    let mut tokens = TokenStream::new();
    if let Some(model) = Model::read(input, &mut errors) {
        tokens.extend(expand::resource(&model));
        let Model { record, options, .. } = &model;
        tokens.extend(draft::of_resource(record, options.draft.as_ref(), options.patch.as_ref()));
        tokens.extend(expand_events::constants(&model, &mut errors));
    }
    tokens.extend(errors.into_tokens());
    tokens
}

#[cfg(test)]
mod tests {
    #[test]
    fn generated_code() {
        let code = super::derive(&syn::parse_quote! {
            #[diesel(table_name = schema::orders)]
            #[events(becomes("large", "total > 1000"), updated("ibanChanged", changed(iban)))]
            pub struct Order {
                pub id: i32,
                pub total: i64,
                #[resource(sensitive)]
                iban: Option<String>,
            }
        });
        insta::assert_snapshot!(prettyplease::unparse(&syn::parse2(code).unwrap()));
    }
}
