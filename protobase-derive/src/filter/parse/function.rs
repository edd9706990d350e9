//! `isNull`, `in`, `regex` and `now`.

use super::comparison::without_wildcards;
use super::{Parsed, Parser};
use crate::filter::lex::Token;
use crate::filter::syntax::{Expression, Mistake, Name, Operand, Operator};
use crate::literal::Literal;
use crate::suggest::remedy;

const FUNCTIONS: [&str; 4] = ["in", "isNull", "now", "regex"];

impl Parser<'_> {
    /// Whether a function starts here. `flag (a OR b)`, with its space, is two conditions.
    pub(super) fn is_call(&self) -> bool {
        self.peek(1) == &Token::Symbol("(")
            && (self.place().end == self.tokens[self.at + 1].1.start
                || FUNCTIONS.iter().any(|name| self.is_word(0, name)))
    }

    /// A function that is a condition.
    pub(super) fn call(&mut self) -> Parsed<Expression> {
        let (form, arguments): (_, fn(&mut Self, Name) -> Parsed<Expression>) = match () {
            () if self.is_word(0, "isNull") => ("isNull(field)", |_, field| {
                Ok(Expression::Test(field, Operator::IsNull, Vec::new()))
            }),
            () if self.is_word(0, "in") => ("in(field, value, …)", Self::one_of),
            () if self.is_word(0, "regex") => ("regex(field, 'pattern')", Self::regex),
            () => return Err(self.unknown_function()),
        };
        self.at += 2;
        let parsed = self.name().and_then(|field| arguments(self, field));
        let closed = parsed
            .and_then(|call| if self.eat(")") { Ok(call) } else { Err(self.expected("`)`")) });
        closed.map_err(|mistake| Mistake {
            message: format!("{}; write it as `{form}`", mistake.message),
            ..mistake
        })
    }

    fn one_of(&mut self, field: Name) -> Parsed<Expression> {
        let (mut terms, mut null) = (Vec::new(), false);
        self.comma()?;
        loop {
            match self.term("a value")? {
                term if term.value == Operand::Null => null = true,
                term => terms.push(without_wildcards(term)),
            }
            if !self.eat(",") || self.peek(0) == &Token::Symbol(")") {
                break;
            }
        }
        let is_null = null.then(|| Expression::Test(field.clone(), Operator::IsNull, Vec::new()));
        let is_equal =
            (!terms.is_empty()).then_some(Expression::Test(field, Operator::Equal, terms));
        Ok(Expression::Any(is_equal.into_iter().chain(is_null).collect()))
    }

    fn regex(&mut self, field: Name) -> Parsed<Expression> {
        self.comma()?;
        let (&Token::Quoted(pattern), place) = (self.peek(0), self.place()) else {
            return Err(self.expected("a pattern in quotes"));
        };
        self.at += 1;
        // The regex crate reads `\'` and `\"` as the quotes themselves, so no escape is undone.
        Ok(match regex::Regex::new(pattern) {
            Ok(_) => Expression::Regex(field, pattern.into()),
            Err(error) => {
                let error = error.to_string();
                let reason = error.rsplit("error: ").next().unwrap_or_default();
                self.note(&place, format!("this is not a valid regex: {reason}"))
            }
        })
    }

    fn comma(&mut self) -> Parsed<()> {
        if self.eat(",") { Ok(()) } else { Err(self.expected("`,`")) }
    }

    /// `now()` and what is added to it, in nanoseconds.
    pub(super) fn now(&mut self) -> Parsed<i128> {
        if !self.is_word(0, "now") {
            return Err(self.unknown_function());
        }
        self.at += 2;
        if !self.eat(")") {
            return Err(self.expected("`)`, since `now()` takes nothing"));
        }
        let mut offset = 0;
        loop {
            offset += match (self.peek(0), self.peek(1)) {
                (Token::Symbol("+"), Token::Bare(Literal::Duration(nanos))) => *nanos,
                (Token::Symbol("-"), Token::Bare(Literal::Duration(nanos))) => -nanos,
                (Token::Symbol("+"), _)
                | (Token::Symbol("-"), Token::Bare(_) | Token::Quoted(_)) => {
                    self.at += 1;
                    return Err(self.expected("a duration such as 90s, 15m, 12h or 7d"));
                }
                _ => return Ok(offset),
            };
            self.at += 2;
        }
    }

    fn unknown_function(&self) -> Mistake {
        let name = &self.text[self.place()];
        let message = if self.is_word(0, "search") || self.is_word(0, "similar") {
            format!(
                "`{name}()` needs the database, and a filter sees only the captured record; use `regex(field, '…')`, `field = '*text*'` or a `match` function"
            )
        } else if FUNCTIONS.iter().any(|known| self.is_word(0, known)) {
            format!(
                "`{name}()` is a condition, and cannot be compared; to negate it, write `NOT {name}(…)`"
            )
        } else {
            format!("unknown function `{name}`; {}", remedy(name, FUNCTIONS))
        };
        Mistake::new(&self.place(), message)
    }
}
