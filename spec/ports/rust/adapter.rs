//! The Rust port, for `conform`. Build it with `rustc --edition 2024 --cfg lockstep adapter.rs`.

mod lockstep;
mod pool;

use lockstep::at;
use pool::{Future, Limits, NoResult, Policy, Pool, Rejected, State, StopToken, Task, Ticket};
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Mutex;
use std::time::Duration;

type Receipt = (Ticket, Option<Future<()>>);

// No thread asks the kit for anything while it holds one of these.
static POOL: Mutex<Option<Pool>> = Mutex::new(None);
static TASKS: Mutex<BTreeMap<String, Receipt>> = Mutex::new(BTreeMap::new());

thread_local! {
    /// Of the tasks that this thread is in, outermost first.
    static STOP_TOKENS: RefCell<Vec<StopToken>> = RefCell::default();
}

fn main() {
    let features = "hand_off caller_runs discard discard_oldest core_timeout grow shutdown_now \
                    futures remove setters timeouts hooks factory";
    lockstep::run(
        features,
        make_pool,
        || {},
        |command| catch_unwind(AssertUnwindSafe(|| perform(command))).unwrap_or("threw".into()),
    )
}

fn obey(answer: String) {
    if answer == "throw" {
        resume_unwind(Box::new("told to throw"));
    }
}

struct Points;

impl pool::Hooks for Points {
    fn make_thread(&self) -> Option<std::thread::Builder> {
        at("factory").is_empty().then(std::thread::Builder::new)
    }
    fn before(&self, task: &str) {
        obey(at(&format!("before {task}")));
    }
    fn after(&self, task: &str) {
        obey(at(&format!("after {task}")));
    }
    fn failed(&self, task: Task) {
        at(&format!("failed {}", task.name));
    }
    fn terminated(&self) {
        at("terminated");
    }
}

fn make_pool(line: &[String]) {
    let has = |option: &str| line.iter().any(|word| word == option);
    let options = pool::Options {
        limits: Limits {
            core: line[1].parse().unwrap(),
            max: line[2].parse().unwrap(),
            keep_alive: Duration::from_millis(line[4].parse().unwrap()),
            core_times_out: has("core_timeout"),
        },
        capacity: line[3].parse().unwrap_or(usize::MAX),
        policy: match line[5].as_str() {
            "caller_runs" => Policy::CallerRuns,
            "discard" => Policy::Discard,
            "discard_oldest" => Policy::DiscardOldest,
            _ => Policy::Abort,
        },
        grow_before_queueing: has("grow"),
        hooks: Box::new(Points),
    };
    TASKS.lock().unwrap().clear();
    *POOL.lock().unwrap() = Some(Pool::new(options).unwrap());
}

fn give(pool: &Pool, name: &str, wants_future: bool) -> &'static str {
    let point = format!("run {name}");
    let body = move |stop| {
        STOP_TOKENS.with_borrow_mut(|tokens| tokens.push(stop));
        let answer = at(&point);
        STOP_TOKENS.with_borrow_mut(Vec::pop);
        obey(answer);
    };
    let (task, future) = if wants_future {
        let (task, future) = Task::with_future(name, body);
        (task, Some(future))
    } else {
        (Task::new(name, body), None)
    };
    match pool.execute(task) {
        Ok(ticket) => {
            TASKS.lock().unwrap().insert(name.into(), (ticket, future));
            "ok"
        }
        Err(Rejected::NoRoom(_task) | Rejected::NoThread(_task)) => "rejected",
    }
}

fn perform(command: &[String]) -> String {
    let pool = POOL.lock().unwrap().clone().unwrap();
    let operand = command.get(1).map_or("", String::as_str);
    let number = || operand.parse::<u32>().unwrap();
    let given = || TASKS.lock().unwrap()[operand].clone();
    let yes_if = |holds| if holds { "yes" } else { "no" };
    let change = |how: &dyn Fn(&mut Limits)| pool.change_limits(how).map_or("threw", |()| "ok");
    match command[0].as_str() {
        "execute" => give(&pool, operand, false),
        "submit" => give(&pool, operand, true),
        "cancel" => yes_if(given().1.unwrap().cancel()),
        "future" => state_of(&given().1.unwrap()),
        "remove" => yes_if(pool.remove(given().0).is_some()),
        "stopped" => yes_if(STOP_TOKENS.with_borrow(|tokens| tokens[0].clone()).is_set()),
        "set_core" => change(&|limits| limits.core = number()),
        "set_max" => change(&|limits| limits.max = number()),
        "set_keep_alive" => {
            change(&|limits| limits.keep_alive = Duration::from_millis(number().into()))
        }
        "allow_core_timeout" => change(&|limits| limits.core_times_out = true),
        "counters" => return counters(&pool.counters()),
        "shutdown_now" => {
            return pool
                .shutdown_now()
                .iter()
                .fold("ok".into(), |text, task| text + " " + &task.name);
        }
        other => {
            match other {
                "shutdown" => pool.shutdown(),
                "await_termination" => pool.await_termination(),
                _ => _ = pool.prestart(),
            }
            "ok"
        }
    }
    .into()
}

fn state_of(future: &Future<()>) -> &'static str {
    match future.is_done().then(|| future.get()) {
        None => "pending",
        Some(Ok(())) => "returned",
        Some(Err(NoResult::Panicked)) => "threw",
        Some(Err(NoResult::Cancelled)) => "cancelled",
    }
}

fn counters(now: &pool::Counters) -> String {
    let state = match now.state {
        State::Running => "running",
        State::Terminated => "terminated",
        _ => "stopping",
    };
    format!("{state} {} {} {} {}", now.size, now.queued, now.largest, now.completed)
}
