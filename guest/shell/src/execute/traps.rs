//! Traps: on signals, and on `EXIT`, `DEBUG`, `ERR` and `RETURN`.

use crate::options::{ERRTRACE, EXTDEBUG, FUNCTRACE, XTRACE};
use crate::state::{Flow, Shell, Stop};
use crate::syntax::{Kind, Node};
use crate::text::Text;
use futures_util::future::LocalBoxFuture;
use std::collections::BTreeMap;
use std::rc::Rc;
use sys::signals::{self, INTERRUPT, KILL, QUIT, bit};

pub const EXIT: u8 = 0;
pub const DEBUG: u8 = signals::LAST + 1;
pub const ERR: u8 = signals::LAST + 2;
pub const RETURN: u8 = signals::LAST + 3;

#[derive(Clone, Default)]
pub struct Traps {
    /// What `trap` lists. A subshell lists its parent's until it sets one, though it does not run them.
    pub actions: Rc<BTreeMap<u8, Text>>,
    /// The sets of those that are in force, and of those whose action is running.
    armed: u128,
    running: u128,
    /// The signals but `INT` that had a trap before `EXIT` did. If one ends the shell after all, bash skips that trap.
    caught_first: Option<u64>,
    /// `$?` as the running trap found it, which is what a bare `return` gives, even in a function that it calls.
    pub status: Option<i32>,
    /// The same for the `EXIT` trap and a bare `exit`.
    pub exit_status: Option<i32>,
}

impl Traps {
    #[inline]
    pub fn has(&self, event: u8) -> bool {
        self.armed & (1 << event) != 0
    }

    pub fn is_running(&self, event: u8) -> bool {
        self.running & (1 << event) != 0
    }

    pub fn are_idle(&self) -> bool {
        self.running == 0
    }

    /// For a subshell, in which a bare `return` or `exit` gives the last status again.
    pub fn forget_statuses(&mut self) {
        (self.status, self.exit_status) = (None, None);
    }

    /// For a process substitution, which does not even list its parent's traps on signals and on `EXIT`.
    pub fn unlist_signals(&mut self) {
        Rc::make_mut(&mut self.actions).retain(|event, action| *event >= DEBUG || action.is_empty());
    }

    /// Whether any trap in force has something to run.
    pub fn has_actions(&self) -> bool {
        self.actions.iter().any(|(event, action)| self.has(*event) && !action.is_empty())
    }
}

impl Shell {
    /// An empty action ignores the signal. Gives back the action that was in force.
    pub fn set_trap(&mut self, event: u8, action: Option<Text>) -> Option<Text> {
        if (1..=signals::LAST).contains(&event) {
            if self.deaf_to & bit(event) != 0 {
                return None;
            }
            let ignores = action.as_ref().map(|action| action.is_empty());
            for (set, is_member) in [(&self.identity.ignored, Some(true)), (&self.identity.caught, Some(false))] {
                set.set(set.get() & !bit(event) | if ignores == is_member { bit(event) } else { 0 });
            }
        }
        if event == QUIT && action.is_none() && !self.is_subshell() {
            self.ignore_quit();
        } else if event == EXIT && action.is_some() {
            self.traps.caught_first.get_or_insert(self.identity.caught.get() & !bit(INTERRUPT));
        }
        let Traps { actions, armed, .. } = &mut self.traps;
        let actions = Rc::make_mut(actions);
        actions.retain(|event, _| *armed & (1 << event) != 0);
        *armed = *armed & !(1 << event) | u128::from(action.is_some()) << event;
        match action {
            Some(action) => actions.insert(event, action),
            None => actions.remove(&event),
        }
    }

    /// bash itself outlives that signal, but unlike one that it ignores, its children do not.
    pub fn ignore_quit(&self) {
        self.identity.caught.set(self.identity.caught.get() | bit(QUIT));
    }

    fn inherits(&self, event: u8) -> bool {
        (event == ERR && self.has(ERRTRACE)) || (matches!(event, DEBUG | RETURN) && self.has(FUNCTRACE))
    }

    pub(super) fn disarm_traps(&mut self) {
        let kept = self.traps.actions.iter().filter(|(event, action)| action.is_empty() || self.inherits(**event));
        self.traps.armed &= kept.map(|(event, _)| 1 << event).sum::<u128>();
        self.traps.running &= !(1 << EXIT);
        self.traps.caught_first = None;
    }

