//! Timers, on a clock of their own that `pass` moves.
//!
//! A process that computes holds up all the others. A timer that is served late for that gives a warning, since what
//! follows it may now come in another order than on a real machine.

use super::TOLERANCE;
use crate::notice;
use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::pin::Pin;
use std::task::{Context, Poll, Waker};

struct Timer {
    deadline: u64,
    waker: Option<Waker>,
    /// `Timers::missed` as of when it was set. Nothing if its own process may be what makes it late.
    missed_before: Option<i64>,
}

#[derive(Default)]
pub(super) struct Timers {
    pub time: u64,
    /// Timers are numbered as they are set. This is the next number.
    pub count: u64,
    pending: BTreeMap<u64, Timer>,
    /// Deadlines and numbers.
    queue: BTreeSet<(u64, u64)>,
    /// How much of the long stretches of computing `time` has left out.
    missed: i64,
    /// Those numbered below this had been set when some work of this step began.
    pub exposed: u64,
    /// How many background jobs are running.
    jobs: u32,
    /// How long one of them was held up before it had set a timer. The next timer is that late from its start.
    held: i64,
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

    /// For one that fires, and for one that is given up, which may have been due by then.
    pub fn remove(&mut self, number: u64) -> Option<Waker> {
        let Timer { deadline, waker, missed_before } = self.pending.remove(&number)?;
        self.queue.remove(&(deadline, number));
        let true_time = missed_before.map(|before| self.time.saturating_add_signed(self.missed.saturating_sub(before)));
        if true_time.is_some_and(|time| time > deadline.saturating_add(TOLERANCE)) {
            notice::give(format_args!(
                "a process woke late because another was computing, which can change their order"
            ));
        }
        waker
    }

    /// A pipeline's stages take turns all the time, and only a job's sleep says when it means to run.
    pub fn expose_all(&mut self) {
        if self.jobs > 0 {
            self.exposed = u64::MAX;
        }
    }

    /// Of a step that has `computed` so long, lets `counted` pass for the timers before the one numbered `spared`.
    pub fn advance_older(&mut self, spared: u64, computed: u64, counted: u64) {
        let long = if computed > TOLERANCE { computed } else { 0 };
        let missed = long.saturating_sub(counted).cast_signed();
        (self.time, self.missed) = (self.time.saturating_add(counted), self.missed.saturating_add(missed));
        let exposed = std::mem::take(&mut self.exposed);
        if exposed == u64::MAX && self.jobs > 0 {
            self.held = self.held.max(long.cast_signed());
        }
        for (number, timer) in self.pending.range_mut(spared..) {
            self.queue.remove(&(timer.deadline, *number));
            timer.deadline = timer.deadline.saturating_add(counted);
            self.queue.insert((timer.deadline, *number));
            let own = if *number < exposed { long.cast_signed() } else { 0 };
            timer.missed_before = timer.missed_before.map(|before| before.saturating_add(missed - own));
        }
    }
}

/// A background job holds one. Meanwhile any timer can be late through another's fault.
pub struct Beside(());

impl Beside {
    pub fn begin() -> Self {
        TIMERS.with_borrow_mut(|timers| timers.jobs += 1);
        Self(())
    }
}

impl Drop for Beside {
    fn drop(&mut self) {
        TIMERS.with_borrow_mut(|timers| {
            timers.jobs = timers.jobs.saturating_sub(1);
            if timers.jobs == 0 {
                (timers.held, timers.exposed) = (0, timers.exposed.min(timers.count));
            }
        });
    }
}

/// The timer runs from this call, not from the first poll.
pub fn sleep(micros: u64) -> Sleep {
    set(micros, false)
}

/// As `sleep`, for a process that does nothing until then.
pub fn sleep_idly(micros: u64) -> Sleep {
    set(micros, true)
}

fn set(micros: u64, is_idle: bool) -> Sleep {
    TIMERS.with_borrow_mut(|timers| {
        let (deadline, number) = (timers.time.saturating_add(micros), timers.count);
        let missed_before =
            (is_idle || timers.jobs > 0).then(|| timers.missed.saturating_sub(std::mem::take(&mut timers.held)));
        timers.count += 1;
        timers.pending.insert(number, Timer { deadline, waker: None, missed_before });
        timers.queue.insert((deadline, number));
        Sleep(number)
    })
}

pub struct Sleep(u64);

impl Future for Sleep {
    type Output = ();

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<()> {
        TIMERS.with_borrow_mut(|timers| {
            let Some(timer) = timers.pending.get_mut(&self.0) else { return Poll::Ready(()) };
            timer.waker = Some(context.waker().clone());
            Poll::Pending
        })
    }
}

impl Drop for Sleep {
    fn drop(&mut self) {
        TIMERS.with_borrow_mut(|timers| timers.remove(self.0));
    }
}
