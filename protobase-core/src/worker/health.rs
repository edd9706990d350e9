/// Whether a process can do its work, for a readiness probe.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Health {
    problems: Vec<String>,
}

impl Health {
    pub(crate) fn new(problems: Vec<String>) -> Self {
        Self { problems }
    }

    /// Whether there is no problem. A failing handler is not one: restarting would not mend it.
    pub fn is_ready(&self) -> bool {
        self.problems.is_empty()
    }

    /// What is wrong, such as an unreachable database, a part that is held up, or a disabled trigger.
    pub fn problems(&self) -> &[String] {
        &self.problems
    }
}

pub(super) fn describe(problems: impl IntoIterator<Item = (String, String)>) -> Vec<String> {
    problems.into_iter().map(|(part, reason)| format!("{part}: {reason}")).collect()
}

impl std::fmt::Display for Health {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        if self.is_ready() { f.write_str("ready") } else { f.write_str(&self.problems.join("; ")) }
    }
}
