//! Time passes and tools answer only between steps, so a process that never waits has to end one now and then.

use super::allowance::Allowance;
use super::{COUNTS, IS_HELD, STEPS, TIMERS, Timers, WALL};
use crate::scheduler::Waiters;
use crate::{calls, executor};
use std::cell::Cell;
use std::future::poll_fn;
use std::task::Poll;

/// Each kind of work may end a step for each `PACE` that passes, and save up for `BURST` of them.
const PACE: i64 = 4000;
const BURST: i64 = 32;
/// After this many programs and transfers the other processes get a turn, since one of them may want to set a timer.
const LONG: u32 = 256;
/// A process that a timer has woken may do this many at once, so that no later timer overtakes light work.
const GRACE: u32 = 8;

/// They differ much in how long they take, so each has its own allowance.
#[derive(Clone, Copy, PartialEq)]
pub enum Work {
    /// Many turns of a loop.
    Turns,
    Program,
    /// A read or a write.
    Transfer,
}

thread_local! {
    static ALLOWANCES: [Allowance; 3] =
        const { [Allowance::new(PACE, BURST, 16), Allowance::new(PACE, BURST, 64), Allowance::new(PACE, BURST, 1024)] };
    static WATCHES: Cell<u32> = const { Cell::new(0) };
    static DONE: Cell<u32> = const { Cell::new(0) };
    /// Counts the pieces of work that have begun.
    static BEGUN: Cell<u32> = const { Cell::new(0) };
    static PAUSED: Waiters = const { Waiters::new() };
    /// The latest step whose timers have fired.
    static RESUMED: Cell<u64> = const { Cell::new(0) };
}

/// While one exists, busy processes end steps though no timer is set, since its holder may yet set one.
pub struct Watch(());

impl Watch {
    pub fn begin() -> Self {
        WATCHES.set(WATCHES.get() + 1);
        Self(())
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        WATCHES.set(WATCHES.get() - 1);
    }
}

/// Lets the other processes, the timers and the tools catch up, as far as the allowance for this kind of work goes.
pub async fn give_way(work: Work) {
    COUNTS.set(true);
    let is_long = work == Work::Turns || DONE.replace((DONE.get() + 1) % LONG) == LONG - 1;
    if is_long {
        executor::yield_now().await;
    }
    let is_awaited = TIMERS.with_borrow(|timers| timers.first().is_some())
        || (is_long && (WATCHES.get() > 0 || calls::are_waiting()));
    if is_awaited && ALLOWANCES.with(|all| all[work as usize].is_due()) {
        pause().await;
        ALLOWANCES.with(|all| all[work as usize].spend(WALL.get()));
    }
    BEGUN.set(BEGUN.get().wrapping_add(1));
    TIMERS.with_borrow_mut(|timers| timers.exposed = timers.exposed.max(timers.first().map_or(0, |_| timers.count)));
}

/// Gives the other processes a turn. If they work in it, a timer that this one then sets may be late from the start.
pub async fn let_ahead() {
    let before = BEGUN.get();
    executor::yield_now().await;
    if BEGUN.get() != before {
        TIMERS.with_borrow_mut(Timers::expose_all);
    }
}

/// Goes before whatever gives a timer up, since the work of this step may have made that timer due.
pub async fn catch_up() {
    if TIMERS.with_borrow(|timers| timers.exposed > 0 && timers.first().is_some()) {
        pause().await;
    }
}

/// Ends the step, and goes on once the timers that are due by the true time have fired.
pub async fn pause() {
    COUNTS.set(true);
    let step = STEPS.get();
    poll_fn(|context| {
        if RESUMED.get() > step || IS_HELD.get() {
            return Poll::Ready(());
        }
        PAUSED.with(|paused| paused.add(context));
        Poll::Pending
    })
    .await;
}

/// Whether some process waits in `pause`.
pub fn is_pausing() -> bool {
    PAUSED.with(|paused| !paused.is_empty())
}

/// The work that follows is watched closely, however much has gone before.
pub fn renew_allowances() {
    ALLOWANCES.with(|all| all.iter().for_each(Allowance::renew));
}

pub(super) fn begin_run() {
    renew_allowances();
    DONE.set(0);
    resume();
}

pub(super) fn grant_grace() {
    ALLOWANCES.with(|[_, light @ ..]| light.iter().for_each(|kind| kind.left.set(kind.left.get().max(GRACE))));
}

pub(super) fn resume() {
    RESUMED.set(STEPS.get());
    PAUSED.with(Waiters::wake);
}
