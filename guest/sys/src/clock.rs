//! Time, as told by the host. All of it is in microseconds.
//!
//! Timers count only the time that the guest has spent waiting, since it cannot know how long it has computed. So a
//! timer set after heavy work still runs its full length. Each step brings the true time of day, so whoever wants that
//! awaits `refresh` first.

use crate::scheduler::Waiters;
use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::future::poll_fn;
use std::pin::Pin;
use std::task::{Context, Poll, Waker};

/// Every step is recorded, so `refresh` may end one for each `PACE` that passes, and save up for `BURST` of them.
const PACE: i64 = 1000;
const BURST: i64 = 1000;
/// Past that allowance, up to this many readings share a step.
const MAX_SHARING: u32 = 1024;

thread_local! {
    static WALL: Cell<i64> = const { Cell::new(0) };
    static WAITED: Cell<u64> = const { Cell::new(0) };
    static NEXT_TIMER: Cell<u64> = const { Cell::new(0) };
    /// By deadline, then by age.
    static TIMERS: RefCell<BTreeMap<(u64, u64), Option<Waker>>> = const { RefCell::new(BTreeMap::new()) };
    static STEPS: Cell<u64> = const { Cell::new(0) };
    /// The tasks that wait in `refresh` for the next step.
    static READERS: Waiters = const { Waiters::new() };
    /// The time by which the steps that `refresh` has ended will have been earned.
    static EARNED_AT: Cell<i64> = const { Cell::new(0) };
    /// How many readings share a step, and how many of them are still to come.
    static SHARING: Cell<(u32, u32)> = const { Cell::new((0, 0)) };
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

/// Ends the step, so that `now` counts the computing done so far. Other tasks run meanwhile, as during a sleep.
///
/// A script that does so faster than the allowance gets a new step only about once for each `PACE`, or after `note_work`.
pub async fn refresh() {
    let (shared, left) = SHARING.get();
    if left > 0 || IS_HELD.get() {
        return SHARING.set((shared, left.saturating_sub(1)));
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
    let earned_at = EARNED_AT.get().clamp(WALL.get() - BURST * PACE, WALL.get() + PACE) + PACE;
    let shared = if earned_at > WALL.get() { (2 * shared).clamp(1, MAX_SHARING) } else { shared / 2 };
    EARNED_AT.set(earned_at);
    SHARING.set((shared, shared));
}

/// Says that something has run which may have taken long, so the next `refresh` must end the step.
pub fn note_work() {
    SHARING.set((SHARING.get().0, 0));
}

/// Gives away the readings that still share this step, to a reader that counts them by itself.
pub fn take_shared() -> u32 {
    SHARING.replace((SHARING.get().0, 0)).1
}

/// For code that cannot wait: inside `act`, `refresh` does nothing.
pub fn held<T>(act: impl FnOnce() -> T) -> T {
    let outer = IS_HELD.replace(true);
    let outcome = act();
    IS_HELD.set(outer);
    outcome
}

pub fn begin_run(now: i64) {
    WALL.set(now);
    EARNED_AT.set(i64::MIN);
    SHARING.take();
    READERS.with(Waiters::wake);
    TIMERS.take();
}

/// Lets `waited` pass, ending at `now`. Timers fire one at a time, in order, each followed by `settle`, so that a late
/// host never reorders them. Stops early when `settle` says that the run is over.
pub fn pass(now: i64, waited: u64, mut settle: impl FnMut() -> bool) {
    WALL.set(WALL.get().max(now.saturating_sub_unsigned(waited)));
    STEPS.set(STEPS.get() + 1);
    if READERS.with(|readers| !readers.is_empty()) {
        READERS.with(Waiters::wake);
        if settle() {
            return;
        }
    }
    let move_to = |time: u64| WALL.set(WALL.get().saturating_add_unsigned(time - WAITED.replace(time)));
    let end = WAITED.get().saturating_add(waited);
    let due =
        || TIMERS.with_borrow_mut(|timers| timers.first_entry().filter(|t| t.key().0 <= end).map(|t| t.remove_entry()));
    // A chain of timers of no length must not hold the host's message up for ever.
    let youngest = NEXT_TIMER.get();
    while let Some(((deadline, age), waker)) = due() {
        let stood_still = deadline == WAITED.get();
        move_to(deadline);
        if let Some(waker) = waker {
            waker.wake();
        }
        if settle() || (stood_still && age >= youngest) {
            return;
        }
    }
    move_to(end);
}

/// How long until the next timer is due, or the next step is wanted.
pub fn next_delay() -> Option<u64> {
    if READERS.with(|readers| !readers.is_empty()) {
        return Some(0);
    }
    TIMERS.with_borrow(|timers| timers.first_key_value().map(|((deadline, _), _)| deadline - WAITED.get()))
}

/// The timer runs from this call, not from the first poll.
pub fn sleep(micros: u64) -> Sleep {
    let key = (WAITED.get().saturating_add(micros), NEXT_TIMER.replace(NEXT_TIMER.get() + 1));
    TIMERS.with_borrow_mut(|timers| timers.insert(key, None));
    Sleep(key)
}

/// A length of time such as `0.5` or `2m`, in microseconds.
pub fn seconds(word: &str) -> Option<u64> {
    let units = [('s', 1.0), ('m', 60.0), ('h', 3600.0), ('d', 86400.0)];
    let in_unit = units.into_iter().find_map(|(letter, unit)| Some((word.strip_suffix(letter)?, unit)));
    let (number, unit) = in_unit.unwrap_or((word, 1.0));
    number.parse::<f64>().ok().filter(|number| *number >= 0.0).map(|number| (number * unit * 1e6) as u64)
}

pub struct Sleep((u64, u64));

impl Future for Sleep {
    type Output = ();

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<()> {
        TIMERS.with_borrow_mut(|timers| {
            let Some(waker) = timers.get_mut(&self.0) else { return Poll::Ready(()) };
            *waker = Some(context.waker().clone());
            Poll::Pending
        })
    }
}

impl Drop for Sleep {
    fn drop(&mut self) {
        TIMERS.with_borrow_mut(|timers| timers.remove(&self.0));
    }
}

#[unsafe(no_mangle)]
extern "C" fn __rquickjs_host_now_us() -> f64 {
    now() as f64
}
