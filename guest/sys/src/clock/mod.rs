//! Time, as told by the host. All of it is in microseconds.
//!
//! Each step brings the true time of day, so whoever wants that awaits `refresh` first. The guest learns how long a step
//! has computed only as the next begins, and not when in that step a timer was set. So a timer counts the computing of
//! later steps only, and one that is set after heavy work still runs its full length.

mod allowance;
mod busy;
mod timers;

pub use busy::{Watch, Work, catch_up, give_way, is_pausing, let_ahead, pause, renew_allowances};
pub use timers::{Beside, Sleep, sleep, sleep_idly};

use crate::scheduler::Waiters;
use allowance::Allowance;
use std::cell::Cell;
use std::future::poll_fn;
use std::task::{Poll, Waker};
use timers::{TIMERS, Timers};

/// Timers count no more of one step, since a longer gap may be the host's, as while Python is compiled.
const LONGEST_STEP: u64 = 1_000_000;
/// A timer that is served later than this gets a warning. A busy machine causes shorter delays too.
pub const TOLERANCE: u64 = 250_000;

thread_local! {
    static WALL: Cell<i64> = const { Cell::new(0) };
    static WAITED: Cell<u64> = const { Cell::new(0) };
    static SUSPENDED: Cell<i64> = const { Cell::new(0) };
    static STEPS: Cell<u64> = const { Cell::new(0) };
    /// When this step began, and how many timers had been set by then.
    static BEGAN: Cell<(i64, u64)> = const { Cell::new((0, 0)) };
    /// Timers count this step's computing. They do only once a process has worked or read the clock, so that in a
    /// script that only sleeps, and in JavaScript, their order never depends on the machine.
    static COUNTS: Cell<bool> = const { Cell::new(false) };
    /// The tasks that wait in `refresh` for the next step.
    static READERS: Waiters = const { Waiters::new() };
    static READINGS: Allowance = const { Allowance::new(1000, 1000, 1024) };
    static IS_HELD: Cell<bool> = const { Cell::new(false) };
}

/// Since 1970. Each reading adds a tick, so that a script that polls the clock sees it move.
pub fn now() -> i64 {
    WALL.replace(WALL.get() + 1)
}

/// How much of the time so far was spent waiting, and not computing.
pub fn waited() -> u64 {
    WAITED.get()
}

/// How much of the waiting was that of a suspended run.
pub fn suspended() -> i64 {
    SUSPENDED.get()
}

/// A clock that stands still while the run is suspended.
pub fn steady() -> i64 {
    now() - suspended()
}

/// Ends the step, so that `now` counts the computing done so far. Other tasks run meanwhile, as during a sleep.
///
/// A script that does so faster than the allowance gets a new step only about once a millisecond, or after `note_work`.
pub async fn refresh() {
    COUNTS.set(true);
    if !READINGS.with(Allowance::is_due) || IS_HELD.get() {
        return;
    }
    let step = STEPS.get();
    poll_fn(|context| {
        if STEPS.get() > step {
            return Poll::Ready(());
        }
        READERS.with(|readers| readers.add(context));
        Poll::Pending
    })
    .await;
    READINGS.with(|readings| readings.spend(WALL.get()));
}

/// Says that something has run which may have taken long, so the next `refresh` must end the step.
pub fn note_work() {
    take_shared();
}

/// Gives away the readings that still share this step, to a reader that counts them by itself.
pub fn take_shared() -> u32 {
    READINGS.with(|readings| readings.left.take())
}

/// For code that cannot wait: inside `act`, `refresh` and `pause` do nothing.
pub fn held<T>(act: impl FnOnce() -> T) -> T {
    let outer = IS_HELD.replace(true);
    let outcome = act();
    IS_HELD.set(outer);
    outcome
}

pub fn begin_run(now: i64) {
    WALL.set(now);
    READINGS.with(Allowance::renew);
    READERS.with(Waiters::wake);
    TIMERS.with_borrow_mut(Timers::clear);
    busy::begin_run();
}

/// Lets `waited` pass, ending at `now`. `settle` follows all that is woken, and stops this by saying that the run is over.
pub fn pass(now: i64, waited: u64, mut settle: impl FnMut() -> bool) {
    let idle_since = now.saturating_sub_unsigned(waited);
    let gap = idle_since.saturating_sub(WALL.get()).max(0);
    // The host says so when it resumes a run. An instance's first message only sets the clock.
    let is_resumed = waited == 0 && STEPS.get() > 0;
    if is_resumed {
        SUSPENDED.set(SUSPENDED.get().saturating_add(gap));
        WAITED.set(WAITED.get().saturating_add(gap.cast_unsigned()));
    }
    WALL.set(WALL.get().max(idle_since));
    STEPS.set(STEPS.get() + 1);
    TIMERS.with_borrow_mut(|timers| {
        let (began, spared) = BEGAN.replace((now, timers.count));
        let computed = if is_resumed { 0 } else { idle_since.saturating_sub(began).max(0).cast_unsigned() };
        timers.advance_older(spared, computed, if COUNTS.take() { computed.min(LONGEST_STEP) } else { 0 });
    });
    if READERS.with(|readers| !readers.is_empty()) {
        READERS.with(Waiters::wake);
        if settle() {
            return;
        }
    }
    if !fire_timers(waited, &mut settle) {
        busy::resume();
        settle();
    }
}

/// One at a time and in order, so that a late host never reorders them. Says whether the run is over.
fn fire_timers(waited: u64, settle: &mut impl FnMut() -> bool) -> bool {
    let move_to = |time: u64| {
        let passed = TIMERS.with_borrow_mut(|timers| {
            let passed = time.saturating_sub(timers.time);
            timers.time += passed;
            passed
        });
        WAITED.set(WAITED.get().saturating_add(passed));
        WALL.set(WALL.get().saturating_add_unsigned(passed));
        passed
    };
    let (end, youngest) = TIMERS.with_borrow(|timers| (timers.time.saturating_add(waited), timers.count));
    while let Some((deadline, number)) = TIMERS.with_borrow(Timers::first).filter(|(deadline, _)| *deadline <= end) {
        let stood_still = move_to(deadline) == 0;
        TIMERS.with_borrow_mut(|timers| timers.remove(number)).into_iter().for_each(Waker::wake);
        busy::grant_grace();
        if settle() {
            return true;
        } else if stood_still && number >= youngest {
            // A chain of timers of no length must not hold the host's message up for ever.
            return false;
        }
    }
    move_to(end);
    false
}

/// How long until the next timer is due, or the next step is wanted.
pub fn next_delay() -> Option<u64> {
    if is_pausing() || READERS.with(|readers| !readers.is_empty()) {
        return Some(0);
    }
    TIMERS.with_borrow(|timers| timers.first().map(|(deadline, _)| deadline.saturating_sub(timers.time)))
}

/// A length of time such as `0.5` or `2m`, in microseconds.
pub fn seconds(word: &str) -> Option<u64> {
    let units = [('s', 1.0), ('m', 60.0), ('h', 3600.0), ('d', 86400.0)];
    let in_unit = units.into_iter().find_map(|(letter, unit)| Some((word.strip_suffix(letter)?, unit)));
    let (number, unit) = in_unit.unwrap_or((word, 1.0));
    number.parse::<f64>().ok().filter(|number| *number >= 0.0).map(|number| (number * unit * 1e6) as u64)
}

#[unsafe(no_mangle)]
extern "C" fn __rquickjs_host_now_us() -> f64 {
    now() as f64
}
