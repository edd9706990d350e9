use std::sync::atomic::{AtomicBool, AtomicI64, Ordering::SeqCst};

use crate::signal::Signal;

/// What the worker's one poll of the database tells the thread of a subscription or a job kind.
#[derive(Debug, Default)]
pub struct Inbox {
    pub signal: Signal,
    jobs_due: AtomicBool,
    backlogged: AtomicBool,
    lease_free: AtomicBool,
    hand_over: AtomicBool,
    revision: AtomicI64,
}

impl Inbox {
    /// Returns whether that is news.
    pub fn tell_jobs_due(&self) -> bool {
        self.tell(&self.jobs_due)
    }

    pub fn take_jobs_due(&self) -> bool {
        self.jobs_due.swap(false, SeqCst)
    }

    /// Whether the thread will claim again unasked, so that the poll need not look for its jobs.
    pub fn is_backlogged(&self) -> bool {
        self.backlogged.load(SeqCst)
    }

    pub fn set_backlogged(&self, backlogged: bool) {
        self.backlogged.store(backlogged, SeqCst);
    }

    pub fn tell_lease_free(&self) {
        self.tell(&self.lease_free);
    }

    pub fn take_lease_free(&self) -> bool {
        self.lease_free.swap(false, SeqCst)
    }

    /// Asks the holder to let a worker with less to do take the lease.
    pub fn tell_hand_over(&self) {
        self.tell(&self.hand_over);
    }

    pub fn take_hand_over(&self) -> bool {
        self.hand_over.swap(false, SeqCst)
    }

    pub fn tell_revision(&self, revision: i64) {
        if self.revision.swap(revision, SeqCst) != revision {
            self.signal.raise();
        }
    }

    pub fn revision(&self) -> i64 {
        self.revision.load(SeqCst)
    }

    fn tell(&self, flag: &AtomicBool) -> bool {
        let news = !flag.swap(true, SeqCst);
        if news {
            self.signal.raise();
        }
        news
    }
}
