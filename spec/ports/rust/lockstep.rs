//! Atomics, locks, conditions, threads and a clock that ask the conformance kit before each
//! operation, under the standard library's names. Until the kit says `schedule`, they only pass
//! each call on. This file also carries the lines of docs/protocol.md, and knows no pool.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::io::{self, Write};
use std::ops::{Add, Deref, DerefMut};
use std::panic::Location;
use std::sync::atomic::Ordering::{self, SeqCst};
use std::sync::{self as std_sync, LockResult, atomic, mpsc};
use std::time::Duration;

// ---- Lines ----

pub type Line = Vec<String>;

/// The name of the thread that takes the lines which are for no other.
const READER: &str = "";

static SCHEDULED: atomic::AtomicBool = atomic::AtomicBool::new(false);
static TRACED: atomic::AtomicBool = atomic::AtomicBool::new(false);
static NUMBERS: atomic::AtomicU64 = atomic::AtomicU64::new(0);
static MAILBOXES: std_sync::Mutex<BTreeMap<String, mpsc::Sender<Line>>> =
    std_sync::Mutex::new(BTreeMap::new());
static PERFORM: std_sync::OnceLock<fn(&[String]) -> String> = std_sync::OnceLock::new();

thread_local! {
    static ME: RefCell<(String, Option<mpsc::Receiver<Line>>)> = RefCell::default();
    /// Lines that need no answer wait here for one that does.
    static UNSENT: RefCell<String> = RefCell::default();
}

/// Runs the adapter until its input ends. `make_pool` is given each `pool` line, `abandon_pool`
/// must forget the pool without waiting for it, and `perform` gives the result of a command.
pub fn run(
    features: &str,
    make_pool: fn(&[String]),
    abandon_pool: fn(),
    perform: fn(&[String]) -> String,
) -> ! {
    PERFORM.get_or_init(|| perform);
    ME.set((READER.into(), Some(new_mailbox(READER))));
    say(&format!("hello 1 platform {features}"));
    loop {
        let line = next_line(true);
        match line[0].as_str() {
            "ping" => say("pong"),
            "schedule" => SCHEDULED.store(true, SeqCst),
            "abandon" => abandon_pool(),
            _ => {
                TRACED.store(line.iter().any(|word| word == "traced"), SeqCst);
                make_pool(&line);
                say("ready");
            }
        }
    }
}

/// Reports a point, obeys commands there, and returns the word that came with `go`.
pub fn at(point: &str) -> String {
    if me() == READER {
        return String::new();
    }
    say(&format!("at {} {point}", me()));
    serve(is_scheduled())
}

fn me() -> String {
    ME.with_borrow(|(name, _)| name.clone())
}

fn is_scheduled() -> bool {
    SCHEDULED.load(SeqCst)
}

fn say(line: &str) {
    let text = UNSENT.take() + line + "\n";
    io::stdout().write_all(text.as_bytes()).expect("the kit has gone");
}

fn serve(mut has_turn: bool) -> String {
    loop {
        let line = next_line(has_turn);
        if line[1] == "go" {
            return line.get(2).cloned().unwrap_or_default();
        }
        let result = PERFORM.get().expect("`run` has set it")(&line[1..]);
        say(&format!("done {} {result}", me()));
        has_turn = is_scheduled();
    }
}

/// The thread that has the turn reads the next line itself, which is usually its own.
fn next_line(mut has_turn: bool) -> Line {
    while has_turn {
        let line = read_line();
        if addressee(&line) == me() {
            return line;
        }
        deliver(line);
        has_turn = !is_scheduled();
    }
    ME.with_borrow(|(_, mailbox)| mailbox.as_ref()?.recv().ok()).expect("a thread has a mailbox")
}

fn read_line() -> Line {
    match io::stdin().lines().next() {
        Some(Ok(text)) => text.split(' ').map(String::from).collect(),
        _ => std::process::exit(0),
    }
}

fn addressee(line: &Line) -> &str {
    match line[0].as_str() {
        "pool" | "ping" | "schedule" | "abandon" => READER,
        name => name,
    }
}

