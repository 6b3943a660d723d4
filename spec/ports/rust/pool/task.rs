//! Tasks, their stop tokens and their futures.

use super::sync::{AtomicBool, Condvar, Mutex};
use super::worker::Worker;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{self, Ordering::SeqCst};

/// Names a task to `Pool::remove`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Ticket(u64);

/// Tells a task that `shutdown_now`, or its own future, has asked it to stop.
#[derive(Clone, Default)]
pub struct StopToken {
    pub(super) worker: Option<Arc<Worker>>,
    /// It is the task's own, so that a cancel cannot reach the worker's next task.
    cancelled: Option<Arc<AtomicBool>>,
}

impl StopToken {
    pub fn is_set(&self) -> bool {
        self.worker.as_ref().is_some_and(|worker| worker.is_interrupted())
            || self.cancelled.as_ref().is_some_and(|flag| flag.load(SeqCst))
    }
}

pub struct Task {
    /// For the hooks.
    pub name: String,
    pub(super) ticket: Ticket,
    body: Box<dyn FnOnce(StopToken) + Send>,
}

impl Task {
    pub fn new(name: &str, body: impl FnOnce(StopToken) + Send + 'static) -> Task {
        // It orders nothing, so the kit need not schedule it.
        static TICKETS: atomic::AtomicU64 = atomic::AtomicU64::new(0);
        Task {
            name: name.into(),
            ticket: Ticket(TICKETS.fetch_add(1, SeqCst)),
            body: Box::new(body),
        }
    }

    /// The future keeps the task's panic, so its worker lives on.
    pub fn with_future<T: Send + 'static>(
        name: &str,
        body: impl FnOnce(StopToken) -> T + Send + 'static,
    ) -> (Task, Future<T>) {
        let future = Future(Arc::new(Shared {
            outcome: Mutex::new(None),
            done: Condvar::default(),
            cancelled: Arc::default(),
        }));
        let promise = Promise(future.clone());
        let task = Task::new(name, move |mut stop| {
            let future = promise.future();
            if future.is_done() {
                return;
            }
            stop.cancelled = Some(future.0.cancelled.clone());
            future.complete(
                catch_unwind(AssertUnwindSafe(|| body(stop))).map_err(|_| NoResult::Panicked),
            );
        });
        (task, future)
    }

    pub(super) fn run(self, stop: StopToken) {
        (self.body)(stop);
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NoResult {
    Panicked,
    /// Or dropped before it ran.
    Cancelled,
}

struct Shared<T> {
    outcome: Mutex<Option<Result<T, NoResult>>>,
    done: Condvar,
    cancelled: Arc<AtomicBool>,
}

pub struct Future<T>(Arc<Shared<T>>);

impl<T> Clone for Future<T> {
    fn clone(&self) -> Self {
        Future(self.0.clone())
    }
}

impl<T> Future<T> {
    pub fn is_done(&self) -> bool {
        self.0.outcome.lock().unwrap().is_some()
    }

    /// Waits until the future is done.
    pub fn get(&self) -> Result<T, NoResult>
    where
        T: Clone,
    {
        let mut outcome = self.0.outcome.lock().unwrap();
        loop {
            if let Some(result) = &*outcome {
                return result.clone();
            }
            outcome = self.0.done.wait(outcome).unwrap();
        }
    }

    /// False if it is already done. A queued task then never starts, and a running one is asked to
    /// stop.
    pub fn cancel(&self) -> bool {
        let is_first = self.complete(Err(NoResult::Cancelled));
        if is_first {
            self.0.cancelled.store(true, SeqCst);
        }
        is_first
    }

    fn complete(&self, result: Result<T, NoResult>) -> bool {
        let mut outcome = self.0.outcome.lock().unwrap();
        if outcome.is_some() {
            return false;
        }
        *outcome = Some(result);
        self.0.done.notify_all();
        true
    }
}

/// [dropped-task-cancels] It goes with its task, however that ends.
struct Promise<T>(Future<T>);

impl<T> Promise<T> {
    fn future(&self) -> &Future<T> {
        &self.0
    }
}

impl<T> Drop for Promise<T> {
    fn drop(&mut self) {
        self.0.complete(Err(NoResult::Cancelled));
    }
}
