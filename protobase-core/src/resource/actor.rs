use serde::{Deserialize, Serialize};

/// Who made a change: the caller of the API.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Actor {
    /// The caller's id.
    pub id: String,
    /// The caller's roles.
    pub roles: Vec<String>,
}

impl Actor {
    /// An actor with these roles.
    pub fn new(id: impl Into<String>, roles: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { id: id.into(), roles: roles.into_iter().map(Into::into).collect() }
    }

    /// An actor with no roles.
    pub fn with_id(id: impl Into<String>) -> Self {
        Self { id: id.into(), roles: Vec::new() }
    }

    /// Reads the `actor` setting, which any writer may have filled with anything.
    pub(crate) fn from_setting(setting: &str) -> Option<Self> {
        use serde_json::Value;
        // PostgreSQL's text cannot hold NUL, and history stores the id as text.
        let text = |value: &Value| match value {
            Value::String(text) => Some(text.replace('\0', "\u{fffd}")),
            Value::Number(number) => Some(number.to_string()),
            _ => None,
        };
        let actor: Value = serde_json::from_str(setting).ok()?;
        let roles = actor["roles"].as_array().into_iter().flatten().filter_map(text).collect();
        Some(Self { id: text(&actor["id"])?, roles })
    }
}

#[cfg(test)]
mod tests {
    use super::Actor;

    #[test]
    fn reads_what_people_set() {
        let read = Actor::from_setting;
        assert_eq!(read(r#"{"id":"u","roles":["a"]}"#), Some(Actor::new("u", ["a"])));
        assert_eq!(read(r#"{"id": 42}"#), Some(Actor::with_id("42")));
        for no_actor in ["", "bob", "[]", "{}", r#"{"id":null}"#] {
            assert_eq!(read(no_actor), None);
        }
    }
}
