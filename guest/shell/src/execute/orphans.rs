//! A signal ends one process. The children that it was waiting for go on without it.

use crate::state::{Flow, Shell};
use crate::syntax::{Kind, Node};
use futures_util::future::{Either, LocalBoxFuture, select};
use std::pin::{Pin, pin};
use std::rc::Rc;
use std::task::{Context, Poll};
use sys::scheduler::Spawner;
use sys::signals::Identity;
use sys::{clock, notice};

/// An orphan that holds up the run for longer than this after the script has ended gets a warning, in microseconds.
const PATIENCE: u64 = 100_000;

/// A child's status. If this is dropped because a signal has ended the parent, the child becomes a task of its own.
pub struct Awaited {
    child: Option<LocalBoxFuture<'static, i32>>,
    identity: Rc<Identity>,
    parent: Rc<Identity>,
    spawner: Spawner,
}

impl Awaited {
    pub fn new(
        child: LocalBoxFuture<'static, i32>,
        identity: Rc<Identity>,
        parent: &Rc<Identity>,
        spawner: &Spawner,
    ) -> Self {
        Self { child: Some(child), identity, parent: parent.clone(), spawner: spawner.clone() }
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
        if let Some(child) = self.child.take().filter(|_| self.parent.fatal().is_some()) {
            self.identity.orphan();
            self.spawner.detach(outlive(child, self.spawner.clone()));
        }
    }
}

async fn outlive(child: LocalBoxFuture<'static, i32>, spawner: Spawner) {
    let patience = pin!(async {
        spawner.end_of_main().await;
        clock::sleep(PATIENCE).await;
    });
    if let Either::Right((_, child)) = select(child, patience).await {
        notice::give(format_args!("a killed process's children go on, as in bash, and the run waits for them"));
        child.await;
    }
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
    pub async fn wait_for(&self, child: LocalBoxFuture<'static, i32>, identity: Rc<Identity>) -> Flow<i32> {
        self.unless_killed(Awaited::new(child, identity, &self.identity, &self.spawner)).await
    }

    pub(super) fn ends_with(&self, node: &Node) -> bool {
        self.last_command.as_ref().is_some_and(|last| Rc::ptr_eq(last, node))
    }
}
