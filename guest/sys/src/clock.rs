//! Time, as told by the host. All of it is in microseconds.
//!
//! Timers count only the time that the guest has spent waiting, since it cannot know how long it has computed. So a
//! timer set after heavy work still runs its full length.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::pin::Pin;
use std::task::{Context, Poll, Waker};

thread_local! {
    static WALL: Cell<i64> = const { Cell::new(0) };
    static WAITED: Cell<u64> = const { Cell::new(0) };
    static NEXT_TIMER: Cell<u64> = const { Cell::new(0) };
    /// By deadline, then by age.
    static TIMERS: RefCell<BTreeMap<(u64, u64), Option<Waker>>> = const { RefCell::new(BTreeMap::new()) };
}

/// Since 1970. Each reading adds a tick, so that a script that polls the clock sees it move.
pub fn now() -> i64 {
    WALL.replace(WALL.get() + 1)
}

pub fn begin_run(now: i64) {
    WALL.set(now);
    TIMERS.take();
}

/// Lets `waited` pass, ending at `now`. Timers fire one at a time, in order, each followed by `settle`, so that a late
/// host never reorders them. Stops early when `settle` says that the run is over.
pub fn pass(now: i64, waited: u64, mut settle: impl FnMut() -> bool) {
    WALL.set(WALL.get().max(now.saturating_sub_unsigned(waited)));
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

/// How long until the next timer is due.
pub fn next_delay() -> Option<u64> {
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
