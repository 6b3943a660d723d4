//! The algorithm, with the functions of executor.hpp in the same order. That file has the reason
//! for each guard, which is a name in [brackets].

use super::queue::{Queue, Taken};
use super::sync::{self, AtomicU64, Condvar, Mutex};
use super::task::{StopToken, Task, Ticket};
use super::word::{ControlWord, State, Word};
use super::worker::{Activity, Worker};
use super::{Hooks, Limits, Rejected};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

#[derive(Clone, Copy)]
pub enum Bound {
    Core,
    Max,
}

/// Why `add_worker` started none.
#[derive(Clone, Copy, PartialEq)]
pub enum NotAdded {
    /// The caller got no slot.
    Refused,
    /// The slot was released, because the pool was shutting down.
    BackedOut,
    /// The slot was released, because the thread could not start.
    NoThread,
}

/// What the main lock guards.
#[derive(Default)]
pub struct Workers {
    pub members: Vec<Arc<Worker>>,
    pub largest: usize,
}

pub struct Executor {
    pub control: ControlWord,
    pub limits: Mutex<Limits>,
    pub queue: Queue,
    pub workers: Mutex<Workers>,
    pub terminated: Condvar,
    pub completed: AtomicU64,
    pub grows_first: bool,
    pub hooks: Box<dyn Hooks>,
}

impl Executor {
    #[track_caller]
    pub fn limits(&self) -> Limits {
        *self.limits.lock().unwrap()
    }

    #[track_caller]
    fn limit(&self, bound: Bound) -> u32 {
        match bound {
            Bound::Core => self.limits().core,
            Bound::Max => self.limits().max,
        }
    }

    // ---- Admission: a core worker, else the queue, else an extra worker, else rejection ----

    pub fn execute(self: &Arc<Self>, mut task: Task) -> Result<(), Rejected> {
        let mut word = self.control.load();
        if word.count < self.limit(Bound::Core) {
            let Err(back) = self.add_worker_for(task, Bound::Core) else { return Ok(()) };
            task = back;
            word = self.control.load();
        }
        if word.state == State::Running {
            // [grow-first]
            if self.grows_first {
                let Err(back) = self.give_to_worker(task) else { return Ok(()) };
                task = back;
            }
            let ticket = task.ticket;
            let Err(back) = self.queue.offer(task) else { return self.recheck_queued(ticket) };
            task = back;
        }
        self.add_worker_for(task, Bound::Max).map_err(Rejected::NoRoom)
    }

    fn give_to_worker(self: &Arc<Self>, task: Task) -> Result<(), Task> {
        self.queue.hand_off(task).or_else(|task| self.add_worker_for(task, Bound::Max))
    }

    fn recheck_queued(self: &Arc<Self>, ticket: Ticket) -> Result<(), Rejected> {
        let word = self.control.load();
        let needs_worker = self.is_too_few_for_queue(word);
        // [recheck-after-offer]
        if word.state != State::Running
            && let Some(task) = self.remove(ticket)
        {
            return Err(Rejected::NoRoom(task));
        }
        // [fallback-worker]
        let has_failed =
            needs_worker && self.add_worker(&mut None, Bound::Max) == Err(NotAdded::NoThread);
        if has_failed && self.control.load().count == 0 {
            // [throw-only-with-task]
            let own = self.remove(ticket);
            self.fail_queue();
            return own.map_or(Ok(()), |task| Err(Rejected::NoThread(task)));
        }
        Ok(())
    }

    fn is_too_few_for_queue(&self, word: Word) -> bool {
        word.count < if self.grows_first { self.limit(Bound::Max) } else { 1 }
    }

    // ---- Starting a worker ----

    /// Takes `first_task` only if the worker starts.
    fn add_worker(
        self: &Arc<Self>,
        first_task: &mut Option<Task>,
        bound: Bound,
    ) -> Result<(), NotAdded> {
        let has_task = first_task.is_some();
        if !self.reserve_slot(has_task, bound) {
            return Err(NotAdded::Refused);
        }
        let worker = Arc::new(Worker::default());
        let result = match self.hooks.make_thread() {
            None => Err(NotAdded::NoThread),
            Some(_) if !self.join_set(&worker, has_task) => Err(NotAdded::BackedOut),
            Some(builder) => self.start_thread(builder, &worker, first_task),
        };
        result.inspect_err(|_| self.add_worker_failed(&worker))
    }

