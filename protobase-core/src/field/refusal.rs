//! Compile errors that need to know a type, and so are raised while a constant is evaluated.
//!
//! Every function on the way to [`Refusal::raise`] is `#[track_caller]`: rustc then shows the user's
//! tokens alone, without a backtrace.

const CAPACITY: usize = 2048;

/// A compile error under construction.
pub(crate) struct Refusal {
    bytes: [u8; CAPACITY],
    length: usize,
}

impl Refusal {
    pub(crate) const fn new(parts: &[&str]) -> Self {
        Self { bytes: [0; CAPACITY], length: 0 }.and(parts)
    }

    pub(crate) const fn and(mut self, mut parts: &[&str]) -> Self {
        while let [part, rest @ ..] = parts {
            let part = if part.len() > CAPACITY / 4 { "…" } else { part }.as_bytes();
            let free = self.bytes.split_at_mut(self.length).1;
            if part.len() <= free.len() {
                free.split_at_mut(part.len()).0.copy_from_slice(part);
                self.length += part.len();
            }
            parts = rest;
        }
        self
    }

    pub(crate) const fn number(self, number: i64) -> Self {
        const DIGITS: [&str; 10] = ["0", "1", "2", "3", "4", "5", "6", "7", "8", "9"];
        let leading = match number {
            ..=-10 | 10.. => self.number(number / 10),
            ..0 => self.and(&["-"]),
            _ => self,
        };
        leading.and(&[DIGITS[(number % 10).unsigned_abs() as usize]])
    }

    /// Fails the build. `place` is an excerpt that the macro prepared, or empty.
    #[track_caller]
    pub(crate) const fn raise(self, place: &str) -> ! {
        let whole = self.and(&[place]);
        match str::from_utf8(whole.bytes.split_at(whole.length).0) {
            Ok(message) => panic!("{}", message),
            Err(_) => unreachable!(),
        }
    }
}

/// Finds what an unknown name was meant to be, among the names it is offered.
pub(crate) struct Closest<'a> {
    unknown: &'a str,
    quote: &'a str,
    best: Option<(&'a str, usize)>,
    all: [&'a str; 24],
    count: usize,
}

impl<'a> Closest<'a> {
    pub(crate) const fn to(unknown: &'a str, quote: &'a str) -> Self {
        Self { unknown, quote, best: None, all: [""; 24], count: 0 }
    }

    pub(crate) const fn offer(&mut self, name: &'a str) {
        if self.count < self.all.len() {
            self.all[self.count] = name;
        }
        self.count += 1;
        let limit = match self.best {
            Some((_, distance)) => distance,
            None => (self.unknown.len() + 1) / 3 + 1,
        };
        if name.len().abs_diff(self.unknown.len()) < limit {
            let distance = edit_distance(self.unknown.as_bytes(), name.as_bytes());
            if distance < limit {
                self.best = Some((name, distance));
            }
        }
    }

    pub(crate) const fn is_found(&self) -> bool {
        self.best.is_some()
    }

    /// Adds the closest name, or else all of them.
    pub(crate) const fn advise(&self, mut refusal: Refusal) -> Refusal {
        if let Some((name, _)) = self.best {
            return refusal.and(&["; did you mean ", self.quote, name, self.quote, "?"]);
        }
        let mut at = 0;
        while at < self.count && at < self.all.len() {
            let before = if at == 0 { "; there are " } else { ", " };
            refusal = refusal.and(&[before, self.quote, self.all[at], self.quote]);
            at += 1;
        }
        refusal.and(&[if at < self.count { " and more" } else { "" }])
    }
}

/// Edits and swaps of neighbours, ignoring case. strsim's cannot run in a constant.
const fn edit_distance(a: &[u8], b: &[u8]) -> usize {
    const LONGEST: usize = 64;
    const fn min(a: usize, b: usize) -> usize {
        if a < b { a } else { b }
    }
    if a.len() >= LONGEST || b.len() >= LONGEST {
        return usize::MAX;
    }
    let mut cost = [[0; LONGEST]; LONGEST];
    let mut cell = 0;
    while cell < (a.len() + 1) * (b.len() + 1) {
        let (i, j) = (cell / (b.len() + 1), cell % (b.len() + 1));
        cost[i][j] = i + j;
        if i > 0 && j > 0 {
            let differ = !a[i - 1].eq_ignore_ascii_case(&b[j - 1]) as usize;
            cost[i][j] = min(cost[i - 1][j - 1] + differ, min(cost[i - 1][j], cost[i][j - 1]) + 1);
        }
        if i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1] {
            cost[i][j] = min(cost[i][j], cost[i - 2][j - 2] + 1);
        }
        cell += 1;
    }
    cost[a.len()][b.len()]
}

/// `a == b`, in a constant.
pub(crate) const fn same(a: &str, b: &str) -> bool {
    let (a, b) = (a.as_bytes(), b.as_bytes());
    if a.len() != b.len() {
        return false;
    }
    let mut at = a.len();
    while at > 0 && a[at - 1] == b[at - 1] {
        at -= 1;
    }
    at == 0
}
