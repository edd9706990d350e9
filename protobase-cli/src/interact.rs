//! Confirmation and progress, on standard error so that the output proper stays clean.

use std::io::{self, IsTerminal, Write};
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::output::plain;

#[derive(clap::Args)]
pub struct Consent {
    /// Do not ask for confirmation
    #[arg(long, short)]
    yes: bool,
}

impl Consent {
    /// Fails unless the user agrees to the action, such as "discard 3 jobs".
    pub fn ask(&self, action: &str) -> Result<()> {
        if self.yes {
            return Ok(());
        }
        if !io::stdin().is_terminal() {
            bail!(
                "this would {action}: pass --yes to confirm, since there is no terminal to ask on"
            );
        }
        write!(io::stderr(), "This will {}. Go on? [y/N] ", plain(action))?;
        let mut answer = String::new();
        io::stdin().read_line(&mut answer)?;
        ensure!(
            ["y", "yes"].contains(&&*answer.trim().to_lowercase()),
            "cancelled: nothing changed"
        );
        Ok(())
    }
}

/// A bar that is drawn only on a terminal, and disappears when it is dropped.
pub fn progress(unit: &str, length: Option<u64>) -> Result<ProgressBar> {
    let template = match length {
        Some(_) => {
            format!("{{bar:30.cyan}} {{human_pos}}/{{human_len}} {unit}, {{eta}} left {{msg}}")
        }
        None => format!("{{spinner}} {{human_pos}} {unit} {{msg}}"),
    };
    let bar = ProgressBar::new(length.unwrap_or(0))
        .with_style(ProgressStyle::with_template(&template)?)
        .with_finish(ProgressFinish::AndClear);
    bar.enable_steady_tick(Duration::from_millis(200));
    Ok(bar)
}

/// Runs work of unknown length under a spinner.
pub fn spinning<T>(doing: &'static str, work: impl FnOnce() -> T) -> T {
    let spinner = ProgressBar::new_spinner().with_message(doing);
    spinner.enable_steady_tick(Duration::from_millis(200));
    let result = work();
    spinner.finish_and_clear();
    result
}
