//! Random writes. Values are few, so that records often return to an earlier state.
//!
//! Shard `s` has the keys from `10 s` to `10 s + 4`, and the owners `10 s` and `10 s + 1`.

use fastrand::Rng;

pub const SHARDS: i32 = 4;

pub struct Statements {
    pub random: Rng,
    pub has_merge: bool,
    pub partitioned: bool,
}

const COLUMNS: &str = "(id, n, name, owner, secret, backup)";

impl Statements {
    fn pick<'a>(&mut self, choices: &[&'a str]) -> &'a str {
        choices[self.random.usize(..choices.len())]
    }

    fn key(&mut self, shard: i32) -> i32 {
        shard * 10 + self.random.i32(0..5)
    }

    fn keys(&mut self, shard: i32) -> (i32, i32) {
        let (first, other) = (self.key(shard), self.key(shard));
        if self.random.bool() { (first, first) } else { (first.min(other), first.max(other)) }
    }

    fn owner(&mut self, shard: i32) -> i32 {
        shard * 10 + self.random.i32(0..2)
    }

    /// A select list for `COLUMNS`, given `id`.
    fn values(&mut self, shard: i32) -> String {
        let (n, name, secret) = (
            self.random.i32(0..5),
            self.pick(&["'a'", "'A'", "null"]),
            self.pick(&["1", "2", "null"]),
        );
        format!(
            "id, {n}, {name}::text, {}, {secret}::int, {}",
            self.owner(shard),
            self.owner(shard)
        )
    }

    fn assignment(&mut self) -> &'static str {
        self.pick(&[
            "n = (t.n + 1) % 5",
            "n = 0",
            "n = 1",
            "n = 3, secret = 1",
            "n = t.n",
            "name = 'A'",
            "name = null",
            "gone = not t.gone",
            "secret = 1",
            "secret = 2",
            "secret = null",
            "unwatched = coalesce(t.unwatched, 0) + 1",
        ])
    }

    fn table(&mut self, shard: i32) -> String {
        if self.partitioned && self.random.bool() {
            format!("things_{shard}")
        } else {
            "things".into()
        }
    }

    /// A write to the shards that the transaction holds. It may break a constraint.
    pub fn write(&mut self, held: &[i32]) -> String {
        let [shard, other] = [(); 2].map(|()| held[self.random.usize(..held.len())]);
        let (first, last) = self.keys(shard);
        let (table, set, owner) = (self.table(shard), self.assignment(), self.owner(shard));
        let rows =
            format!("select {} from generate_series({first}, {last}) id", self.values(shard));
        let (insert, range) = (
            format!("insert into {table} as t {COLUMNS} {rows}"),
            format!("id between {first} and {last}"),
        );
        match self.random.u8(..20) {
            0 => insert,
            1 | 2 => format!("{insert} on conflict do nothing"),
            3..=5 => format!("{insert} on conflict (id) do update set {set}"),
            6 | 7 => format!("delete from {table} where {range}"),
            8 => format!(
                "update things set id = {}, owner = {}, backup = null where id = {first}",
                self.key(other),
                self.owner(other)
            ),
            9 => format!("update things set id = {shard} * 10 + 4 - id % 10 where {range}"),
            10 => format!(
                "delete from owners where id = {owner}; insert into owners values ({owner})"
            ),
            11 => format!(
                "update owners set id = {owner} + 5 where id = {owner}; update owners set id = {owner} where id = {owner} + 5"
            ),
            12 => format!(
                "with old as (delete from things where {range} returning *) \
                 insert into things {COLUMNS} select id, n, name, owner, {}, backup from old",
                self.pick(&["secret", "1"])
            ),
            13 | 14 if self.has_merge => format!(
                "merge into {table} t using ({rows}) s {COLUMNS} on t.id = s.id \
                 when matched and t.n = 1 then delete when matched then update set {set} \
                 when not matched then insert {COLUMNS} values (s.id, s.n, s.name, s.owner, s.secret, s.backup)"
            ),
            _ => format!("update {table} t set {set} where {range}"),
        }
    }

    /// A write for when capture is off.
    pub fn unseen(&mut self, shard: i32) -> String {
        let (first, last) = self.keys(shard);
        format!(
            "update things set n = {} where id between {first} and {last}",
            self.random.i32(0..5)
        )
    }

    pub fn truncate(&mut self) -> String {
        let shard = self.random.i32(0..SHARDS);
        format!("truncate {}", self.table(shard))
    }
}
