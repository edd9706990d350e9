//! Leaving values out of a change that PostgreSQL cannot store whole.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::io;

use serde_json::value::RawValue;

use crate::log::{Entry, Image, TenantMove, omitted};
use crate::resource::Descriptor;

/// A value, and all the arguments of a statement, can have 1 GiB. The rest of that is room for the
/// actor's copy in history, and for what a job is stored beside.
pub const LARGEST_CHANGE: usize = 1_000_000_000;
/// Leaving out a value of up to this many bytes would not help.
const SMALL_VALUE: usize = 1024;

/// Replaces the entry's largest values with stand-ins until it takes at most `limit` bytes.
/// Returns whether it replaced any.
pub fn shrink(entry: &mut Entry<'_>, resource: &Descriptor, limit: usize) -> bool {
    let mut is_shrunk = false;
    while let Some(excess) = stored_bytes(entry, resource).checked_sub(limit + 1) {
        if !omit_largest([&mut entry.before, &mut entry.after], excess + 1) {
            break;
        }
        let image = entry.after.as_ref().or(entry.before.as_ref());
        entry.tenant = image.and_then(|image| Image::parse(image.get()).ok()?.tenant(resource));
        is_shrunk = true;
    }
    is_shrunk
}

/// The entry's line, and what history does not take from that line.
fn stored_bytes(entry: &Entry<'_>, resource: &Descriptor) -> usize {
    struct Counter(usize);
    impl io::Write for Counter {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            self.0 += bytes.len();
            Ok(bytes.len())
        }

        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }
    let mut line = Counter(0);
    serde_json::to_writer(&mut line, entry).expect("an entry is plain data");
    if !resource.history {
        return line.0;
    }
    let former = TenantMove::of(entry, resource).and_then(|it| it.from);
    let tenants: usize = entry.tenant.iter().chain(&former).map(String::len).sum();
    line.0 + entry.key.get().len() + tenants
}

/// Leaves out about `bytes`, the earlier of two equal values first. Returns whether it found any.
fn omit_largest(images: [&mut Option<Cow<'_, RawValue>>; 2], bytes: usize) -> bool {
    let values =
        [&images[0], &images[1]].map(|image| image.as_deref().map(values).unwrap_or_default());
    let mut large: Vec<(usize, usize, usize)> = (values.iter().enumerate())
        .flat_map(|(side, values)| values.iter().map(move |&(start, length)| (side, start, length)))
        .filter(|(_, _, length)| *length > SMALL_VALUE)
        .collect();
    large.sort_by_key(|(_, _, length)| Reverse(*length));
    let mut saved = 0;
    large.retain(|(_, _, length)| {
        let is_needed = saved < bytes;
        saved += length;
        is_needed
    });
    large.sort_unstable();
    for spans in large.chunk_by(|a, b| a.0 == b.0) {
        let Some(image) = images[spans[0].0].as_mut() else { continue };
        let (mut kept, mut from) = (String::new(), 0);
        for &(_, start, length) in spans {
            kept += &image.get()[from..start];
            kept += &omitted::stand_in(length);
            from = start + length;
        }
        kept += &image.get()[from..];
        *image = Cow::Owned(RawValue::from_string(kept).expect("whole values were replaced"));
    }
    !large.is_empty()
}

/// Where each value starts, and its length. What is no object of columns is one value.
fn values(image: &RawValue) -> Vec<(usize, usize)> {
    let text = image.get();
    let span = |value: &str| (value.as_ptr().addr() - text.as_ptr().addr(), value.len());
    match Image::parse(text) {
        Ok(image) => image.columns().map(|(_, value)| span(value)).collect(),
        Err(_) => vec![span(text)],
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::resource::FieldDescriptor;

    /// Shrinks an update of `n`, and gives what is left of its images and its tenant.
    fn shrunk(shop: &str, body: &str, limit: usize) -> [Value; 3] {
        let resource = Descriptor {
            fields: vec![FieldDescriptor { column: "shop".into(), ..Default::default() }],
            tenant: Some("shop".into()),
            history: true,
            ..Default::default()
        };
        let image = |n| json!({ "shop": shop, "body": body, "note": "n".repeat(2000), "n": n });
        let entry = json!({
            "sequence": 1, "resource": "items", "operation": "update", "key": [1], "role": "app",
            "before": image(0), "after": image(1), "changed": ["n"], "tenant": shop,
            "transaction": 1, "started": 0, "written": 0,
        });
        let mut entry: Entry<'_> = serde_json::from_str(&entry.to_string()).unwrap();
        shrink(&mut entry, &resource, limit);
        assert!(stored_bytes(&entry, &resource) <= limit);
        let entry = serde_json::to_value(&entry).unwrap();
        assert_eq!((&entry["after"]["n"], &entry["after"]["note"]), (&json!(1), &image(1)["note"]));
        ["before", "after", "tenant"].map(|member| entry[member].clone())
    }

    #[test]
    fn only_the_largest_values_go_and_only_as_many_as_must() {
        let (body, gone) = ("\"é".repeat(2500), json!({ "omitted_bytes": 10_002 }));
        let bodies = |limit| shrunk("a", &body, limit).map(|image| image["body"].clone());
        assert_eq!(bodies(25_000)[..2], [json!(body), json!(body)]);
        assert_eq!(bodies(24_000)[..2], [gone.clone(), json!(body)]);
        assert_eq!(bodies(14_000)[..2], [gone.clone(), gone.clone()]);
        assert_eq!(shrunk("a", &body, 14_000)[2], "a");
        assert!(omitted::reason(&gone.to_string()).unwrap().contains("10002 bytes"));
    }

    #[test]
    fn the_copies_of_a_tenant_count() {
        let shop = "s".repeat(10_000);
        assert_eq!(shrunk(&shop, "", 45_000)[2], json!(shop));
        assert_eq!(shrunk(&shop, "", 30_000)[2], r#"{"omitted_bytes":10002}"#);
    }
}
