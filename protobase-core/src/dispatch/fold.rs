//! Folding one record's outbox rows of one transaction into its before and after.
//!
//! Rows are not in write order: a write made by a user's trigger is captured before the write that
//! fired it. So each row is a step from one state to another, and equal states cancel.

use super::row::Row;
use crate::log::Image;

/// A record at one moment. No image means that it does not exist.
#[derive(Debug, Clone, PartialEq, Eq)]
struct State {
    image: Option<String>,
    digests: Option<String>,
}

/// Steps that form an unbroken chain. Across a gap, cancelling could invert the change.
#[derive(Debug)]
struct Stretch {
    identity: (Option<i64>, bool),
    /// States left more often than entered.
    starts: Vec<State>,
    /// States entered more often than left.
    ends: Vec<State>,
}

impl Stretch {
    fn step(&mut self, old: State, new: State) {
        fn cancel(state: State, against: &mut Vec<State>, otherwise: &mut Vec<State>) {
            match against.iter().rposition(|other| *other == state) {
                Some(place) => drop(against.remove(place)),
                None => otherwise.push(state),
            }
        }
        cancel(old, &mut self.ends, &mut self.starts);
        cancel(new, &mut self.starts, &mut self.ends);
    }

    /// More than one of each is left only when triggers were off unannounced. Then ids decide.
    fn span(&self) -> Option<(&State, &State)> {
        self.starts.first().zip(self.ends.last())
    }

    fn undoes(&self, earlier: &Self) -> bool {
        self.span().zip(earlier.span()).is_some_and(|((from, to), (start, end))| {
            (&from.image, &to.image) == (&end.image, &start.image)
                && from.digests == to.digests
                && start.digests == end.digests
        })
    }
}

#[derive(Debug, Default)]
pub struct Fold {
    stretches: Vec<Stretch>,
    /// Columns that the trigger saw change and that have no digest.
    reported: Vec<String>,
    /// Columns that changed along with the key, when the row came to this record or left it.
    moved: Vec<String>,
    /// The image of a step that shows no difference, because its column was scrubbed since.
    standstill: Option<String>,
}

/// A record's net change. The images can be equal.
#[derive(Debug, PartialEq, Eq)]
pub struct Folded<'a> {
    pub before: Option<&'a str>,
    pub after: Option<&'a str>,
    /// The sensitive columns that differ.
    pub sealed: Vec<String>,
    pub reported: &'a [String],
    pub moved: &'a [String],
}

impl Fold {
    /// Takes the row's images. Rows come by id.
    pub fn push(&mut self, row: &mut Row) {
        let old = State { image: row.old.take(), digests: row.old_digests.take() };
        let unchanged = || row.new.as_ref().and(old.digests.clone());
        let digests = row.new_digests.take().or_else(unchanged);
        let new = State { image: row.new.take(), digests };
        let is_update = old.image.is_some() && new.image.is_some();
        let noted = if is_update { &mut self.reported } else { &mut self.moved };
        for column in row.changed.take().into_iter().flatten() {
            let sealed = new.digests.as_deref().is_some_and(|digests| has_column(digests, &column));
            if !sealed && !noted.contains(&column) {
                noted.push(column);
            }
        }
        if old == new {
            self.standstill = new.image;
            return;
        }
        let identity = (row.stretch, old.digests.is_some() || new.digests.is_some());
        match self.stretches.last_mut() {
            Some(stretch) if stretch.identity == identity && row.stretch.is_some() => {
                stretch.step(old, new)
            }
            _ => self.stretches.push(Stretch { identity, starts: vec![old], ends: vec![new] }),
        }
    }

    pub fn finish(&self) -> Folded<'_> {
        let mut spans = self.beyond_round_trip().iter().filter_map(Stretch::span);
        let first = spans.next();
        let (before, after) = match first.zip(spans.next_back().or(first)) {
            Some(((start, _), (_, end))) => (start.image.as_deref(), end.image.as_deref()),
            None => (self.standstill.as_deref(), self.standstill.as_deref()),
        };
        let sealed = if before.and(after).is_some() { self.sealed_changes() } else { Vec::new() };
        Folded { before, after, sealed, reported: &self.reported, moved: &self.moved }
    }

    /// A first write stands alone, so it cannot cancel against the stretch that undoes it.
    fn beyond_round_trip(&self) -> &[Stretch] {
        match &self.stretches[..] {
            [first, next, rest @ ..] if first.identity.0.is_none() && next.undoes(first) => rest,
            all => all,
        }
    }

    /// Digests of two stretches can be under different salts, so a difference between them counts
    /// only if one stretch shows a change of its own.
    fn sealed_changes(&self) -> Vec<String> {
        let with_digests = self.stretches.iter().filter(|stretch| stretch.identity.1);
        let mut spans = with_digests.filter_map(Stretch::span);
        if spans.clone().all(|(start, end)| start.digests == end.digests) {
            return Vec::new();
        }
        let each: Vec<String> =
            spans.clone().flat_map(|(start, end)| differing(start, end)).collect();
        let first = spans.next();
        let Some(((start, _), (_, end))) = first.zip(spans.next_back().or(first)) else {
            return Vec::new();
        };
        differing(start, end).into_iter().filter(|column| each.contains(column)).collect()
    }
}

