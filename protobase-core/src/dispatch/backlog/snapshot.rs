//! Which transactions ended between two snapshots.

use std::ops::Range;

use crate::error::{Error, Result};

/// A `pg_snapshot`. In the default one no transaction has ended.
pub struct Snapshot {
    /// No transaction from here on has ended.
    next: i64,
    /// The open transactions below that, rising.
    open: Vec<i64>,
}

impl Default for Snapshot {
    fn default() -> Self {
        Self { next: 1, open: Vec::new() }
    }
}

impl Snapshot {
    pub fn parse(text: &str) -> Result<Self> {
        let parse = || {
            let (next, open) = text.split_once(':')?.1.split_once(':')?;
            let open =
                open.split_terminator(',').map(|id| id.parse().ok()).collect::<Option<_>>()?;
            Some(Self { next: next.parse().ok()?, open })
        };
        parse().ok_or_else(|| Error::Stored(format!("{text:?} is not a snapshot")))
    }

    /// The ids of the transactions that have ended here and had not in `earlier`, rising.
    pub fn ended_since(&self, earlier: &Self) -> Vec<Range<i64>> {
        let has_ended = |id: &&i64| self.open.binary_search(id).is_err();
        let mut ranges =
            Vec::from_iter(earlier.open.iter().filter(has_ended).map(|&id| id..id + 1));
        let mut start = earlier.next;
        for &end in self.open.iter().filter(|id| **id >= earlier.next).chain([&self.next]) {
            ranges.extend((start < end).then_some(start..end));
            start = end + 1;
        }
        ranges
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn open_transactions_are_left_out() {
        let [earlier, later] =
            ["3:10:3,5", "5:20:5,10,14,15"].map(|text| Snapshot::parse(text).unwrap());
        assert_eq!(later.ended_since(&earlier), [3..4, 11..14, 16..20]);
        assert_eq!(earlier.ended_since(&Snapshot::default()), [1..3, 4..5, 6..10]);
        assert_eq!(later.ended_since(&later), []);
    }
}
