//! Java's `ThreadPoolExecutor` algorithm in Rust, as docs/porting.md describes it. It has every
//! part there but timers and the `block` policy. This file has the calls round the algorithm.

mod executor;
mod queue;
mod sync;
mod task;
mod word;
mod worker;

use executor::{Bound, Executor};
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;
pub use task::{Future, NoResult, StopToken, Task, Ticket};
pub use word::State;

#[derive(Clone, Copy)]
pub struct Limits {
    pub core: u32,
    pub max: u32,
    pub keep_alive: Duration,
    pub core_times_out: bool,
}

impl Limits {
    /// The count that timeouts may not go below.
    fn minimum(&self) -> u32 {
        if self.core_times_out { 0 } else { self.core }
    }

    fn checked(self) -> Result<Limits, BadLimits> {
        let has_sizes = (1..=word::MAX_WORKERS).contains(&self.max) && self.core <= self.max;
        let would_spin = self.core_times_out && self.keep_alive.is_zero();
        if has_sizes && !would_spin { Ok(self) } else { Err(BadLimits) }
    }
}

#[derive(Debug)]
pub struct BadLimits;

/// What becomes of a task that the pool has no room for.
#[derive(Clone, Copy)]
pub enum Policy {
    Abort,
    CallerRuns,
    Discard,
    DiscardOldest,
}

/// The task will never run, and is given back.
pub enum Rejected {
    /// Or the pool is shut down.
    NoRoom(Task),
    /// The pool has no worker, and could not start one.
    NoThread(Task),
}

/// The user's code. None of it runs under a lock of the pool's.
pub trait Hooks: Send + Sync {
    /// `None` is a failed start.
    fn make_thread(&self) -> Option<std::thread::Builder> {
        Some(std::thread::Builder::new())
    }
    fn before(&self, _task: &str) {}
    fn after(&self, _task: &str) {}
    /// The task was accepted, but no thread is left to run it.
    fn failed(&self, _task: Task) {}
    fn terminated(&self) {}
}

pub struct Options {
    pub limits: Limits,
    /// 0 hands each task straight to a worker.
    pub capacity: usize,
    pub policy: Policy,
    pub grow_before_queueing: bool,
    pub hooks: Box<dyn Hooks>,
}

pub struct Counters {
    pub state: State,
    pub size: usize,
    pub queued: usize,
    pub largest: usize,
    pub completed: u64,
}

/// Copies are the same pool. Its workers stay until it is shut down.
#[derive(Clone)]
pub struct Pool {
    executor: Arc<Executor>,
    policy: Policy,
}

impl Pool {
    pub fn new(options: Options) -> Result<Pool, BadLimits> {
        let executor = Executor {
            control: Default::default(),
            limits: sync::Mutex::new(options.limits.checked()?),
            queue: queue::Queue::new(options.capacity),
            workers: Default::default(),
            terminated: Default::default(),
            completed: Default::default(),
            grows_first: options.grow_before_queueing,
            hooks: options.hooks,
        };
        Ok(Pool { executor: Arc::new(executor), policy: options.policy })
    }

    pub fn execute(&self, mut task: Task) -> Result<Ticket, Rejected> {
        let ticket = task.ticket;
        loop {
            task = match self.executor.execute(task) {
                Err(Rejected::NoRoom(task)) => task,
                other => return other.map(|()| ticket),
            };
            let is_running = self.executor.control.load().state == State::Running;
            match self.policy {
                Policy::Abort => return Err(Rejected::NoRoom(task)),
                Policy::CallerRuns if is_running => task.run(StopToken::default()),
                Policy::DiscardOldest if is_running && self.discard_oldest() => continue,
                _ => drop(task),
            }
            return Ok(ticket);
        }
    }

    fn discard_oldest(&self) -> bool {
        let oldest = self.executor.queue.remove_head();
        self.executor.try_terminate();
        oldest.is_some()
    }

    /// Takes a task back, if it is still queued.
    pub fn remove(&self, ticket: Ticket) -> Option<Task> {
        self.executor.remove(ticket)
    }

    /// Starts a worker if the pool is below its core size, and says whether it did.
    pub fn prestart(&self) -> bool {
        self.executor.add_idle_worker(Bound::Core)
    }

    /// Changes nothing if the result would not be valid.
    pub fn change_limits(&self, change: impl FnOnce(&mut Limits)) -> Result<(), BadLimits> {
        let mut limits = self.executor.limits.lock().unwrap();
        let (old, mut new) = (*limits, *limits);
        change(&mut new);
        *limits = new.checked()?;
        drop(limits);

        // Idle workers began their waits under the old limits, and must begin again.
        let count = self.executor.control.load().count;
        let waits_are_stale = (new.minimum() < old.minimum() && count > new.minimum())
            || (new.max < old.max && count > new.max)
            || new.keep_alive < old.keep_alive;
        if waits_are_stale {
            self.executor.interrupt_idle(&self.executor.workers.lock().unwrap());
        }
        self.add_workers_for_queue(new.core.saturating_sub(old.core), Bound::Core);
        if self.executor.grows_first {
            self.add_workers_for_queue(new.max.saturating_sub(old.max), Bound::Max);
        }
        Ok(())
    }

    fn add_workers_for_queue(&self, most: u32, bound: Bound) {
        for _ in 0..self.executor.queue.len().min(most as usize) {
            if !self.executor.add_idle_worker(bound) || self.executor.queue.is_empty() {
                return;
            }
        }
    }

    /// Refuses new tasks, and finishes those that are queued.
    pub fn shutdown(&self) {
        self.executor.shutdown();
    }

    /// Refuses new tasks, asks those that are running to stop, and returns those that were queued.
    pub fn shutdown_now(&self) -> Vec<Task> {
        self.executor.shutdown_now()
    }

    pub fn await_termination(&self) {
        self.executor.await_termination();
    }

    pub fn counters(&self) -> Counters {
        let workers = self.executor.workers.lock().unwrap();
        let state = self.executor.control.load().state;
        Counters {
            state,
            size: if state >= State::Tidying { 0 } else { workers.members.len() },
            queued: self.executor.queue.len(),
            largest: workers.largest,
            completed: self.executor.completed.load(SeqCst),
        }
    }
}
