//! Work that waits for the outermost commit: the calls of non-blocking listeners.

use super::handle::Db;
use crate::resource::Actor;

/// The work, with what it inherits from the `db` that caused it.
pub(super) struct Deferred {
    actor: Option<Actor>,
    listener_depth: u32,
    work: Box<dyn FnOnce(&mut Db) + Send>,
}

impl Deferred {
    pub fn run(self, db: &mut Db) {
        let actor = std::mem::replace(&mut db.actor, self.actor);
        let listener_depth = std::mem::replace(&mut db.listener_depth, self.listener_depth);
        (self.work)(db);
        (db.actor, db.listener_depth) = (actor, listener_depth);
    }
}

/// The work of the open transaction.
#[derive(Default)]
pub(super) struct Pending {
    work: Vec<Deferred>,
    /// For each open savepoint, how much work there was before it.
    savepoints: Vec<usize>,
}

impl Pending {
    pub fn begin_savepoint(&mut self) {
        self.savepoints.push(self.work.len());
    }

    pub fn release_savepoint(&mut self) {
        self.savepoints.pop();
    }

    /// Forgets the work of the innermost savepoint, or else of the transaction.
    pub fn roll_back(&mut self) {
        self.work.truncate(self.savepoints.pop().unwrap_or(0));
    }

    pub fn commit(&mut self) -> Vec<Deferred> {
        std::mem::take(&mut self.work)
    }
}

impl Db {
    /// Queues the work once what has been done so far is committed.
    pub(super) fn after_commit(&mut self, work: impl FnOnce(&mut Db) + Send + 'static) {
        let (actor, listener_depth) = (self.actor.clone(), self.listener_depth);
        let deferred = Deferred { actor, listener_depth, work: Box::new(work) };
        if self.in_transaction() {
            self.progress.pending.work.push(deferred);
        } else {
            self.queue(deferred);
        }
    }

    /// When the queue is full the writer does the work, which slows it down and loses nothing.
    pub(super) fn queue(&mut self, deferred: Deferred) {
        if let Err((_, refused)) = self.shared.queue.push((self.shared.clone(), deferred)) {
            refused.run(self);
        }
    }
}
