//! Process ids, and the signals that pass between processes.

use crate::scheduler::Waiters;
use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::future::poll_fn;
use std::rc::{Rc, Weak};
use std::task::{Poll, Waker};

pub const HANGUP: u8 = 1;
pub const INTERRUPT: u8 = 2;
pub const QUIT: u8 = 3;
pub const KILL: u8 = 9;
pub const PIPE: u8 = 13;
pub const TERM: u8 = 15;
pub const CHILD: u8 = 17;
pub const LAST: u8 = 64;
const NAMES: &str = "HUP INT QUIT ILL TRAP ABRT BUS FPE KILL USR1 SEGV USR2 PIPE ALRM TERM STKFLT CHLD CONT STOP TSTP \
    TTIN TTOU URG XCPU XFSZ VTALRM PROF WINCH IO PWR SYS";
/// CHLD, CONT, URG and WINCH end no process.
const HARMLESS: u64 = bit(CHILD) | bit(18) | bit(23) | bit(28);
/// About as many as Linux has.
const IDS: i64 = 4_000_000;

thread_local! {
    static LAST_ID: Cell<u32> = const { Cell::new(0) };
    static LIVING: RefCell<BTreeMap<u32, Weak<Identity>>> = const { RefCell::new(BTreeMap::new()) };
    /// Every process, and some that have ended.
    static ALL: RefCell<Vec<Weak<Identity>>> = const { RefCell::new(Vec::new()) };
}

/// A new instance may stand in for an earlier one, whose ids scripts have kept. So the clock picks where its own start.
pub fn begin_run(now: i64) {
    if LAST_ID.get() == 1 {
        LAST_ID.set(2 + now.rem_euclid(IDS) as u32);
    }
}

/// False if the group has no process.
pub fn send_to_group(group: u32, signal: u8) -> bool {
    let is_member = |process: &Rc<Identity>| process.group.get() == group && process.status.get().is_none();
    let members: Vec<_> = ALL.with_borrow(|all| all.iter().filter_map(Weak::upgrade).filter(is_member).collect());
    members.iter().for_each(|member| member.send(signal));
    !members.is_empty()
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
    word.trim_matches([' ', '\t']).parse().ok().filter(|signal| *signal <= LAST).or_else(named)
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
    /// The id of the process that has made its group. Zero for none.
    pub group: Cell<u32>,
    is_orphan: Cell<bool>,
    /// The signal that has ended it or is ending it. A status above 128 cannot tell that from an `exit`.
    pub killed_by: Cell<Option<u8>>,
}

impl Identity {
    /// A new process. It ignores what this one ignores, and is in its group unless it `leads` a new one.
    pub fn child(&self, leads: bool) -> Rc<Self> {
        LAST_ID.set(LAST_ID.get().wrapping_add(1).max(1));
        let mut child = Self::default();
        (child.id, child.ignored) = (LAST_ID.get(), self.ignored.clone());
        child.group.set(if leads || self.id == 0 { child.id } else { self.group.get() });
        let child = Rc::new(child);
        ALL.with_borrow_mut(|all| {
            if all.len() == all.capacity() {
                all.retain(|process| process.strong_count() > 0);
                all.reserve(all.len());
            }
            all.push(Rc::downgrade(&child));
        });
        child
    }

    /// Tells it that the parent which waited for it has been killed.
    pub fn orphan(&self) {
        self.is_orphan.set(true);
        self.sleeper.take().into_iter().for_each(Waker::wake);
    }

    pub fn is_orphan(&self) -> bool {
        self.is_orphan.get()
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
            self.killed_by.set(self.killed_by.get().or(self.fatal()));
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
