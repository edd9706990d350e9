//! Writing for people and for programs. Stored text goes through [`plain`] before it is shown.

use std::fmt::{Display, Write as _};
use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;

use anyhow::Result;
use comfy_table::{Attribute, Cell, ContentArrangement, Table, presets};
use console::style;

/// Text that cannot steer a terminal or pose as another line: such characters become escapes.
pub fn plain(text: impl Display) -> String {
    escape(&text.to_string(), |c, out| out.extend(c.escape_default()))
}

fn escape(text: &str, write: impl Fn(char, &mut String)) -> String {
    // Unlike `all`, this is vectorised.
    if text.bytes().fold(true, |so_far, byte| so_far & matches!(byte, b' '..=b'~')) {
        return text.into();
    }
    let mut out = String::with_capacity(text.len());
    for c in text.chars() {
        let reorders = matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if c.is_control() || reorders { write(c, &mut out) } else { out.push(c) }
    }
    out
}

/// The start of a long text.
pub fn shortened(text: &str, characters: usize) -> String {
    match text.char_indices().nth(characters) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.into(),
    }
}

/// A number and its noun: `1 job`, `1,200 jobs`.
pub fn count(number: u64, noun: &str) -> String {
    format!("{} {noun}{}", indicatif::HumanCount(number), if number == 1 { "" } else { "s" })
}

/// Prints a line. Unlike `println!`, it does not panic when the reader has gone.
pub fn line(text: impl Display) -> Result<()> {
    Ok(writeln!(io::stdout().lock(), "{text}")?)
}

/// Prints a value as one line of JSON.
pub fn json(value: &impl serde::Serialize) -> Result<()> {
    line(json_text(value)?)
}

pub fn json_text(value: &impl serde::Serialize) -> Result<String> {
    // JSON escapes only the first 32 control characters; between tokens they are white space.
    Ok(escape(&serde_json::to_string(value)?, |c, out| match c {
        '\n' | '\r' | '\t' => out.push(' '),
        _ => drop(write!(out, "\\u{:04x}", u32::from(c))),
    }))
}

/// Prints a remark beside the output proper.
pub fn note(text: impl Display) {
    let _ = writeln!(io::stderr(), "{}", style(plain(text)).for_stderr().dim());
}

/// A cell of a [`table`].
pub fn cell(text: impl Display) -> Cell {
    Cell::new(plain(text))
}

/// Prints rows under a heading, wrapped to the terminal if there is one.
pub fn table(heading: &[&str], rows: impl IntoIterator<Item = Vec<Cell>>) -> Result<()> {
    let mut table = Table::new();
    table.load_style(presets::NOTHING);
    if io::stdout().is_terminal() {
        table.set_content_arrangement(ContentArrangement::Dynamic);
    }
    if !console::colors_enabled() {
        table.force_no_tty().set_width(console::Term::stdout().size().1);
    }
    let title = |title: &&str| Cell::new(title.to_uppercase()).add_attribute(Attribute::Bold);
    table.set_header(heading.iter().map(title)).add_rows(rows);
    table.column_iter_mut().for_each(|column| _ = column.set_padding((0, 2)));
    line(table.trim_fmt())
}

/// Reports an error on one line.
pub fn failure(error: &anyhow::Error, code: ExitCode) -> ExitCode {
    if error.downcast_ref::<io::Error>().is_some_and(|e| e.kind() == io::ErrorKind::BrokenPipe) {
        return ExitCode::SUCCESS;
    }
    let message = format!("{error:#}");
    let message = plain(message.lines().map(str::trim).collect::<Vec<_>>().join(" "));
    let _ = writeln!(io::stderr(), "{} {message}", style("error:").for_stderr().red().bold());
    code
}

#[cfg(test)]
mod tests {
    #[test]
    fn stored_text_cannot_steer_the_terminal() {
        assert_eq!(super::plain("é\x1b[2J\n\u{9b}\u{202e}"), r"é\u{1b}[2J\n\u{9b}\u{202e}");
    }
}