    fn start_thread(
        self: &Arc<Self>,
        builder: std::thread::Builder,
        worker: &Arc<Worker>,
        first_task: &mut Option<Task>,
    ) -> Result<(), NotAdded> {
        // A failed start drops its closure, so the task waits where both threads can reach it.
        let parcel = Arc::new(Mutex::new(first_task.take()));
        let (pool, worker, delivery) = (self.clone(), worker.clone(), parcel.clone());
        let body = move || {
            let first_task = delivery.lock().unwrap().take();
            pool.work(&worker, first_task);
        };
        sync::spawn(builder, body).map_err(|_| {
            *first_task = parcel.lock().unwrap().take();
            NotAdded::NoThread
        })
    }

    fn reserve_slot(&self, has_task: bool, bound: Bound) -> bool {
        let mut word = self.control.load();
        // [state-recheck-on-retry]
        while self.admits_worker(word, has_task) && word.count < self.limit(bound) {
            // [reserve-by-cas]
            let Err(now) = self.control.swap(word, word.state, word.count + 1) else { return true };
            word = now;
        }
        false
    }

    fn admits_worker(&self, word: Word, has_task: bool) -> bool {
        // [shutdown-admits-drainer]
        word.state == State::Running
            || (word.state == State::Shutdown && !has_task && !self.queue.is_empty())
    }

    fn join_set(&self, worker: &Arc<Worker>, has_task: bool) -> bool {
        let mut workers = self.workers.lock().unwrap();
        // [recheck-under-lock]
        let state = self.control.load().state;
        let may_join = state == State::Running || (state == State::Shutdown && !has_task);
        if may_join {
            workers.members.push(worker.clone());
            workers.largest = workers.largest.max(workers.members.len());
        }
        may_join
    }

    /// The worker need not be a member.
    fn leave_set(&self, worker: &Arc<Worker>) {
        self.workers.lock().unwrap().members.retain(|other| !Arc::ptr_eq(other, worker));
    }

    fn add_worker_failed(&self, worker: &Arc<Worker>) {
        self.leave_set(worker);
        self.control.release_slot(); // [failed-start-releases]
        self.try_terminate(); // [failed-start-terminates]
    }

    // ---- The thread that releases the last slot must serve the queue ----

    fn add_worker_for(self: &Arc<Self>, task: Task, bound: Bound) -> Result<(), Task> {
        let mut first_task = Some(task);
        let result = self.add_worker(&mut first_task, bound);
        // [last-slot-answers]
        if matches!(result, Err(NotAdded::BackedOut | NotAdded::NoThread)) {
            self.serve_queue_if_no_worker();
        }
        first_task.map_or(Ok(()), Err)
    }

    fn serve_queue_if_no_worker(self: &Arc<Self>) {
        if self.control.load().count == 0 && !self.queue.is_empty() {
            self.add_idle_worker(Bound::Max);
        }
    }

    /// Whether one started.
    pub fn add_idle_worker(self: &Arc<Self>, bound: Bound) -> bool {
        let result = self.add_worker(&mut None, bound);
        if result == Err(NotAdded::NoThread) {
            self.fail_queue();
        }
        result.is_ok()
    }

    /// [fail-when-no-thread]
    fn fail_queue(&self) {
        while self.control.load().count == 0 {
            let Some(task) = self.queue.remove_head() else { break };
            self.hooks.failed(task);
        }
        self.try_terminate();
    }

    // ---- A worker's life ----

    fn work(self: &Arc<Self>, worker: &Arc<Worker>, mut first_task: Option<Task>) {
        loop {
            let abrupt = self.run_worker(worker, first_task.take());
            if !self.process_worker_exit(worker, abrupt) {
                return;
            }
        }
    }

    /// True if a panic ended the worker abruptly.
    fn run_worker(&self, worker: &Arc<Worker>, mut first_task: Option<Task>) -> bool {
        worker.set(Activity::Idle);
        while let Some(task) = first_task.take().or_else(|| self.get_task(worker)) {
            worker.set(Activity::Busy); // [busy-lock]
            // [stop-interrupts] [clear-stale-interrupt] [stop-recheck]
            if self.is_stopping() || (worker.clear_interrupt() && self.is_stopping()) {
                worker.interrupt_self();
            }
            let has_panicked = self.run_between_hooks(worker, task).is_err();
            self.completed.fetch_add(1, SeqCst);
            worker.set(Activity::Idle);
            if has_panicked {
                return true;
            }
        }
        false
    }

    #[track_caller]
    fn is_stopping(&self) -> bool {
        self.control.load().state >= State::Stop
    }