fn has_column(digests: &str, column: &str) -> bool {
    let may_have = digests.contains(column) || digests.contains('\\');
    may_have && Image::parse(digests).is_ok_and(|digests| digests.get(column, 0).is_some())
}

fn differing(start: &State, end: &State) -> Vec<String> {
    fn digests(state: &State) -> Image<'_> {
        state.digests.as_deref().and_then(|json| Image::parse(json).ok()).unwrap_or_default()
    }
    let (start, end) = (digests(start), digests(end));
    let (listed, other) = if end.columns().next().is_some() { (end, start) } else { (start, end) };
    let differs = listed.columns().filter(|(column, digest)| other.get(column, 0) != Some(digest));
    differs.map(|(column, _)| column.into()).collect()
}

#[cfg(test)]
mod tests {
    use diesel::data_types::PgTimestamp;

    use super::*;

    /// A step is `stretch old new`. A state is an image and, after a colon, a digest; `-` is none.
    fn fold(steps: &[&str]) -> String {
        let mut fold = Fold::default();
        for step in steps {
            let [stretch, old, new] = step.split(' ').collect::<Vec<_>>()[..] else {
                panic!("{step}")
            };
            let image = |state: &str| (state != "-").then(|| state[..1].to_string());
            let digests =
                |state: &str| state.get(2..).map(|digest| format!(r#"{{"s":"{digest}"}}"#));
            fold.push(&mut Row {
                address: Default::default(),
                id: 0,
                transaction: 0,
                started: PgTimestamp(0),
                written: PgTimestamp(0),
                stretch: stretch.parse().ok(),
                quiet: false,
                resource: String::new(),
                snapshot: false,
                unknown_op: None,
                key: String::new(),
                old: image(old),
                new: image(new),
                old_digests: digests(old),
                new_digests: digests(new),
                changed: None,
                actor: None,
                role: String::new(),
                audience: None,
            });
        }
        let Folded { before, after, sealed, .. } = fold.finish();
        format!("{} {} {}", before.unwrap_or("-"), after.unwrap_or("-"), sealed.join(","))
            .trim()
            .into()
    }

    #[test]
    fn any_order_of_a_chain_folds_alike() {
        let mut steps = ["0 A B", "0 B C", "0 C A", "0 A -", "0 - B", "0 B D"];
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..200 {
            random.shuffle(&mut steps);
            assert_eq!(fold(&steps), "A D", "{steps:?}");
        }
    }

    #[test]
    fn a_round_trip_leaves_nothing() {
        assert_eq!(fold(&["0 A B", "0 B A"]), "- -");
        assert_eq!(fold(&["0 - A", "0 A -"]), "- -");
        assert_eq!(fold(&["0 A:1 A:2", "0 A:2 A:1"]), "- -");
        assert_eq!(fold(&["none A B", "0 B:1 A"]), "- -");
        assert_eq!(fold(&["none A B", "0 B:1 A", "1 C:1 D"]), "C D");
    }

    #[test]
    fn a_gap_does_not_invert_the_change() {
        assert_eq!(fold(&["0 A B", "1 C A"]), "A A");
        assert_eq!(fold(&["none A B", "none C A"]), "A A");
    }

    #[test]
    fn sensitive_columns_are_exact() {
        assert_eq!(fold(&["0 A:1 -", "0 - A:2"]), "A A s");
        assert_eq!(fold(&["0 B:2 A", "0 B:1 B:2", "0 A:1 B"]), "A A s");
        assert_eq!(fold(&["0 B:2 A:2", "0 A:1 B:2"]), "A A s");
        assert_eq!(fold(&["none A B", "0 B:1 A:2"]), "A A s");
        assert_eq!(fold(&["0 A:1 B:1", "1 B:7 C:7"]), "A C");
        assert_eq!(fold(&["0 A:1 B:2", "1 B:2 C:1"]), "A C");
    }
}
