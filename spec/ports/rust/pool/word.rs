//! The run state and the worker count in one atomic, so that one swap tests both.

use super::sync::AtomicU32;
use std::sync::atomic::Ordering::SeqCst;

/// It only moves forward.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum State {
    Running,
    /// Refuses tasks, and finishes the queue.
    Shutdown,
    /// Refuses tasks, and asks those that are running to stop.
    Stop,
    /// Runs the `terminated` hook.
    Tidying,
    Terminated,
}

/// One reading. `count` is of reserved slots, not of live threads.
#[derive(Clone, Copy)]
pub struct Word {
    pub state: State,
    pub count: u32,
}

const COUNT_BITS: u32 = 29;
pub const MAX_WORKERS: u32 = (1 << COUNT_BITS) - 1;

impl Word {
    fn pack(self) -> u32 {
        (self.state as u32) << COUNT_BITS | self.count
    }

    fn unpack(bits: u32) -> Word {
        use State::*;
        let state = [Running, Shutdown, Stop, Tidying, Terminated][(bits >> COUNT_BITS) as usize];
        Word { state, count: bits & MAX_WORKERS }
    }
}

#[derive(Default)]
pub struct ControlWord(AtomicU32);

impl ControlWord {
    #[track_caller]
    pub fn load(&self) -> Word {
        Word::unpack(self.0.load(SeqCst))
    }

    /// If the word is no longer `seen`, the error is what it is now.
    #[track_caller]
    pub fn swap(&self, seen: Word, state: State, count: u32) -> Result<(), Word> {
        let next = Word { state, count }.pack();
        self.0.compare_exchange(seen.pack(), next, SeqCst, SeqCst).map(drop).map_err(Word::unpack)
    }

    #[track_caller]
    pub fn release_slot(&self) {
        self.0.fetch_sub(1, SeqCst);
    }

    /// Moves the state to `target`, unless it is already there or beyond.
    #[track_caller]
    pub fn advance(&self, target: State) {
        let mut word = self.load();
        while word.state < target {
            let Err(now) = self.swap(word, target, word.count) else { return };
            word = now;
        }
    }
}