    fn run_between_hooks(&self, worker: &Arc<Worker>, task: Task) -> std::thread::Result<()> {
        let name = task.name.clone();
        let mut stop = StopToken::default();
        stop.worker = Some(worker.clone());
        catch_unwind(AssertUnwindSafe(|| self.hooks.before(&name)))?;
        let result = catch_unwind(AssertUnwindSafe(|| task.run(stop)));
        catch_unwind(AssertUnwindSafe(|| self.hooks.after(&name))).and(result)
    }

    /// Returns no task only after releasing the worker's slot.
    fn get_task(&self, worker: &Worker) -> Option<Task> {
        let mut timed_out = false;
        loop {
            let word = self.control.load();
            // [shutdown-drains]
            if word.state >= State::Stop || (word.state == State::Shutdown && self.queue.is_empty())
            {
                self.control.release_slot();
                return None;
            }
            let limits = self.limits();
            let timed = word.count > limits.minimum();
            let surplus = word.count > limits.max || (timed && timed_out);
            // [last-worker-stays]
            if surplus && (word.count > 1 || self.queue.is_empty()) {
                // [retire-by-cas]
                if self.control.swap(word, word.state, word.count - 1).is_ok() {
                    return None;
                }
                continue;
            }
            match self.queue.take(worker, timed.then_some(limits.keep_alive)) {
                Taken::Task(task) => return Some(task),
                Taken::Interrupted => timed_out = false,
                Taken::TimedOut => timed_out = true,
            }
        }
    }

    /// True if this thread has to go on as its own replacement.
    fn process_worker_exit(self: &Arc<Self>, worker: &Arc<Worker>, abrupt: bool) -> bool {
        if abrupt {
            self.control.release_slot(); // [abrupt-releases]
        }
        self.leave_set(worker);
        self.try_terminate(); // [exit-terminates]

        let word = self.control.load();
        // [abrupt-replaced]
        let is_needed = word.state < State::Stop && (abrupt || self.is_below_minimum(word));
        if !is_needed || self.add_worker(&mut None, Bound::Max) != Err(NotAdded::NoThread) {
            return false;
        }
        // [exiting-worker-carries-on]
        if !self.reserve_slot(false, Bound::Max) {
            return false;
        }
        let has_joined = self.join_set(worker, false);
        if !has_joined {
            self.add_worker_failed(worker);
        }
        has_joined
    }

    fn is_below_minimum(&self, word: Word) -> bool {
        // [minimum-one]
        word.count < self.limits().minimum()
            || (self.is_too_few_for_queue(word) && !self.queue.is_empty())
    }

    // ---- Stopping ----

    /// Call after anything that lowers the count or empties the queue.
    pub fn try_terminate(&self) {
        loop {
            let word = self.control.load();
            // [terminate-waits-for-queue]
            let has_no_work = word.state == State::Stop
                || (word.state == State::Shutdown && self.queue.is_empty());
            if !has_no_work {
                return;
            }
            let workers = self.workers.lock().unwrap();
            if word.count > 0 {
                // [pass-the-interrupt]
                workers.members.iter().find(|worker| worker.interrupt_if_idle(&self.queue));
                return;
            }
            if self.control.swap(word, State::Tidying, 0).is_ok() {
                break;
            }
        }
        self.hooks.terminated();
        let _workers = self.workers.lock().unwrap();
        self.control.advance(State::Terminated);
        self.terminated.notify_all();
    }

    pub fn shutdown(&self) {
        let workers = self.workers.lock().unwrap();
        self.control.advance(State::Shutdown);
        self.interrupt_idle(&workers); // [shutdown-wakes-idle]
        drop(workers);
        self.try_terminate();
    }

    pub fn shutdown_now(&self) -> Vec<Task> {
        let workers = self.workers.lock().unwrap();
        self.control.advance(State::Stop);
        for worker in &workers.members {
            worker.interrupt_if_started(&self.queue);
        }
        drop(workers);
        let drained = std::iter::from_fn(|| self.queue.remove_head()).collect();
        self.try_terminate();
        drained
    }

    pub fn remove(&self, ticket: Ticket) -> Option<Task> {
        let task = self.queue.remove(ticket);
        self.try_terminate(); // [remove-terminates]
        task
    }

    pub fn await_termination(&self) {
        let mut workers = self.workers.lock().unwrap();
        while self.control.load().state != State::Terminated {
            workers = self.terminated.wait(workers).unwrap();
        }
    }

    pub fn interrupt_idle(&self, workers: &Workers) {
        for worker in &workers.members {
            worker.interrupt_if_idle(&self.queue);
        }
    }
}
