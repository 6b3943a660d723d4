//! One worker's interrupt flag, and the lock that it holds while it runs a task.

use super::queue::Queue;
use super::sync::{AtomicBool, Mutex};
use std::sync::atomic::Ordering::SeqCst;

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Activity {
    /// [born-locked] It needs no interrupt, since it will read the run state.
    #[default]
    Born,
    Idle,
    Busy,
}

#[derive(Default)]
pub struct Worker {
    activity: Mutex<Activity>,
    interrupted: AtomicBool,
}

impl Worker {
    #[track_caller]
    pub fn set(&self, activity: Activity) {
        *self.activity.lock().unwrap() = activity;
    }

    #[track_caller]
    pub fn interrupt_self(&self) {
        self.interrupted.store(true, SeqCst);
    }

    #[track_caller]
    pub fn is_interrupted(&self) -> bool {
        self.interrupted.load(SeqCst)
    }

    /// Clears the flag, and says whether it was set.
    #[track_caller]
    pub fn clear_interrupt(&self) -> bool {
        self.interrupted.swap(false, SeqCst)
    }

    pub fn interrupt_if_idle(&self, queue: &Queue) -> bool {
        self.interrupt_if(queue, |activity| activity == Activity::Idle)
    }

    pub fn interrupt_if_started(&self, queue: &Queue) {
        self.interrupt_if(queue, |activity| activity != Activity::Born);
    }

    fn interrupt_if(&self, queue: &Queue, wanted: fn(Activity) -> bool) -> bool {
        // The lock is held until the flag is set, or the worker could begin a task in between.
        let activity = self.activity.lock().unwrap();
        if !wanted(*activity) {
            return false;
        }
        self.interrupted.store(true, SeqCst);
        drop(activity);
        queue.wake_all();
        true
    }
}
