use crossbeam_channel::{Receiver, Sender};

use crate::error::{Error, Result};

type Task = Box<dyn FnOnce() + Send>;

/// A thread for work that may never return, so that whoever waits for it can stop waiting. The
/// thread is used again, until this is dropped or [`Helper::abandon`] is called.
#[derive(Default)]
pub struct Helper(Option<Sender<Task>>);

impl Helper {
    /// The receiver is disconnected if the work panics.
    pub fn start<T: Send + 'static>(
        &mut self,
        name: &str,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<Receiver<T>> {
        let (answer, answered) = crossbeam_channel::bounded(1);
        let mut task: Task = Box::new(move || drop(answer.send(work())));
        if let Some(tasks) = &self.0 {
            match tasks.send(task) {
                Ok(()) => return Ok(answered),
                Err(refused) => task = refused.0,
            }
        }
        let (tasks, queued) = crossbeam_channel::bounded::<Task>(1);
        let serve = move || [task].into_iter().chain(queued).for_each(|task| task());
        (std::thread::Builder::new().name(name.into()).spawn(serve))
            .map_err(|error| Error::Invalid(format!("cannot start a thread: {error}")))?;
        self.0 = Some(tasks);
        Ok(answered)
    }

    /// Leaves the thread to its work. The next call starts another.
    pub fn abandon(&mut self) {
        self.0 = None;
    }
}
