//! Timers, on a clock of their own that `pass` moves.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::pin::Pin;
use std::task::{Context, Poll, Waker};

#[derive(Default)]
pub(super) struct Timers {
    pub time: u64,
    /// Timers are numbered as they are set. This is the next number.
    pub count: u64,
    /// By number, each with its deadline.
    pending: BTreeMap<u64, (u64, Option<Waker>)>,
    /// Deadlines and numbers.
    queue: BTreeSet<(u64, u64)>,
}

thread_local! {
    pub(super) static TIMERS: RefCell<Timers> = RefCell::default();
}

impl Timers {
    pub fn clear(&mut self) {
        *self = Self { count: self.count, ..Self::default() };
    }

    /// The deadline and the number of the next to fire.
    pub fn first(&self) -> Option<(u64, u64)> {
        self.queue.first().copied()
    }

    pub fn remove(&mut self, number: u64) -> Option<Waker> {
        let (deadline, waker) = self.pending.remove(&number)?;
        self.queue.remove(&(deadline, number));
        waker
    }

    /// Lets `micros` pass for the timers that were set before the one numbered `spared`.
    pub fn advance_older(&mut self, spared: u64, micros: u64) {
        self.time = self.time.saturating_add(micros);
        for (number, (deadline, _)) in self.pending.range_mut(spared..) {
            self.queue.remove(&(*deadline, *number));
            *deadline = deadline.saturating_add(micros);
            self.queue.insert((*deadline, *number));
        }
    }
}

/// The timer runs from this call, not from the first poll.
pub fn sleep(micros: u64) -> Sleep {
    TIMERS.with_borrow_mut(|timers| {
        let (deadline, number) = (timers.time.saturating_add(micros), timers.count);
        timers.count += 1;
        timers.pending.insert(number, (deadline, None));
        timers.queue.insert((deadline, number));
        Sleep(number)
    })
}

pub struct Sleep(u64);

impl Future for Sleep {
    type Output = ();

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<()> {
        TIMERS.with_borrow_mut(|timers| {
            let Some((_, waker)) = timers.pending.get_mut(&self.0) else { return Poll::Ready(()) };
            *waker = Some(context.waker().clone());
            Poll::Pending
        })
    }
}

impl Drop for Sleep {
    fn drop(&mut self) {
        TIMERS.with_borrow_mut(|timers| timers.remove(self.0));
    }
}