    /// Takes a trap away for the length of a function or a sourced file, unless it is inherited.
    pub fn suspend_trap(&mut self, event: u8) -> Option<Text> {
        if self.traps.has(event) && !self.inherits(event) { self.set_trap(event, None) } else { None }
    }

    /// A trap that was set meanwhile stays.
    pub fn resume_trap(&mut self, event: u8, action: Option<Text>) {
        if action.is_some() && !self.traps.has(event) {
            self.set_trap(event, action);
        }
    }

    /// Gives the action's status, and leaves `$?` as it was.
    pub fn run_trap(&mut self, event: u8) -> LocalBoxFuture<'_, Flow<i32>> {
        Box::pin(async move {
            let is_due = self.traps.has(event) && !self.traps.is_running(event);
            let Some(action) = self.traps.actions.get(&event).filter(|_| is_due).cloned() else { return Ok(0) };
            let saved = (self.status, self.pipe_status.clone(), self.substituted, self.is_timed);
            let outer = self.traps.status.replace(self.status);
            self.traps.running |= 1 << event;
            let outcome = self.run_text(&action, if event >= DEBUG { self.line } else { 1 }).await;
            self.traps.running &= !(1 << event);
            self.traps.status = outer;
            (self.status, self.pipe_status, self.substituted, self.is_timed) = saved;
            outcome
        })
    }

    /// Notes the command that is about to run. False if a `DEBUG` trap wants it skipped.
    pub(super) fn announce(&mut self, node: &Node) -> impl Future<Output = Flow<bool>> {
        self.announce_if(true, node)
    }

    pub(super) async fn announce_if(&mut self, is_new: bool, node: &Node) -> Flow<bool> {
        (self.line, self.is_timed) = (node.line, false);
        if node.reads_clock.get() || (self.has(XTRACE) && self.traces_time()) {
            self.refresh_clock().await;
        }
        if self.traps.are_idle() {
            self.current = Some(node.clone());
        }
        let is_wanted = !self.traps.has(DEBUG) || !is_new || self.run_trap(DEBUG).await? == 0 || !self.has(EXTDEBUG);
        self.passes_test_on = matches!(node.kind, Kind::Simple { .. } | Kind::Test(_));
        Ok(is_wanted)
    }

    /// If a signal has ended the shell, the trap finds `last_status`, which is that of the last command, in `$?`.
    pub async fn run_exit_trap(&mut self, last_status: i32) {
        let killed_with = self.identity.fatal().map(|_| self.status);
        let skipping = self.traps.caught_first.unwrap_or(0) & !self.identity.caught.get() | bit(KILL);
        let (pending, was_running) = (self.identity.pending.take(), self.traps.is_running(EXIT));
        if !self.traps.has(EXIT) || was_running {
            return;
        } else if pending & skipping == 0 {
            let (loops, testing) = (std::mem::take(&mut self.loops), std::mem::take(&mut self.testing));
            self.status = killed_with.map_or(self.status, |_| last_status);
            self.traps.exit_status = Some(self.status);
            match self.run_trap(EXIT).await {
                Err(Stop::Exit(status)) if pending == 0 => self.status = status,
                Err(Stop::Fatal) => self.status = 1,
                _ => {}
            }
            self.status = killed_with.unwrap_or(self.status);
            (self.loops, self.testing, self.traps.exit_status) = (loops, testing, None);
        }
        self.set_trap(EXIT, None);
    }

    pub fn check_killed(&self) -> Flow {
        self.identity.fatal().map_or(Ok(()), |signal| Err(killed_by(signal)))
    }

    pub async fn handle_signals(&mut self) -> Flow {
        self.check_killed()?;
        let due = self.identity.pending.get() & !((self.traps.running >> 1) as u64);
        self.identity.pending.set(self.identity.pending.get() & !due);
        for signal in (1..=signals::LAST).filter(|signal| due & bit(*signal) != 0) {
            self.run_trap(signal).await?;
        }
        Ok(())
    }

    /// Waits for something, unless a signal ends the shell first.
    pub async fn unless_killed<T>(&self, work: impl Future<Output = T>) -> Flow<T> {
        self.identity.unless_signalled(false, work).await.map_err(killed_by)
    }
}

fn killed_by(signal: u8) -> Stop {
    Stop::Exit(128 + i32::from(signal))
}
