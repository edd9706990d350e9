//! `#[on(pattern, priority = 10, blocking = true, once)]`.

use syn::parse::ParseStream;
use syn::{Attribute, Error, Expr, Ident, LitBool, LitStr, Result, Token, Type};

use super::grammar::{self, Action, Phase};
use crate::attributes::Setting;

pub struct On {
    pub pattern: Pattern,
    pub priority: Option<Expr>,
    pub blocking: Option<bool>,
    pub once: Option<bool>,
}

pub enum Pattern {
    /// The model is spanned at the string, and rustc checks it like any type's name.
    Named {
        phase: Phase,
        model: Option<Ident>,
        action: Option<Action>,
    },
    Custom(Box<Type>),
}

impl On {
    pub fn parse(attribute: &Attribute) -> Result<Self> {
        if attribute.meta.require_list().map_or(true, |list| list.tokens.is_empty()) {
            let message = "say what to listen to, as in `#[on(\"after.Order.create\")]`";
            return Err(Error::new_spanned(attribute, message));
        }
        attribute.parse_args_with(|input: ParseStream| {
            let pattern = Pattern::parse(input)?;
            let mut on = Self { pattern, priority: None, blocking: None, once: None };
            while !input.is_empty() {
                input.parse::<Token![,]>()?;
                if !input.is_empty() {
                    on.set(&input.parse()?)?;
                }
            }
            Ok(on)
        })
    }

    fn set(&mut self, option: &Setting) -> Result<()> {
        let switch = || match option.is_flag() {
            true => Ok(true),
            false => option.value(&format!("{} = true", option.key)).map(|on: LitBool| on.value),
        };
        match option.name().as_str() {
            "priority" => option.once(&mut self.priority, option.value("priority = 10"))?,
            "blocking" => option.once(&mut self.blocking, switch())?,
            "once" => option.once(&mut self.once, switch())?,
            _ => return Err(option.unknown("option", &["priority", "blocking", "once"])),
        }
        let is_before = matches!(self.pattern, Pattern::Named { phase: Phase::Before, .. });
        if is_before && self.blocking == Some(false) {
            return Err(Error::new(option.key.span(), grammar::BEFORE_ALWAYS_BLOCKS));
        }
        Ok(())
    }
}

impl Pattern {
    fn parse(input: ParseStream) -> Result<Self> {
        if !input.peek(LitStr) {
            return Ok(Self::Custom(input.parse()?));
        }
        let literal: LitStr = input.parse()?;
        let (text, span) = (literal.value(), literal.span());
        let parts = grammar::parse(&text).map_err(|message| Error::new(span, message))?;
        let model = parts.model.map(|name| {
            let not_a_name = |_| Error::new(span, format!("{name:?} is not the name of a model"));
            LitStr::new(name, span).parse().map_err(not_a_name)
        });
        Ok(Self::Named { phase: parts.phase, model: model.transpose()?, action: parts.action })
    }
}
