//! Writes a resource into the user's binary at compile time, where [`scan`](super::scan) finds it.
//!
//! The format is [`MARKER`] and then words, each ended by a NUL:
//!
//! ```text
//! head = module file model table_path schema table name options soft_delete tenant events
//! resource = head, key field… "", member… "", END
//! member = name, tag, then for a column: column default was… "" labels; for a group: member… ""
//! labels = nothing, or if the tag has RELABELLED: (LABEL earlier today)… ""
//! ```

use super::member::{Member, Role, Stored};
use crate::field::{Class, Labels, Shape};

/// The last letter is the format's version.
pub(super) const MARKER: &str = "\u{1}protobase resource\u{1}a";
pub(super) const END: &str = "\u{1}end";
/// Starts a pair of labels. Either may be empty, so an empty one cannot end their list.
pub(super) const LABEL: &str = "l";

/// The first byte of a member's tag. A visible column's second byte is `b'a'` plus its kind.
pub(super) mod tag {
    pub const SENSITIVE: u8 = b's';
    pub const GROUP: u8 = b'g';
    pub const OPTIONAL_GROUP: u8 = b'o';
    /// Plus `ARRAY`, `NULLABLE` and `RELABELLED`.
    pub const VISIBLE: u8 = b'0';
    pub const ARRAY: u8 = 1;
    pub const NULLABLE: u8 = 2;
    pub const RELABELLED: u8 = 4;
}

/// All that the derive knows of a resource.
#[derive(Clone, Copy)]
pub struct Declaration {
    /// The words before the key, which the macro has joined.
    pub head: &'static str,
    /// Positions in `members`.
    pub key: &'static [usize],
    pub members: &'static [Member],
}

impl Declaration {
    /// Enough bytes for [`encode`](Self::encode). A bound is quicker to evaluate than the exact size.
    pub const fn size(self) -> usize {
        let mut size =
            MARKER.len() + self.head.len() + END.len() + 5 + size_of_members(self.members);
        let mut key = self.key;
        while let [part, rest @ ..] = key {
            size += self.members[*part].name.len() + 1;
            key = rest;
        }
        size
    }

    pub const fn encode<const SIZE: usize>(self) -> [u8; SIZE] {
        let mut bytes = [0; SIZE];
        let mut free = word(word(&mut bytes, MARKER.as_bytes()), self.head.as_bytes());
        let mut key = self.key;
        while let [part, rest @ ..] = key {
            free = word(free, self.members[*part].name.as_bytes());
            key = rest;
        }
        word(members(blank(free), self.members), END.as_bytes());
        bytes
    }
}

const fn size_of_members(mut members: &[Member]) -> usize {
    let mut size = 0;
    while let [member, rest @ ..] = members {
        size += member.name.len() + 7;
        match member.role {
            Role::Visible(Stored { column, mut was, default }, _)
            | Role::Sensitive(Stored { column, mut was, default }) => {
                size += column.len() + default.len();
                while let [column, earlier @ ..] = was {
                    size += column.len() + 1;
                    was = earlier;
                }
            }
            Role::Embedded(group) => size += size_of_members(group.members),
            Role::Skipped | Role::Computed => {}
        }
        if let Some(labels) = relabelled(&member.role) {
            size += size_of_labels(labels);
        }
        members = rest;
    }
    size
}

const fn size_of_labels(labels: &Labels) -> usize {
    let (mut size, mut earlier) = (1, labels.earlier);
    while let [(label, position), rest @ ..] = earlier {
        size += LABEL.len() + label.len() + labels.variants[*position].text.len() + 3;
        earlier = rest;
    }
    size
}

/// The labels of a visible enum that has earlier ones.
const fn relabelled(role: &Role) -> Option<&'static Labels> {
    match role {
        Role::Visible(
            _,
            Shape { class: Class::Enum(labels @ Labels { earlier: [_, ..], .. }), .. },
        ) => Some(labels),
        _ => None,
    }
}

// Each of these writes at the start of `free`, and returns what is left of it.

const fn members<'a>(mut free: &'a mut [u8], mut list: &[Member]) -> &'a mut [u8] {
    while let [Member { name, role }, rest @ ..] = list {
        let name = name.as_bytes();
        free = match role {
            Role::Visible(stored, shape) => {
                let labels = relabelled(role);
                let flags = shape.array as u8 * tag::ARRAY
                    + shape.nullable as u8 * tag::NULLABLE
                    + labels.is_some() as u8 * tag::RELABELLED;
                let tag = [tag::VISIBLE + flags, b'a' + shape.class.kind() as u8];
                let free = column(word(word(free, name), &tag), stored);
                if let Some(labels) = labels { earlier_labels(free, labels) } else { free }
            }
            Role::Sensitive(stored) => column(word(word(free, name), &[tag::SENSITIVE]), stored),
            Role::Embedded(group) => {
                let tag = if group.optional { tag::OPTIONAL_GROUP } else { tag::GROUP };
                members(word(word(free, name), &[tag]), group.members)
            }
            Role::Skipped | Role::Computed => free,
        };
        list = rest;
    }
    blank(free)
}

const fn column<'a>(free: &'a mut [u8], stored: &Stored) -> &'a mut [u8] {
    let mut free = word(word(free, stored.column.as_bytes()), stored.default.as_bytes());
    let mut was = stored.was;
    while let [column, earlier @ ..] = was {
        free = word(free, column.as_bytes());
        was = earlier;
    }
    blank(free)
}

const fn earlier_labels<'a>(mut free: &'a mut [u8], labels: &Labels) -> &'a mut [u8] {
    let mut earlier = labels.earlier;
    while let [(label, position), rest @ ..] = earlier {
        free = word(word(free, LABEL.as_bytes()), label.as_bytes());
        free = word(free, labels.variants[*position].text.as_bytes());
        earlier = rest;
    }
    blank(free)
}

/// Slice patterns, since rustc interprets them several times faster than calls.
const fn word<'a>(mut free: &'a mut [u8], mut text: &[u8]) -> &'a mut [u8] {
    if text.len() > 16 {
        let (written, rest) = free.split_at_mut(text.len());
        written.copy_from_slice(text);
        return blank(rest);
    }
    while let [byte, unwritten @ ..] = text {
        let [slot, rest @ ..] = free else { unreachable!() };
        *slot = *byte;
        (free, text) = (rest, unwritten);
    }
    blank(free)
}

const fn blank(free: &mut [u8]) -> &mut [u8] {
    let [_, rest @ ..] = free else { unreachable!() };
    rest
}
