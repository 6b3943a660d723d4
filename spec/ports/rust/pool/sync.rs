//! All that the pool asks of the machine. With `--cfg lockstep`, the conformance kit schedules it.

#[cfg(lockstep)]
pub use crate::lockstep::{
    AtomicBool, AtomicU32, AtomicU64, Condvar, Instant, Mutex, MutexGuard, spawn,
};

#[cfg(not(lockstep))]
pub use std::{
    sync::atomic::{AtomicBool, AtomicU32, AtomicU64},
    sync::{Condvar, Mutex, MutexGuard},
    time::Instant,
};

/// Starts a thread that nobody joins.
#[cfg(not(lockstep))]
pub fn spawn(
    builder: std::thread::Builder,
    body: impl FnOnce() + Send + 'static,
) -> std::io::Result<()> {
    builder.spawn(body).map(drop)
}
