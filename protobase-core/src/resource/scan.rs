//! Reads the resources that [`embed`](super::embed) wrote into a binary or a library.

use std::sync::OnceLock;

use diesel::query_source::NamedTable;

use super::embed::{END, LABEL, MARKER, tag};
use super::{Descriptor, FieldDescriptor};
use crate::field::Kind;

/// A resource, as far as it is known at compile time.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Embedded {
    /// Unless they are explicit, its table and name are the last word of `table_path`, with no schema.
    pub descriptor: Descriptor,
    /// The struct's module.
    pub module_path: String,
    /// The struct's file, as rustc was given it.
    pub file: String,
    /// Diesel's `table_name`, as written, such as `crate::schema::orders`.
    pub table_path: String,
    /// Whether it has `#[resource(table = "…")]`.
    pub table_is_explicit: bool,
    /// Whether it has `#[resource(name = "…")]`.
    pub name_is_explicit: bool,
}

impl Embedded {
    /// The descriptor, once the table's names in SQL are known.
    pub fn on_table(&self, schema: Option<&str>, table: &str) -> Descriptor {
        let mut descriptor = self.descriptor.clone();
        descriptor.schema = schema.map(String::from);
        descriptor.table = table.into();
        if !self.name_is_explicit {
            // A dot, a star or a space would read as part of a pattern.
            descriptor.name = table.replace(|c: char| !c.is_alphanumeric() && c != '-', "_");
        }
        descriptor
    }
}

/// Every resource in a built artifact, once each.
pub fn scan(bytes: &[u8]) -> Vec<Embedded> {
    let mut found = Vec::new();
    for start in memchr::memmem::find_iter(bytes, MARKER) {
        if let Some(resource) = parse(&bytes[start..]).filter(|resource| !found.contains(resource))
        {
            found.push(resource);
        }
    }
    found
}

/// A resource's descriptor at run time, from the very bytes that the CLI reads.
pub fn describe(
    cell: &'static OnceLock<Descriptor>,
    bytes: &[u8],
    table: impl NamedTable,
) -> &'static Descriptor {
    cell.get_or_init(|| {
        parse(bytes).expect("the derive wrote these bytes").on_table(table.schema(), table.table())
    })
}

struct Words<'a>(&'a [u8]);

impl<'a> Words<'a> {
    fn next(&mut self) -> Option<&'a str> {
        let (word, rest) = self.0.split_at(memchr::memchr(0, self.0)?);
        self.0 = &rest[1..];
        str::from_utf8(word).ok()
    }

    /// The words up to an empty one.
    fn list(&mut self) -> Option<Vec<String>> {
        let mut words = Vec::new();
        loop {
            match self.next()? {
                "" => return Some(words),
                word => words.push(word.into()),
            }
        }
    }
}

fn parse(bytes: &[u8]) -> Option<Embedded> {
    let mut words = Words(bytes);
    words.next().filter(|word| *word == MARKER)?;
    let mut head = [""; 11];
    for word in &mut head {
        *word = words.next()?;
    }
    let [
        module_path,
        file,
        model,
        table_path,
        schema,
        table,
        name,
        options,
        soft_delete,
        tenant,
        events,
    ] = head;
    let key = words.list()?;
    let mut fields = Vec::new();
    parse_members(&mut words, "", false, &mut fields)?;
    words.next().filter(|word| *word == END)?;

    let column = |name: &str| Some(fields.iter().find(|field| field.name == name)?.column.clone());
    let has = |option: &str| options.split(' ').any(|word| word == option);
    let mut resource = Embedded {
        descriptor: Descriptor {
            name: name.into(),
            model: model.into(),
            key: key.iter().map(|name| column(name)).collect::<Option<_>>()?,
            events: events.split_whitespace().map(String::from).collect(),
            history: has("history"),
            soft_delete: column(soft_delete),
            tenant: column(tenant),
            row_triggers: has("rows"),
            replica: has("replica"),
            fields,
            ..Descriptor::default()
        },
        module_path: module_path.into(),
        file: file.into(),
        table_path: table_path.into(),
        table_is_explicit: !table.is_empty(),
        name_is_explicit: !name.is_empty(),
    };
    let table = if table.is_empty() {
        table_path.rsplit("::").next()?.trim_start_matches("r#")
    } else {
        table
    };
    resource.descriptor =
        resource.on_table(Some(schema).filter(|schema| !schema.is_empty()), table);
    Some(resource)
}

fn parse_members(
    words: &mut Words<'_>,
    prefix: &str,
    optional: bool,
    fields: &mut Vec<FieldDescriptor>,
) -> Option<()> {
    const DEEPEST: usize = 32;
    loop {
        let name = match words.next()? {
            "" => return Some(()),
            name => format!("{prefix}{name}"),
        };
        let tags = words.next()?.as_bytes();
        let mut field = match *tags {
            [tag @ (tag::GROUP | tag::OPTIONAL_GROUP)] if name.matches('.').count() < DEEPEST => {
                parse_members(
                    words,
                    &format!("{name}."),
                    optional || tag == tag::OPTIONAL_GROUP,
                    fields,
                )?;
                continue;
            }
            [tag::SENSITIVE] => {
                FieldDescriptor { name, sensitive: true, ..FieldDescriptor::default() }
            }
            [flags, kind] => FieldDescriptor {
                name,
                kind: *Kind::ALL.get(usize::from(kind.checked_sub(b'a')?))?,
                array: flags & tag::ARRAY != 0,
                nullable: optional || flags & tag::NULLABLE != 0,
                ..FieldDescriptor::default()
            },
            _ => return None,
        };
        field.column = words.next()?.into();
        field.default = Some(words.next()?.to_owned()).filter(|image| !image.is_empty());
        field.was = words.list()?;
        if matches!(tags, [flags, _] if flags & tag::RELABELLED != 0) {
            while words.next()? == LABEL {
                field.earlier_labels.insert(words.next()?.into(), words.next()?.into());
            }
        }
        fields.push(field);
    }
}
