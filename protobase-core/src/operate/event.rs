use super::Operator;
use crate::error::{Error, Result};
use crate::history::{HistoryEntry, RawChange};
use crate::log::{Entry, Segment};
use crate::store::catalog::Catalog;

impl Operator {
    /// The change that the event with this id was made from, for as long as the log holds it.
    ///
    /// It is the whole change, also for the id of one side of a change of tenant. The event's name in
    /// the id is not checked, since only the models know which events a change gives.
    ///
    /// ```no_run
    /// # let operator = protobase::operate::Operator::connect("postgres://localhost/shop")?;
    /// if let Some(change) = operator.find_event("evt_647c9d3b1a2f0-1042_statusChanged")? {
    ///     println!("{} {} at {}", change.resource, change.operation, change.written_at);
    /// }
    /// # Ok::<(), protobase::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::Invalid`] when the text is not an event's id.
    pub fn find_event(&self, id: &str) -> Result<Option<HistoryEntry<RawChange>>> {
        let origin = Origin::parse(id).ok_or_else(|| {
            Error::Invalid(format!(
                "{id:?} is not an event's id: pass one such as `evt_647c9d3b1a2f0-1042_created`"
            ))
        })?;
        let (sequences, text) = match origin {
            Origin::Sequence(sequence) => (vec![sequence], format!(r#""sequence":{sequence}"#)),
            Origin::Write { write, .. } => {
                (Segment::holding_write(&self.store, write)?, format!(r#""write":{write}"#))
            }
        };
        for sequence in sequences {
            let segments = Segment::read_after(&self.store, sequence.saturating_sub(1))?;
            for entry in segments.iter().take(1).flat_map(|it| it.entries_holding(&text)) {
                let entry = entry?;
                if origin == Origin::of(&entry) {
                    // Read after the entry, so it knows of every field that was hidden before it.
                    let catalog = Catalog::load(&self.store)?;
                    return Ok(HistoryEntry::read_all(&[entry], &catalog, RawChange::reader)?.pop());
                }
            }
        }
        Ok(None)
    }
}

/// What an event's id says of its change.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Origin {
    /// Format 1 numbered it.
    Sequence(i64),
    Write {
        started: i64,
        write: i64,
    },
}

impl Origin {
    fn of(entry: &Entry<'_>) -> Self {
        let started = entry.started;
        entry.write.map_or(Self::Sequence(entry.sequence), |write| Self::Write { started, write })
    }

    fn parse(id: &str) -> Option<Self> {
        let (change, _) = id.strip_prefix("evt_")?.split_once('_').filter(|it| !it.1.is_empty())?;
        let change = change.strip_suffix("-in").or(change.strip_suffix("-out")).unwrap_or(change);
        Some(match change.split_once('-') {
            None => Self::Sequence(change.parse().ok()?),
            Some((started, write)) => Self::Write {
                started: u64::from_str_radix(started, 16).ok()?.cast_signed(),
                write: write.parse().ok()?,
            },
        })
    }
}