fn new_mailbox(name: &str) -> mpsc::Receiver<Line> {
    let (sender, receiver) = mpsc::channel();
    MAILBOXES.lock().unwrap().insert(name.into(), sender);
    receiver
}

fn deliver(line: Line) {
    let name = addressee(&line).to_string();
    if !MAILBOXES.lock().unwrap().contains_key(&name) {
        let client = (name.clone(), Some(new_mailbox(&name)));
        std::thread::spawn(move || {
            ME.set(client);
            serve(false)
        });
    }
    let mailbox = MAILBOXES.lock().unwrap()[&name].clone();
    mailbox.send(line).expect("the kit writes only to a live thread");
}

/// Waits for the kit's leave to perform an operation. `None` if the kit is not scheduling it.
#[track_caller]
fn ask(operation: std::fmt::Arguments) -> Option<String> {
    if !is_scheduled() || me() == READER {
        return None;
    }
    let place = Location::caller();
    say(&format!("ask {} {}:{} {operation}", me(), place.file().replace(' ', "_"), place.line()));
    Some(serve(true))
}

fn tell(what: &str, text: impl std::fmt::Debug) {
    if is_scheduled() && me() != READER {
        UNSENT.with_borrow_mut(|lines| *lines += &format!("{what} {} {text:?}\n", me()));
    }
}

fn saw<T: std::fmt::Debug>(value: T) -> T {
    if TRACED.load(SeqCst) {
        tell("saw", &value);
    }
    value
}

/// Names an object to the kit.
#[derive(Debug)]
struct Id(u64);

impl Default for Id {
    fn default() -> Self {
        Id(NUMBERS.fetch_add(1, SeqCst))
    }
}

// ---- Atomics. Each is sequentially consistent, whatever order is given. ----

macro_rules! atomic {
    ($name:ident, $value:ty $(, $update:ident)*) => {
        #[derive(Debug, Default)]
        pub struct $name(atomic::$name, Id);

        #[allow(dead_code, reason = "a port uses some of these")]
        impl $name {
            pub fn new(value: $value) -> Self {
                Self(atomic::$name::new(value), Id::default())
            }

            #[track_caller]
            pub fn load(&self, _: Ordering) -> $value {
                ask(format_args!("load {}", self.1.0));
                saw(self.0.load(SeqCst))
            }

            #[track_caller]
            pub fn store(&self, value: $value, _: Ordering) {
                ask(format_args!("store {}", self.1.0));
                self.0.store(saw(value), SeqCst);
            }

            #[track_caller]
            pub fn compare_exchange(&self, old: $value, new: $value, _: Ordering, _: Ordering) -> Result<$value, $value> {
                ask(format_args!("update {}", self.1.0));
                saw(self.0.compare_exchange(old, new, SeqCst, SeqCst))
            }

            $(#[track_caller]
            pub fn $update(&self, value: $value, _: Ordering) -> $value {
                ask(format_args!("update {}", self.1.0));
                saw(self.0.$update(value, SeqCst))
            })*
        }
    };
}

atomic!(AtomicBool, bool, swap);
atomic!(AtomicU32, u32, swap, fetch_add, fetch_sub);
atomic!(AtomicU64, u64, swap, fetch_add, fetch_sub);

// ---- Locks and conditions ----

#[derive(Debug, Default)]
pub struct Mutex<T>(std_sync::Mutex<T>, Id);

/// The inner guard is missing only during a wait.
pub struct MutexGuard<'a, T>(Option<std_sync::MutexGuard<'a, T>>, &'a Mutex<T>);

impl<T> Mutex<T> {
    pub fn new(value: T) -> Self {
        Mutex(std_sync::Mutex::new(value), Id::default())
    }

    #[track_caller]
    pub fn lock(&self) -> LockResult<MutexGuard<'_, T>> {
        ask(format_args!("lock {}", self.1.0));
        Ok(MutexGuard(Some(self.0.lock().unwrap()), self))
    }
}

impl<T> Deref for MutexGuard<'_, T> {
    type Target = T;
    fn deref(&self) -> &T {
        self.0.as_ref().unwrap()
    }
}

