//! A signal ends one process. The children that it was waiting for go on without it.

use crate::state::{Flow, Shell};
use crate::syntax::{Kind, Node};
use futures_util::future::LocalBoxFuture;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll};
use sys::notice;
use sys::scheduler::Spawner;
use sys::signals::Identity;

/// A child's status. If this is dropped because a signal has ended the parent, the child becomes a task of its own.
pub struct Awaited {
    child: Option<LocalBoxFuture<'static, i32>>,
    parent: Rc<Identity>,
    spawner: Spawner,
    may_outlive: bool,
}

impl Awaited {
    /// An orphaned `sleep` could do nothing but keep the run from ending, so that `program` ends with its parent.
    pub fn new(child: LocalBoxFuture<'static, i32>, program: &[u8], parent: &Rc<Identity>, spawner: &Spawner) -> Self {
        Self { child: Some(child), parent: parent.clone(), spawner: spawner.clone(), may_outlive: program != b"sleep" }
    }
}

impl Future for Awaited {
    type Output = i32;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<i32> {
        let polled = self.child.as_mut().map_or(Poll::Pending, |child| child.as_mut().poll(context));
        self.child.take_if(|_| polled.is_ready());
        polled
    }
}

impl Drop for Awaited {
    fn drop(&mut self) {
        if let Some(child) = self.child.take().filter(|_| self.may_outlive && self.parent.fatal().is_some()) {
            // `timeout` has signalled the child as well.
            if !self.parent.is_in_group() {
                notice::give(format_args!("a killed process's children go on, as in bash, and the run waits for them"));
            }
            self.spawner.detach(async move { _ = child.await });
        }
    }
}

/// The name with which a simple command starts, as it is written.
pub(super) fn program_of(node: &Node) -> &[u8] {
    let Kind::Simple { words, .. } = &node.kind else { return b"" };
    words.first().map_or(b"", |word| &word.raw)
}

/// The command that bash runs in place of the shell whose whole script this is, so that it gets that shell's signals.
pub(super) fn last_command(script: &Node) -> Option<Node> {
    let last = match &script.kind {
        Kind::Simple { .. } => return Some(script.clone()),
        Kind::List(items) => items.last().filter(|(_, in_background)| !in_background).map(|(last, _)| last),
        Kind::AndOr(_, rest) => rest.last().map(|(_, last)| last),
        _ => None,
    };
    last_command(last?).filter(|last| last.redirects.is_empty())
}

impl Shell {
    pub async fn wait_for(&self, child: LocalBoxFuture<'static, i32>, program: &[u8]) -> Flow<i32> {
        self.unless_killed(Awaited::new(child, program, &self.identity, &self.spawner)).await
    }

    pub(super) fn ends_with(&self, node: &Node) -> bool {
        self.last_command.as_ref().is_some_and(|last| Rc::ptr_eq(last, node))
    }
}
