//! Process ids, and the signals that pass between processes.

use crate::scheduler::Waiters;
use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::future::poll_fn;
use std::rc::{Rc, Weak};
use std::task::{Poll, Waker};

pub const HANGUP: u8 = 1;
pub const KILL: u8 = 9;
pub const PIPE: u8 = 13;
pub const TERM: u8 = 15;
pub const CHILD: u8 = 17;
pub const LAST: u8 = 64;
const NAMES: &str = "HUP INT QUIT ILL TRAP ABRT BUS FPE KILL USR1 SEGV USR2 PIPE ALRM TERM STKFLT CHLD CONT STOP TSTP \
    TTIN TTOU URG XCPU XFSZ VTALRM PROF WINCH IO PWR SYS";
/// CHLD, CONT, URG and WINCH end no process.
const HARMLESS: u64 = bit(CHILD) | bit(18) | bit(23) | bit(28);

thread_local! {
    static LAST_ID: Cell<u32> = const { Cell::new(0) };
    static LIVING: RefCell<BTreeMap<u32, Weak<Identity>>> = const { RefCell::new(BTreeMap::new()) };
}

pub const fn bit(signal: u8) -> u64 {
    1 << (signal - 1)
}

/// Without `SIG`.
pub fn name(signal: u8) -> Option<String> {
    Some(match signal {
        34 => "RTMIN".to_owned(),
        35..=49 => format!("RTMIN+{}", signal - 34),
        50..LAST => format!("RTMAX-{}", LAST - signal),
        LAST => "RTMAX".to_owned(),
        _ => NAMES.split(' ').nth(usize::from(signal.checked_sub(1)?))?.to_owned(),
    })
}

/// A signal's number, or its name in either case, with or without `SIG`. Zero is one too.
pub fn parse(word: &[u8]) -> Option<u8> {
    let word = str::from_utf8(word).ok()?.to_ascii_uppercase();
    let named =
        || (1..=LAST).find(|signal| name(*signal).as_deref() == Some(word.strip_prefix("SIG").unwrap_or(&word)));
    word.parse().ok().filter(|signal| *signal <= LAST).or_else(named)
}

/// What other processes know of one. The default has no id, and nothing can reach it.
#[derive(Default)]
pub struct Identity {
    pub id: u32,
    /// Sets of signals, as made by `bit`.
    pub pending: Cell<u64>,
    pub caught: Cell<u64>,
    pub ignored: Cell<u64>,
    pub status: Cell<Option<i32>>,
    /// Woken when the process ends.
    pub waiters: Waiters,
    /// The process itself, while it waits for something that a signal can cut short.
    sleeper: Cell<Option<Waker>>,
    /// The processes that are signalled together with it. Only `timeout` makes such a group.
    group: Option<Rc<RefCell<Vec<Weak<Self>>>>>,
}

impl Identity {
    /// A new process. It ignores what this one ignores, and is in its group unless it `leads` a new one.
    pub fn child(&self, leads: bool) -> Rc<Self> {
        LAST_ID.set(LAST_ID.get().wrapping_add(1).max(1));
        let mut child = Self::default();
        (child.id, child.ignored) = (LAST_ID.get(), self.ignored.clone());
        child.group = if leads { Some(Rc::default()) } else { self.group.clone() };
        let child = Rc::new(child);
        if let Some(mut members) = child.group.as_ref().map(|group| group.borrow_mut()) {
            if members.len() == members.capacity() {
                members.retain(|member| member.strong_count() > 0);
                let count = members.len();
                members.reserve(count);
            }
            members.push(Rc::downgrade(&child));
        }
        child
    }

    pub fn is_in_group(&self) -> bool {
        self.group.is_some()
    }

    pub fn send_to_group(&self, signal: u8) {
        let members = self.group.as_ref().map(|group| group.borrow().clone()).unwrap_or_default();
        members.iter().filter_map(Weak::upgrade).for_each(|member| member.send(signal));
    }

    /// Gives up `work` at a signal that ends the process or, with `any`, at one that it catches as well.
    pub async fn unless_signalled<T>(&self, any: bool, work: impl Future<Output = T>) -> Result<T, u8> {
        let mut work = std::pin::pin!(work);
        poll_fn(|context| {
            let pending = self.pending.get();
            if let Some(signal) = self.fatal().or((any && pending != 0).then(|| pending.trailing_zeros() as u8 + 1)) {
                return Poll::Ready(Err(signal));
            }
            let polled = work.as_mut().poll(context);
            if polled.is_pending() {
                self.sleeper.set(Some(context.waker().clone()));
                if self.pending.get() != pending {
                    context.waker().wake_by_ref();
                }
            }
            polled.map(Ok)
        })
        .await
    }

    /// Lets `find` see it. Only a process whose id a script can learn needs that.
    pub fn publish(self: &Rc<Self>) -> u32 {
        LIVING.with_borrow_mut(|living| living.insert(self.id, Rc::downgrade(self)));
        self.id
    }

    pub fn find(id: u32) -> Option<Rc<Self>> {
        LIVING.with_borrow(|living| living.get(&id)?.upgrade()).filter(|found| found.status.get().is_none())
    }

    pub fn send(&self, signal: u8) {
        let dropped = self.ignored.get() | (HARMLESS & !self.caught.get());
        if signal == KILL || (signal != 0 && dropped & bit(signal) == 0) {
            self.pending.set(self.pending.get() | bit(signal));
            self.sleeper.take().into_iter().for_each(Waker::wake);
        }
    }

    /// A pending signal that ends the process.
    pub fn fatal(&self) -> Option<u8> {
        let fatal = self.pending.get() & (!self.caught.get() | bit(KILL));
        (fatal != 0).then(|| fatal.trailing_zeros() as u8 + 1)
    }

    pub fn end(&self, status: i32) {
        self.status.set(Some(status));
        self.waiters.wake();
    }
}

impl Drop for Identity {
    fn drop(&mut self) {
        // A thread of a native test may be ending, with the table gone already.
        let _ = LIVING.try_with(|living| living.borrow_mut().remove(&self.id));
    }
}
