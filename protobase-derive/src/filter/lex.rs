//! Splits a filter into tokens.

use super::syntax::{Mistake, Place};
use crate::literal::{Literal, duration};

#[derive(Debug, Clone, PartialEq)]
pub enum Token<'a> {
    /// With its `r#`, which keeps a field's name from being a keyword.
    Word(&'a str),
    /// A number, a duration, or a date without quotes.
    Bare(Literal),
    /// What is between the quotes, with its escapes.
    Quoted(&'a str),
    Symbol(&'static str),
    End,
}

/// Longer ones first.
const SYMBOLS: [&str; 14] =
    ["!=", "<=", ">=", "=", "<", ">", ":", "(", ")", ",", ".", "*", "+", "-"];

/// What other languages use, and what to write instead.
const FOREIGN: [(&str, &str); 7] = [
    ("==", "`=`"),
    ("<>", "`!=`"),
    ("&&", "`AND`"),
    ("||", "`OR`"),
    ("=~", "`regex(field, '…')`"),
    ("~", "`regex(field, '…')`"),
    ("=>", "`>=`"),
];

/// The tokens, ending with [`Token::End`].
pub fn lex(text: &str) -> Result<Vec<(Token<'_>, Place)>, Mistake> {
    let mut tokens = Vec::new();
    let mut rest = text.trim_start();
    while let Some(first) = rest.chars().next() {
        let start = text.len() - rest.len();
        let (token, length) = token(first, rest)
            .map_err(|(length, message)| Mistake::new(&(start..start + length), message))?;
        tokens.push((token, start..start + length));
        rest = rest[length..].trim_start();
    }
    let end = text.trim_end().len();
    tokens.push((Token::End, end..end));
    Ok(tokens)
}

/// The token at the start of `rest` or a message, each with its length.
fn token(first: char, rest: &str) -> Result<(Token<'_>, usize), (usize, String)> {
    let run = |within: &dyn Fn(char) -> bool| rest.find(|c| !within(c)).unwrap_or(rest.len());
    if first == '\'' || first == '"' {
        let length = quoted_length(first, rest)
            .ok_or((rest.len(), format!("this string needs its closing {first}")))?;
        return Ok((Token::Quoted(&rest[1..length - 1]), length));
    }
    if first.is_ascii_digit() {
        if let [b'0'..=b'9', b'0'..=b'9', b'0'..=b'9', b'0'..=b'9', b'-', ..]
        | [_, b'0'..=b'9', b':', ..] = rest.as_bytes()
        {
            let length = run(&|c| c.is_ascii_alphanumeric() || "-+:.".contains(c));
            return Ok((Token::Bare(Literal::Text(rest[..length].into())), length));
        }
        let length = amount_length(rest);
        return amount(&rest[..length])
            .map(|literal| (Token::Bare(literal), length))
            .map_err(|message| (length, message));
    }
    if first.is_alphabetic() || first == '_' {
        let raw = if rest.starts_with("r#") { 2 } else { 0 };
        let length = rest[raw..]
            .find(|c: char| !c.is_alphanumeric() && c != '_')
            .map_or(rest.len(), |end| raw + end);
        return Ok((Token::Word(&rest[..length]), length));
    }
    if let Some((foreign, ours)) = FOREIGN.iter().find(|(foreign, _)| rest.starts_with(foreign)) {
        return Err((foreign.len(), format!("write {ours} in place of `{foreign}`")));
    }
    if let Some(symbol) = SYMBOLS.iter().find(|symbol| rest.starts_with(**symbol)) {
        return Ok((Token::Symbol(symbol), symbol.len()));
    }
    let message = match first {
        '!' => "write `NOT` in place of `!`".into(),
        '‘' | '’' | '“' | '”' | '`' => "strings take straight quotes: ' or \"".into(),
        other => format!("a filter cannot have `{}` outside a string", other.escape_debug()),
    };
    Err((first.len_utf8(), message))
}

fn quoted_length(quote: char, rest: &str) -> Option<usize> {
    let mut chars = rest.char_indices().skip(1);
    loop {
        match chars.next()? {
            (_, '\\') => drop(chars.next()),
            (at, c) if c == quote => return Some(at + 1),
            _ => {}
        }
    }
}

fn amount_length(rest: &str) -> usize {
    let ends = |&(at, c): &(usize, char)| {
        let exponent_sign = "+-".contains(c) && rest[..at].ends_with(['e', 'E']);
        !(c.is_ascii_alphanumeric() || "._".contains(c) || exponent_sign)
    };
    rest.char_indices().find(ends).map_or(rest.len(), |(at, _)| at)
}

fn amount(text: &str) -> Result<Literal, String> {
    if text.contains(|c: char| c.is_alphabetic() && !"eE".contains(c)) {
        let message = || {
            format!(
                "`{text}` is neither a number nor a duration, whose units are ms, s, m, h, d and w"
            )
        };
        return duration(text).map(Literal::Duration).ok_or_else(message);
    }
    Literal::number(text)
}

/// A string's text, split at each star that is not escaped.
pub fn unescape(quoted: &str) -> Vec<String> {
    let (mut parts, mut part) = (Vec::new(), String::new());
    let mut chars = quoted.chars();
    while let Some(c) = chars.next() {
        match c {
            '*' => parts.push(std::mem::take(&mut part)),
            '\\' => match chars.next() {
                Some(escaped @ ('\\' | '\'' | '"' | '*')) => part.push(escaped),
                other => part.extend([c].into_iter().chain(other)),
            },
            _ => part.push(c),
        }
    }
    parts.push(part);
    parts
}
