// The grammar of listeners' patterns. `#[on]` uses it at compile time, and the library gets this
// same text through `listener_grammar!`, so it may depend only on `suggest`.

/// When an event happens.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Phase {
    /// Before an operation's SQL.
    Before,
    /// After an operation.
    After,
    /// After the SQL, for each row that it wrote.
    Entity,
}

/// An operation of `db`, or what it did to a row.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each is named for its method or verb")]
pub enum Action {
    Create,
    CreateMany,
    Upsert,
    Update,
    UpdateMany,
    Delete,
    DeleteMany,
    FindUnique,
    FindFirst,
    FindMany,
    Count,
    Exists,
    Aggregate,
    Created,
    Updated,
    Deleted,
}

pub(crate) const PHASES: &[(&str, Phase)] =
    &[("before", Phase::Before), ("after", Phase::After), ("entity", Phase::Entity)];

pub(crate) const OPERATIONS: &[(&str, Action)] = &[
    ("create", Action::Create),
    ("createMany", Action::CreateMany),
    ("upsert", Action::Upsert),
    ("update", Action::Update),
    ("updateMany", Action::UpdateMany),
    ("delete", Action::Delete),
    ("deleteMany", Action::DeleteMany),
    ("findUnique", Action::FindUnique),
    ("findFirst", Action::FindFirst),
    ("findMany", Action::FindMany),
    ("count", Action::Count),
    ("exists", Action::Exists),
    ("aggregate", Action::Aggregate),
];

pub(crate) const VERBS: &[(&str, Action)] =
    &[("created", Action::Created), ("updated", Action::Updated), ("deleted", Action::Deleted)];

pub(crate) const BEFORE_ALWAYS_BLOCKS: &str = "a `before` listener cannot be non-blocking, since \
    the operation waits for its answer: listen to `after` instead";

/// A pattern taken apart. What it leaves out matches everything.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Parts<'a> {
    pub phase: Phase,
    pub model: Option<&'a str>,
    pub action: Option<Action>,
}

/// Reads `phase[.Model][.action]`, where `*` stands for a part that is left out.
pub(crate) fn parse(pattern: &str) -> Result<Parts<'_>, String> {
    let segments: Vec<&str> = pattern.splitn(4, '.').map(str::trim).collect();
    let (phase, model, action) = match segments[..] {
        _ if segments.contains(&"") => return Err(misshapen(pattern)),
        [phase] => (phase, "*", "*"),
        [phase, action] if action.starts_with(char::is_lowercase) => (phase, "*", action),
        [phase, model] => (phase, model, "*"),
        [phase, model, action] => (phase, model, action),
        _ => return Err(misshapen(pattern)),
    };
    let phase = look_up(phase, "phase", PHASES)?;
    let action = match (phase, action) {
        (_, "*") => None,
        (Phase::Entity, verb) => Some(look_up(verb, "verb", VERBS)?),
        (_, operation) => Some(look_up(operation, "operation", OPERATIONS)?),
    };
    Ok(Parts { phase, model: Some(model).filter(|model| *model != "*"), action })
}

fn look_up<T: Copy>(word: &str, kind: &str, known: &[(&'static str, T)]) -> Result<T, String> {
    known.iter().find(|(name, _)| *name == word).map(|(_, value)| *value).ok_or_else(|| {
        let remedy = crate::suggest::remedy(word, known.iter().map(|(name, _)| *name));
        format!("unknown {kind} `{}`: {remedy}", word.escape_debug())
    })
}

fn misshapen(pattern: &str) -> String {
    format!(
        "{pattern:?} is not a pattern: write one like \"after.Order.create\", \"after.Order\", \
         \"after.create\" or \"after\""
    )
}
