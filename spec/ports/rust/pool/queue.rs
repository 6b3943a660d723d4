//! A queue with one lock and one condition. Each function appears to happen at one instant.

use super::sync::{Condvar, Instant, Mutex, MutexGuard};
use super::task::{Task, Ticket};
use super::worker::Worker;
use std::collections::VecDeque;
use std::time::Duration;

pub enum Taken {
    Task(Task),
    Interrupted,
    TimedOut,
}

#[derive(Default)]
struct Tasks {
    queued: VecDeque<Task>,
    /// Each has been promised to a worker that is waiting.
    handed_off: VecDeque<Task>,
    waiting_workers: usize,
}

pub struct Queue {
    capacity: usize,
    tasks: Mutex<Tasks>,
    changed: Condvar,
}

impl Queue {
    pub fn new(capacity: usize) -> Self {
        Queue { capacity, tasks: Mutex::default(), changed: Condvar::default() }
    }

    #[track_caller]
    fn lock(&self) -> MutexGuard<'_, Tasks> {
        self.tasks.lock().unwrap()
    }

    /// Gives the task back if there is no room. With a capacity of 0, it is `hand_off`.
    pub fn offer(&self, task: Task) -> Result<(), Task> {
        if self.capacity == 0 {
            return self.hand_off(task);
        }
        let mut tasks = self.lock();
        if tasks.queued.len() >= self.capacity {
            return Err(task);
        }
        tasks.queued.push_back(task);
        self.changed.notify_one();
        Ok(())
    }

    /// Takes the task only if a worker is waiting.
    pub fn hand_off(&self, task: Task) -> Result<(), Task> {
        let mut tasks = self.lock();
        if tasks.handed_off.len() >= tasks.waiting_workers {
            return Err(task);
        }
        tasks.handed_off.push_back(task);
        self.changed.notify_all();
        Ok(())
    }

    /// An interrupt ends the wait, and is cleared.
    pub fn take(&self, worker: &Worker, patience: Option<Duration>) -> Taken {
        let deadline = patience.map(|time| Instant::now() + time);
        let mut tasks = self.lock();
        let mut timed_out = false;
        loop {
            if let Some(task) = tasks.handed_off.pop_front().or_else(|| tasks.queued.pop_front()) {
                return Taken::Task(task);
            }
            if worker.clear_interrupt() {
                return Taken::Interrupted;
            }
            if timed_out {
                return Taken::TimedOut;
            }
            tasks.waiting_workers += 1;
            if let Some(deadline) = deadline {
                let left = deadline.saturating_duration_since(Instant::now());
                let (guard, result) = self.changed.wait_timeout(tasks, left).unwrap();
                (tasks, timed_out) = (guard, result.timed_out());
            } else {
                tasks = self.changed.wait(tasks).unwrap();
            }
            tasks.waiting_workers -= 1;
        }
    }

    /// Call after setting a worker's flag.
    pub fn wake_all(&self) {
        // Without the lock, this could fall between the worker's look at its flag and its wait.
        let _tasks = self.lock();
        self.changed.notify_all();
    }

    #[track_caller]
    pub fn remove(&self, ticket: Ticket) -> Option<Task> {
        let mut tasks = self.lock();
        let index = tasks.queued.iter().position(|task| task.ticket == ticket)?;
        tasks.queued.remove(index)
    }

    #[track_caller]
    pub fn remove_head(&self) -> Option<Task> {
        self.lock().queued.pop_front()
    }

    #[track_caller]
    pub fn len(&self) -> usize {
        self.lock().queued.len()
    }

    #[track_caller]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }
}