impl<T> DerefMut for MutexGuard<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        self.0.as_mut().unwrap()
    }
}

impl<T> Drop for MutexGuard<'_, T> {
    fn drop(&mut self) {
        tell("unlock", self.1.1.0);
    }
}

#[derive(Debug, Default)]
pub struct Condvar(std_sync::Condvar, Id);

pub struct WaitTimeoutResult(bool);

impl WaitTimeoutResult {
    pub fn timed_out(&self) -> bool {
        self.0
    }
}

impl Condvar {
    #[track_caller]
    pub fn wait<'a, T>(&self, guard: MutexGuard<'a, T>) -> LockResult<MutexGuard<'a, T>> {
        Ok(self.wait_for(guard, None).0)
    }

    #[track_caller]
    pub fn wait_timeout<'a, T>(
        &self,
        guard: MutexGuard<'a, T>,
        limit: Duration,
    ) -> LockResult<(MutexGuard<'a, T>, WaitTimeoutResult)> {
        Ok(self.wait_for(guard, Some(limit)))
    }

    #[track_caller]
    fn wait_for<'a, T>(
        &self,
        mut guard: MutexGuard<'a, T>,
        limit: Option<Duration>,
    ) -> (MutexGuard<'a, T>, WaitTimeoutResult) {
        let (inner, mutex) = (guard.0.take().unwrap(), guard.1);
        let (inner, timed_out) = if is_scheduled() {
            drop(inner);
            let limit = limit.map_or("forever".into(), |time| time.as_nanos().to_string());
            let answer = ask(format_args!("wait {} {} {limit}", self.1.0, mutex.1.0));
            (mutex.0.lock().unwrap(), answer.is_some_and(|word| word == "timeout"))
        } else if let Some(limit) = limit {
            let (inner, result) = self.0.wait_timeout(inner, limit).unwrap();
            (inner, result.timed_out())
        } else {
            (self.0.wait(inner).unwrap(), false)
        };
        guard.0 = Some(inner);
        (guard, WaitTimeoutResult(timed_out))
    }

    #[track_caller]
    pub fn notify_one(&self) {
        ask(format_args!("notify_one {}", self.1.0));
        self.0.notify_one();
    }

    #[track_caller]
    pub fn notify_all(&self) {
        ask(format_args!("notify_all {}", self.1.0));
        self.0.notify_all();
    }
}

// ---- The clock and threads ----

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Instant(Duration);

impl Instant {
    #[track_caller]
    pub fn now() -> Self {
        static START: std_sync::LazyLock<std::time::Instant> =
            std_sync::LazyLock::new(std::time::Instant::now);
        match ask(format_args!("now")) {
            Some(nanoseconds) => Instant(Duration::from_nanos(nanoseconds.parse().unwrap())),
            None => Instant(START.elapsed()),
        }
    }

    pub fn saturating_duration_since(&self, earlier: Instant) -> Duration {
        self.0.saturating_sub(earlier.0)
    }
}

impl Add<Duration> for Instant {
    type Output = Instant;
    fn add(self, time: Duration) -> Instant {
        Instant(self.0 + time)
    }
}

/// Starts a thread that nobody joins, and reports its points `start` and `exit`.
#[track_caller]
pub fn spawn(
    builder: std::thread::Builder,
    body: impl FnOnce() + Send + 'static,
) -> io::Result<()> {
    let name = format!("w{}", Id::default().0);
    if ask(format_args!("spawn {name}")).is_some_and(|word| word == "fail") {
        return Err(io::ErrorKind::WouldBlock.into());
    }
    let worker = (name.clone(), Some(new_mailbox(&name)));
    let run = move || {
        ME.set(worker);
        if is_scheduled() {
            serve(false);
        }
        at("start");
        body();
        at("exit");
        MAILBOXES.lock().unwrap().remove(&name);
        if is_scheduled() {
            say(&format!("end {name}"));
            deliver(read_line());
        }
    };
    builder.spawn(run).map(drop)
}
