//! Which worker should hold a subscription. Each decides for itself, from the leases.

use std::collections::{HashMap, HashSet};

use diesel::prelude::*;
use diesel::sql_types::{Bool, Integer, Nullable, Text};

use crate::error::Result;
use crate::store::{Store, WithRows};

/// Keeps the others from leaving subscriptions to a worker that is stopping.
pub fn withdraw(store: &Store, conn: &mut PgConnection, me: &str) -> Result<()> {
    let query = store.sql(
        "delete from {jobs}.offers using {jobs}.leases l where worker = token and holder = $1",
    );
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
    /// By worker and subscription: how many declared events its build gives the subscription.
    offers: HashMap<String, HashMap<String, i32>>,
    /// By subscription.
    holders: HashMap<String, String>,
    /// The workers that have a problem.
    troubled: HashSet<String>,
}

impl Cluster {
    pub fn load(store: &Store, conn: &mut PgConnection) -> Result<Self> {
        let query =
            store.sql(include_str!("cluster.sql")).rows::<(Text, Text, Nullable<Integer>, Bool)>();
        Ok(Self::new(store.run_on(conn, |conn| query.load(conn))?))
    }

    /// Each row is a worker and a subscription: one that it offers, with its breadth, or one that it holds.
    /// The last column says whether the worker has a problem.
    fn new(rows: Vec<(String, String, Option<i32>, bool)>) -> Self {
        let mut cluster = Self::default();
        for (worker, subscription, breadth, is_troubled) in rows {
            cluster.troubled.extend(is_troubled.then(|| worker.clone()));
            match breadth {
                Some(breadth) => {
                    cluster.offers.entry(worker).or_default().insert(subscription, breadth);
                }
                None => drop(cluster.holders.insert(subscription, worker)),
            }
        }
        cluster
    }

    /// A worker leaves a subscription to a build that knows more of its events, which this one
    /// would skip, and to a healthy, equal build that holds at least two subscriptions fewer.
    pub fn advise(&mut self, me: &str, subscription: &str) -> Advice {
        let Some(mine) = self.offers.get(me).and_then(|offers| offers.get(subscription)) else {
            return Advice::Stay;
        };
        let others = || {
            self.offers
                .iter()
                .filter_map(|(worker, offers)| Some((worker, offers.get(subscription)?)))
        };
        if others().any(|(_, theirs)| theirs > mine) {
            return Advice::Leave;
        }
        let load = |worker: &str| self.holders.values().filter(|holder| *holder == worker).count();
        let lightest = others()
            .filter(|(worker, theirs)| *theirs == mine && !self.troubled.contains(*worker))
            .min_by_key(|(worker, _)| load(worker));
        match lightest {
            Some((worker, _))
                if self.holders.get(subscription).is_some_and(|it| it == me)
                    && load(worker) + 2 <= load(me) =>
            {
                self.holders.insert(subscription.into(), worker.clone());
                Advice::Leave
            }
            _ => Advice::Stay,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn advice_to_a(offers_of_b: &[(&str, i32)]) -> [Advice; 3] {
        advice_beside(offers_of_b, false)
    }

    fn advice_beside(offers_of_b: &[(&str, i32)], b_is_troubled: bool) -> [Advice; 3] {
        let names = ["x", "y", "z"];
        let of_a = |breadth| names.map(|name| ("a".into(), name.into(), breadth, false));
        let of_b = (offers_of_b.iter())
            .map(|&(name, breadth)| ("b".into(), name.into(), Some(breadth), b_is_troubled));
        let mut cluster = Cluster::new(of_b.chain(of_a(None)).chain(of_a(Some(2))).collect());
        names.map(|name| cluster.advise("a", name))
    }

    #[test]
    fn a_worker_with_a_problem_is_given_no_share() {
        assert!(!advice_beside(&[("x", 2), ("y", 2), ("z", 2)], true).contains(&Advice::Leave));
    }

    #[test]
    fn equal_builds_share() {
        assert_eq!(
            advice_to_a(&[("x", 2), ("y", 2), ("z", 2)]),
            [Advice::Leave, Advice::Stay, Advice::Stay]
        );
    }

    #[test]
    fn only_a_build_that_knows_as_much_takes_over() {
        assert_eq!(advice_to_a(&[("x", 1)]), [Advice::Stay, Advice::Stay, Advice::Stay]);
        assert_eq!(
            advice_to_a(&[("y", 3), ("z", 3)]),
            [Advice::Stay, Advice::Leave, Advice::Leave]
        );
    }
}
