//! Recursive descent over a filter's tokens: here `AND`, `OR`, `NOT` and parentheses.
//!
//! A mistake that leaves the structure clear is noted, and parsing goes on. Any other ends it.

mod comparison;
mod function;

use super::lex::{Token, lex};
use super::syntax::{Expression, Mistake, Place};

pub const LONGEST: usize = 10_000;
pub const DEEPEST: usize = 64;

type Parsed<T> = Result<T, Mistake>;

/// The filter, as far as it could be read, and its mistakes.
pub fn parse(text: &str) -> (Expression, Vec<Mistake>) {
    let mut mistakes = Vec::new();
    let parsed = match text.char_indices().nth(LONGEST) {
        Some((at, _)) => {
            let message =
                format!("a filter can have at most {LONGEST} characters; use a `match` function");
            Err(Mistake::new(&(at..text.len()), message))
        }
        None => lex(text)
            .and_then(|tokens| Parser { text, tokens, at: 0, mistakes: &mut mistakes }.whole()),
    };
    let expression = parsed.unwrap_or_else(|mistake| {
        mistakes.push(mistake);
        Expression::Mistaken
    });
    (expression, mistakes)
}

struct Parser<'a> {
    text: &'a str,
    tokens: Vec<(Token<'a>, Place)>,
    at: usize,
    mistakes: &'a mut Vec<Mistake>,
}

#[derive(Clone, Copy, PartialEq)]
enum Join {
    And,
    Or,
}

impl Join {
    fn word(self) -> &'static str {
        if self == Self::And { " AND " } else { " OR " }
    }
}

impl<'a> Parser<'a> {
    fn whole(mut self) -> Parsed<Expression> {
        if self.peek(0) == &Token::End {
            return Err(Mistake::new(
                &self.place(),
                "the filter is empty; write a condition such as `total > 1000`",
            ));
        }
        let expression = self.chain(0)?;
        match self.peek(0) {
            Token::End => Ok(expression),
            _ => Err(Mistake::new(&self.place(), "this `)` closes nothing")),
        }
    }

    /// Conditions joined by `AND`, or by `OR`. As in AIP-160, a space alone is an `AND`.
    fn chain(&mut self, depth: usize) -> Parsed<Expression> {
        let (mut parts, mut sources, mut joins) =
            (Vec::new(), Vec::new(), Vec::<(Join, Place)>::new());
        loop {
            let start = self.place();
            parts.push(self.unary(depth)?);
            sources.push(&self.text[self.since(&start)]);
            if matches!(self.peek(0), Token::End | Token::Symbol(")")) {
                break;
            }
            let place = self.place();
            joins.push((self.join()?, place));
        }
        let Some(&(first, _)) = joins.first() else { return Ok(parts.remove(0)) };
        if let Some((_, place)) = joins.iter().find(|(join, _)| *join != first) {
            let joins: Vec<Join> = joins.iter().map(|(join, _)| *join).collect();
            let message = format!(
                "`AND` and `OR` are mixed without parentheses\nwrite the reading that you mean:\n    \
                 as in SQL:      {}\n    as in AIP-160:  {}",
                reading(&sources, &joins, Join::And),
                reading(&sources, &joins, Join::Or),
            );
            self.mistakes.push(Mistake::new(place, message));
        }
        Ok(if first == Join::And { Expression::All(parts) } else { Expression::Any(parts) })
    }

    fn join(&mut self) -> Parsed<Join> {
        let spaced = self.text[..self.place().start].ends_with(char::is_whitespace);
        if self.eat_word("or") {
            Ok(Join::Or)
        } else if self.eat_word("and")
            || spaced && matches!(self.peek(0), Token::Word(_) | Token::Symbol("(" | "-"))
        {
            Ok(Join::And)
        } else {
            Err(self.expected("`AND`, `OR` or the end of the filter"))
        }
    }

    fn unary(&mut self, depth: usize) -> Parsed<Expression> {
        let start = self.place();
        let minus = self.peek(0) == &Token::Symbol("-") && !matches!(self.peek(1), Token::Bare(_));
        let negated = minus || self.is_word(0, "not");
        if !negated && self.peek(0) != &Token::Symbol("(") {
            return self.condition();
        }
        if depth == DEEPEST {
            return Err(Mistake::new(
                &start,
                format!("a filter can nest at most {DEEPEST} levels; use a `match` function"),
            ));
        }
        self.at += 1;
        if negated {
            return Ok(Expression::Not(Box::new(self.unary(depth + 1)?)));
        }
        let inner = self.chain(depth + 1)?;
        if self.eat(")") {
            Ok(inner)
        } else {
            Err(Mistake::new(&start, "this `(` is never closed"))
        }
    }

    fn peek(&self, ahead: usize) -> &Token<'a> {
        self.tokens.get(self.at + ahead).map_or(&Token::End, |(token, _)| token)
    }

    /// Of the next token.
    fn place(&self) -> Place {
        self.tokens[self.at].1.clone()
    }

    /// From `start` to the last token that was taken.
    fn since(&self, start: &Place) -> Place {
        start.start..self.tokens[self.at - 1].1.end
    }

    fn is_word(&self, ahead: usize, keyword: &str) -> bool {
        matches!(self.peek(ahead), Token::Word(word) if word.eq_ignore_ascii_case(keyword))
    }

    fn eat_word(&mut self, keyword: &str) -> bool {
        let found = self.is_word(0, keyword);
        self.at += usize::from(found);
        found
    }

    fn eat(&mut self, symbol: &'static str) -> bool {
        let found = self.peek(0) == &Token::Symbol(symbol);
        self.at += usize::from(found);
        found
    }

    fn expected(&self, what: &str) -> Mistake {
        let ends = if self.peek(0) == &Token::End { ", but the filter ends" } else { "" };
        Mistake::new(&self.place(), format!("expected {what}{ends}"))
    }

    fn note(&mut self, place: &Place, message: impl Into<String>) -> Expression {
        self.mistakes.push(Mistake::new(place, message));
        Expression::Mistaken
    }
}

/// The chain with parentheses around each run of `tight`.
fn reading(parts: &[&str], joins: &[Join], tight: Join) -> String {
    let is_tight = |at: Option<usize>| at.and_then(|at| joins.get(at)) == Some(&tight);
    let mut text = String::new();
    for (at, part) in parts.iter().enumerate() {
        let (before, after) = (is_tight(at.checked_sub(1)), is_tight(Some(at)));
        text += if after && !before { "(" } else { "" };
        text += part;
        text += if before && !after { ")" } else { "" };
        text += joins.get(at).map_or("", |join| join.word());
    }
    text
}
