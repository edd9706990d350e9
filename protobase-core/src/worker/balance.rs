//! Which worker should hold a subscription. Each decides for itself, from the leases.

use std::collections::HashMap;

use diesel::prelude::*;
use diesel::sql_types::{Array, Text};

use crate::deliver::Subscriber;
use crate::error::Result;
use crate::store::{Store, WithRows};

/// What a worker tells the others about a subscription that it can serve.
pub fn offer(subscriber: &Subscriber) -> String {
    format!("{} {}", subscriber.lease_name(), subscriber.breadth())
}

/// Keeps the others from leaving subscriptions to a worker that is stopping.
pub fn withdraw(store: &Store, conn: &mut PgConnection, me: &str) -> Result<()> {
    let query =
        store.sql("update {jobs}.leases set serves = '{}' where holder = $1 and serves <> '{}'");
    store.run_on(conn, |conn| query.bind::<Text, _>(me).execute(conn)).map(drop)
}

#[derive(Debug, PartialEq, Eq)]
pub enum Advice {
    Stay,
    Leave,
}

/// The live workers and the subscriptions that they hold.
#[derive(Default)]
pub struct Cluster {
    /// By worker and lease: how many declared events its build gives the subscription.
    offers: HashMap<String, HashMap<String, usize>>,
    holders: HashMap<String, String>,
}

impl Cluster {
    pub fn load(store: &Store, conn: &mut PgConnection) -> Result<Self> {
        let query = store
            .sql("select name, holder, serves from {jobs}.leases where expires_at > statement_timestamp()")
            .rows::<(Text, Text, Array<Text>)>();
        Ok(Self::new(store.run_on(conn, |conn| query.load(conn))?))
    }

    fn new(leases: Vec<(String, String, Vec<String>)>) -> Self {
        let mut cluster = Self::default();
        for (name, holder, offers) in leases {
            let parse = |offer: &String| {
                let (lease, breadth) = offer.split_once(' ')?;
                Some((lease.into(), breadth.parse().ok()?))
            };
            if name.starts_with("worker:") {
                cluster.offers.insert(holder, offers.iter().filter_map(parse).collect());
            } else if name.starts_with("subscription:") {
                cluster.holders.insert(name, holder);
            }
        }
        cluster
    }

    /// A worker leaves a subscription to a build that knows more of its events, which this one
    /// would skip, and to an equal build that holds at least two subscriptions fewer.
    pub fn advise(&mut self, me: &str, lease: &str) -> Advice {
        let Some(mine) = self.offers.get(me).and_then(|offers| offers.get(lease)) else {
            return Advice::Stay;
        };
        let others =
            || self.offers.iter().filter_map(|(worker, offers)| Some((worker, offers.get(lease)?)));
        if others().any(|(_, theirs)| theirs > mine) {
            return Advice::Leave;
        }
        let load = |worker: &str| self.holders.values().filter(|holder| *holder == worker).count();
        let lightest =
            others().filter(|(_, theirs)| *theirs == mine).min_by_key(|(worker, _)| load(worker));
        match lightest {
            Some((worker, _))
                if self.holders.get(lease).is_some_and(|it| it == me)
                    && load(worker) + 2 <= load(me) =>
            {
                self.holders.insert(lease.into(), worker.clone());
                Advice::Leave
            }
            _ => Advice::Stay,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn advice_to_a(offers_of_b: &[&str]) -> [Advice; 3] {
        let names = ["subscription:x", "subscription:y", "subscription:z"];
        let mut leases = Vec::from_iter(names.map(|name| (name.into(), "a".into(), Vec::new())));
        leases.push(("worker:a".into(), "a".into(), names.map(|name| format!("{name} 2")).into()));
        let offers = offers_of_b.iter().map(|offer| format!("subscription:{offer}")).collect();
        leases.push(("worker:b".into(), "b".into(), offers));
        let mut cluster = Cluster::new(leases);
        names.map(|name| cluster.advise("a", name))
    }

    #[test]
    fn equal_builds_share() {
        assert_eq!(
            advice_to_a(&["x 2", "y 2", "z 2"]),
            [Advice::Leave, Advice::Stay, Advice::Stay]
        );
    }

    #[test]
    fn only_a_build_that_knows_as_much_takes_over() {
        assert_eq!(advice_to_a(&["x 1"]), [Advice::Stay, Advice::Stay, Advice::Stay]);
        assert_eq!(advice_to_a(&["y 3", "z 3"]), [Advice::Stay, Advice::Leave, Advice::Leave]);
    }
}
