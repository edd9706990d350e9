//! Patterns, by the very parser that `#[on]` uses: see `listener/grammar.rs` in protobase-derive.

protobase_derive::listener_grammar!();

impl Phase {
    /// As it is spelt in an event's name.
    pub fn as_str(self) -> &'static str {
        PHASES.iter().find(|(_, phase)| *phase == self).map_or("", |(name, _)| name)
    }
}

impl Action {
    /// As it is spelt in an event's name, such as `findMany`.
    pub fn as_str(self) -> &'static str {
        let mut actions = OPERATIONS.iter().chain(VERBS);
        actions.find(|(_, action)| *action == self).map_or("", |(name, _)| name)
    }

    /// Whether it is an operation that writes.
    pub(crate) fn writes(self) -> bool {
        !self.verbs().is_empty()
    }

    /// What an operation can do to a row.
    pub(crate) fn verbs(self) -> &'static [Self] {
        match self {
            Self::Create | Self::CreateMany => &[Self::Created],
            Self::Upsert => &[Self::Created, Self::Updated],
            Self::Update | Self::UpdateMany => &[Self::Updated],
            Self::Delete | Self::DeleteMany => &[Self::Deleted],
            _ => &[],
        }
    }
}

impl std::fmt::Display for Phase {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(self.as_str())
    }
}

impl std::fmt::Display for Action {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(self.as_str())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parts(pattern: &str) -> Result<(Phase, Option<&str>, Option<Action>), String> {
        parse(pattern).map(|parts| (parts.phase, parts.model, parts.action))
    }

    #[test]
    fn reads_every_shape() {
        let (after, count) = (Phase::After, Some(Action::Count));
        assert_eq!(parts("after"), Ok((after, None, None)));
        assert_eq!(parts("after.Order"), Ok((after, Some("Order"), None)));
        assert_eq!(parts("after.count"), Ok((after, None, count)));
        assert_eq!(parts(" after.Order.count\n"), Ok((after, Some("Order"), count)));
        assert_eq!(parts("after.*"), parts("after"));
        assert_eq!(parts("after.*.count"), parts("after.count"));
        assert_eq!(parts("after.Order.*"), parts("after.Order"));
    }

    #[test]
    fn refuses_the_rest() {
        let refusal = |pattern| parts(pattern).unwrap_err();
        assert_eq!(refusal("entity.create"), "unknown verb `create`: did you mean `created`?");
        assert!(refusal("after.Order.created").starts_with("unknown operation `created`"));
        assert!(refusal("Order.create").starts_with("unknown phase `Order`"));
        for misshapen in ["", "after.", "after..create", "after.Order.create.now"] {
            assert!(parts(misshapen).unwrap_err().contains("is not a pattern"), "{misshapen}");
        }
    }
}
