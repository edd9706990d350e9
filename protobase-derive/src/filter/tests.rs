use proc_macro2::Span;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use quote::quote;
use syn::LitStr;

use super::parse::{DEEPEST, LONGEST, parse};
use crate::errors::Errors;

fn mistakes(text: &str) -> Vec<String> {
    parse(text).1.into_iter().map(|mistake| mistake.message).collect()
}

/// Strings of the language's own pieces, which get much further than random characters.
fn near_filters() -> impl Strategy<Value = String> {
    let pieces = "a b.c r# AND or NOT - + ( ) , . : * = != < >= ' \" \\ 'x*' '(' 1 1e 1e9 -0.5 7d 99999999999w 1.5h 2030-02-30 \
                  '2030-01-31T25:00Z' '12:é' '1.2.3.4/99' 12:30 null true now() now( in( isNull( regex( search( is like é 😀 \0 _";
    let pieces: Vec<&str> =
        pieces.split(' ').chain([" "; 12]).chain(["\n", "\r\n", "a = "]).collect();
    prop::collection::vec(prop::sample::select(pieces), 0..14).prop_map(|pieces| pieces.concat())
}

proptest! {
    #![proptest_config(Config { cases: 20_000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn any_text_gives_rust_or_an_error(text in prop_oneof![4 => near_filters(), 1 => any::<String>()]) {
        let code = super::compile(&quote!(Order), &LitStr::new(&text, Span::call_site()), &mut Errors::default());
        prop_assert!(syn::parse2::<syn::ExprClosure>(code).is_ok());
    }
}

#[test]
fn length_is_limited() {
    let of_length = |length: usize| format!("a = '{}'", "é".repeat(length - 6));
    assert!(mistakes(&of_length(LONGEST)).is_empty());
    assert!(mistakes(&of_length(LONGEST + 1))[0].contains("at most 10000 characters"));
}

#[test]
fn depth_is_limited() {
    for (open, close) in [("(", ")"), ("NOT ", ""), ("-", "")] {
        let nested = |depth: usize| format!("{}a{}", open.repeat(depth), close.repeat(depth));
        assert!(mistakes(&nested(DEEPEST)).is_empty());
        assert!(mistakes(&nested(DEEPEST + 1))[0].contains("at most 64 levels"));
    }
}

#[test]
fn a_space_is_an_and_when_it_meets_an_or() {
    let message = &mistakes("a b OR c AND d")[0];
    assert!(
        message.contains("(a AND b) OR (c AND d)") && message.contains("a AND (b OR c) AND d"),
        "{message}"
    );
}

#[test]
fn parsing_goes_on_after_a_mistake_that_leaves_the_structure_clear() {
    assert_eq!(mistakes("regex(a, '(') AND b > null AND 1 = 2").len(), 3);
}
