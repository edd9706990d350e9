//! Finds the field that a name in a filter stands for, at compile time.

use crate::field::{Class, Closest, Refusal, Shape, same};
use crate::resource::{Group, Member, Role};

/// A name such as `total` or `address.city`, as it was written.
#[derive(Clone, Copy)]
pub struct Path {
    pub text: &'static str,
    pub segments: &'static [&'static str],
    /// An excerpt of the filter that points at it.
    pub place: &'static str,
}

/// Where a value is in a record.
#[derive(Clone, Copy)]
pub(super) struct Location {
    pub member: usize,
    /// Among the columns of an embedded struct.
    pub column: usize,
    /// Inside a JSON document.
    pub keys: &'static [&'static str],
    pub shape: Shape,
}

/// What the name is for, which decides what to advise.
#[derive(Clone, Copy)]
pub(super) enum Purpose {
    Subject,
    Operand,
    Changed,
}

impl Path {
    /// The place of a value that a filter may read.
    #[track_caller]
    pub(super) const fn locate(self, members: &'static [Member], purpose: Purpose) -> Location {
        let (role, mut location) = self.walk(members, purpose);
        let name = self.text;
        match role {
            Role::Visible(_, shape) => {
                let in_elements = shape.array && !location.keys.is_empty();
                let nullable = !in_elements
                    && (location.shape.nullable
                        || shape.nullable
                        || matches!(shape.class, Class::Json));
                location.shape = Shape { nullable, ..shape };
                location
            }
            Role::Embedded(Group { members: [first, ..], .. }) => Refusal::new(&[
                "`",
                name,
                "` is a group of fields: name one, as in `",
                name,
                ".",
                first.name,
                "`",
            ])
            .raise(self.place),
            _ => Refusal::new(&[
                "`",
                name,
                "` is sensitive, so its value is never captured and no filter can read it; ",
            ])
            .and(&["to know when it changes, declare `updated(\"…\", changed(", name, "))`"])
            .raise(self.place),
        }
    }

    /// Follows the name through embedded structs, to a field that is captured.
    #[track_caller]
    const fn walk(self, mut members: &'static [Member], purpose: Purpose) -> (Role, Location) {
        let mut location = Location {
            member: usize::MAX,
            column: 0,
            keys: self.segments,
            shape: Shape::of(Class::Foreign),
        };
        loop {
            let [name, rest @ ..] = location.keys else { unreachable!() };
            let mut at = 0;
            while at < members.len() && !same(members[at].name, name) {
                if location.member != usize::MAX {
                    location.column += members[at].width();
                }
                at += 1;
            }
            if at == members.len() {
                self.refuse_unknown(name, !rest.is_empty(), members, purpose);
            }
            if location.member == usize::MAX {
                location.member = at;
            }
            location.keys = rest;
            let problem = match members[at].role {
                Role::Skipped => "` has `#[resource(skip)]`, so it is not captured",
                Role::Computed => {
                    "` is computed by `select_expression`, so it is not captured; use the columns that it is made of"
                }
                Role::Embedded(group) if !rest.is_empty() => {
                    location.shape.nullable |= group.optional;
                    members = group.members;
                    continue;
                }
                Role::Visible(_, shape)
                    if !rest.is_empty() && !matches!(shape.class, Class::Json) =>
                {
                    "` has no fields of its own, and a filter cannot use a field of another resource; look that up in the handler"
                }
                role => return (role, location),
            };
            Refusal::new(&["`", name, problem]).raise(self.place);
        }
    }

    #[track_caller]
    const fn refuse_unknown(
        self,
        name: &'static str,
        dotted: bool,
        mut members: &[Member],
        purpose: Purpose,
    ) -> ! {
        let mut closest = Closest::to(name, "`");
        while let [member, rest @ ..] = members {
            if member.width() > 0
                || matches!((member.role, purpose), (Role::Sensitive(_), Purpose::Changed))
            {
                closest.offer(member.name);
            }
            members = rest;
        }
        let unknown = Refusal::new(&["there is no field `", name, "`"]);
        match purpose {
            _ if dotted && !closest.is_found() => unknown.and(&[
                ", and a filter cannot use a field of another resource, such as `",
                self.text,
                "`; look that up in the handler",
            ]),
            Purpose::Operand if closest.is_found() => {
                closest.advise(unknown).and(&[" For text, write '", name, "'"])
            }
            Purpose::Operand => unknown.and(&["; for text, use quotes: '", name, "'"]),
            _ => closest.advise(unknown),
        }
        .raise(self.place)
    }
}

/// Refuses a name in `changed(…)` that is not a captured field.
#[track_caller]
pub const fn check_changed(members: &'static [Member], path: Path) {
    if !path.walk(members, Purpose::Changed).1.keys.is_empty() {
        Refusal::new(&[
            "`changed` takes a whole field, and `",
            path.text,
            "` is a part of one; compare the parts in a `match` function",
        ])
        .raise("");
    }
}
