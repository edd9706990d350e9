//! Comparisons, and the values on their two sides.

use super::{Parsed, Parser};
use crate::filter::lex::{Token, unescape};
use crate::filter::syntax::{Expression, Mistake, Name, Operand, Operator, Term};
use crate::literal::Literal;

impl Parser<'_> {
    pub(super) fn condition(&mut self) -> Parsed<Expression> {
        if matches!(self.peek(0), Token::Word(_)) && self.is_call() && !self.is_word(0, "now") {
            return self.call();
        }
        let left = self.term("a condition")?;
        let operator_place = self.place();
        let (operator, negated) = match self.peek(0) {
            Token::Symbol("=") => (Operator::Equal, false),
            Token::Symbol("!=") => (Operator::Equal, true),
            Token::Symbol("<") => (Operator::Less, false),
            Token::Symbol("<=") => (Operator::LessOrEqual, false),
            Token::Symbol(">") => (Operator::Greater, false),
            Token::Symbol(">=") => (Operator::GreaterOrEqual, false),
            Token::Symbol(":") => (Operator::Has, false),
            _ => return self.lone(left),
        };
        self.at += 1;
        if let (Operator::Has, Operand::Field(field)) = (operator, &left.value)
            && self.eat("*")
        {
            return Ok(Expression::Test(field.clone(), Operator::Present, Vec::new()));
        }
        if self.peek(0) == &Token::Symbol("(") {
            return Err(self.expected(
                "one value, without parentheses; for any of several, write `in(field, value, …)`",
            ));
        }
        let right = self.term("a value or a field")?;
        let test = match (&left.value, &right.value) {
            (Operand::Field(field), _) => self.test(field.clone(), operator, right),
            (_, Operand::Field(field)) if operator != Operator::Has => {
                self.test(field.clone(), operator.mirrored(), left)
            }
            (_, Operand::Field(_)) => {
                self.note(&operator_place, "`:` takes the field first, as in `tags:'new'`")
            }
            _ => self.note(
                &self.since(&left.place),
                "one side of a comparison must be a field, without quotes",
            ),
        };
        Ok(if negated { Expression::Not(Box::new(test)) } else { test })
    }

    fn test(&mut self, field: Name, operator: Operator, term: Term) -> Expression {
        match (operator, &term.value) {
            (Operator::Equal, Operand::Null) => {
                Expression::Test(field, Operator::IsNull, Vec::new())
            }
            (_, Operand::Null) => self.note(&term.place, "null goes only with `=` and `!=`"),
            (Operator::Equal, _) => Expression::Test(field, operator, vec![term]),
            _ => Expression::Test(field, operator, vec![without_wildcards(term)]),
        }
    }

    /// A term that no operator follows.
    fn lone(&mut self, term: Term) -> Parsed<Expression> {
        let Operand::Field(field) = term.value else {
            return Err(Mistake::new(
                &term.place,
                "a value alone is not a condition, and filters do not search; compare a field with it",
            ));
        };
        let name = &self.text[field.place.clone()];
        let after_not = usize::from(self.is_word(0, "not"));
        let sql = [
            ("is", format!("`{name} = null` or `{name} != null`")),
            ("in", format!("`in({name}, …)`")),
            ("like", format!("`{name} = 'text*'`")),
            ("ilike", format!("`regex({name}, '(?i)…')`")),
            ("between", format!("`{name} >= … AND {name} <= …`")),
        ];
        if let Some((word, ours)) = sql.iter().find(|(word, _)| self.is_word(after_not, word)) {
            let place = &self.tokens[self.at + after_not].1;
            return Err(Mistake::new(
                place,
                format!("filters have no `{}`; write {ours}", word.to_uppercase()),
            ));
        }
        let arithmetic = matches!(self.peek(0), Token::Symbol("+" | "*"))
            || matches!((self.peek(0), self.peek(1)), (Token::Symbol("-"), Token::Bare(_)));
        match self.peek(0) {
            _ if arithmetic => Err(Mistake::new(
                &self.place(),
                "filters have no arithmetic but `now() + 7d` and `now() - 7d`; use a `match` function",
            )),
            Token::Bare(_) | Token::Quoted(_) => {
                Err(self.expected("an operator, such as `=` or `>`"))
            }
            _ => Ok(Expression::Test(field, Operator::IsTrue, Vec::new())),
        }
    }

    pub(super) fn term(&mut self, expected: &str) -> Parsed<Term> {
        let start = self.place();
        let (value, tokens) = match (self.peek(0), self.peek(1)) {
            (Token::Bare(literal), _) => (Operand::Literal(literal.clone()), 1),
            (Token::Symbol("-"), Token::Bare(Literal::Number(digits))) => {
                (Operand::Literal(Literal::Number(format!("-{digits}"))), 2)
            }
            (Token::Symbol("-"), Token::Bare(Literal::Duration(nanos))) => {
                (Operand::Literal(Literal::Duration(-nanos)), 2)
            }
            (Token::Quoted(quoted), _) => match unescape(quoted) {
                parts if parts.len() > 1 => (Operand::Starred(parts), 1),
                parts => (Operand::Literal(Literal::Text(parts.concat())), 1),
            },
            _ if self.is_word(0, "true") => (Operand::Literal(Literal::Bool(true)), 1),
            _ if self.is_word(0, "false") => (Operand::Literal(Literal::Bool(false)), 1),
            _ if self.is_word(0, "null") => (Operand::Null, 1),
            _ if self.is_word(0, "and") || self.is_word(0, "or") => {
                return Err(self.expected(expected));
            }
            (Token::Word(_), _) if self.is_call() => (Operand::Now(self.now()?), 0),
            (Token::Word(_), _) => (Operand::Field(self.name()?), 0),
            _ => return Err(self.expected(expected)),
        };
        self.at += tokens;
        Ok(Term { value, place: self.since(&start) })
    }

    pub(super) fn name(&mut self) -> Parsed<Name> {
        let (start, mut segments) = (self.place(), Vec::new());
        loop {
            segments.push(match self.peek(0) {
                Token::Word(word) => word.trim_start_matches("r#").into(),
                Token::Quoted(key) if !segments.is_empty() => unescape(key).join("*"),
                _ if segments.is_empty() => return Err(self.expected("a field, without quotes")),
                _ => return Err(self.expected("a name, or a key in quotes")),
            });
            self.at += 1;
            if !self.eat(".") {
                return Ok(Name { segments, place: self.since(&start) });
            }
        }
    }
}

/// The term with its stars as plain text.
pub(super) fn without_wildcards(term: Term) -> Term {
    match term.value {
        Operand::Starred(parts) => {
            Term { value: Operand::Literal(Literal::Text(parts.join("*"))), ..term }
        }
        _ => term,
    }
}
