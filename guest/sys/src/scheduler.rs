//! Runs the processes of one script side by side, on one thread.
//!
//! Every task is polled from here and not by the task that started it, so a chain of tasks that wait for each other
//! takes no native stack, however long it is.

use futures_util::StreamExt;
use futures_util::future::LocalBoxFuture;
use futures_util::stream::FuturesUnordered;
use std::cell::{Cell, RefCell};
use std::future::poll_fn;
use std::pin::Pin;
use std::rc::{Rc, Weak};
use std::task::{Context, Poll, Waker};

/// A command such as `awk` or `node` that starts a shell polls that shell's scheduler, and this does take stack.
const MAX_NESTING: u32 = 24;

thread_local! {
    static NESTING: Cell<u32> = const { Cell::new(0) };
}

#[derive(Default)]
struct Shared {
    arrivals: RefCell<Vec<LocalBoxFuture<'static, ()>>>,
    has_main_ended: Cell<bool>,
    waiters: Waiters,
}

/// Starts tasks. The default one belongs to no scheduler, and its tasks never run.
#[derive(Clone, Default)]
pub struct Spawner(Weak<Shared>);

/// Gives the output of the future that `start` makes, once every task that was spawned has ended as well.
pub async fn run<F: Future>(start: impl FnOnce(Spawner) -> F) -> F::Output {
    let shared = Rc::<Shared>::default();
    let mut main = std::pin::pin!(start(Spawner(Rc::downgrade(&shared))));
    let (mut tasks, mut output) = (None::<FuturesUnordered<_>>, None);
    poll_fn(|context| {
        NESTING.set(NESTING.get() + 1);
        if output.is_none()
            && let Poll::Ready(done) = main.as_mut().poll(context)
        {
            output = Some(done);
            shared.has_main_ended.set(true);
            shared.waiters.wake();
        }
        let is_empty = loop {
            for task in shared.arrivals.take() {
                tasks.get_or_insert_default().push(task);
            }
            match tasks.as_mut().map_or(Poll::Ready(None), |tasks| tasks.poll_next_unpin(context)) {
                Poll::Ready(Some(())) => {}
                _ if !shared.arrivals.borrow().is_empty() => {}
                polled => break polled.is_ready(),
            }
        };
        NESTING.set(NESTING.get() - 1);
        output.take_if(|_| is_empty).map_or(Poll::Pending, Poll::Ready)
    })
    .await
}

/// Whether one more scheduler may run inside those that are being polled.
pub fn can_nest() -> bool {
    NESTING.get() < MAX_NESTING
}

struct Link<T> {
    output: Cell<Option<T>>,
    is_cancelled: Cell<bool>,
    task: Cell<Option<Waker>>,
    waiter: Cell<Option<Waker>>,
}

/// A task's output. Dropping it cancels the task.
pub struct Child<T>(Rc<Link<T>>);

impl Spawner {
    /// The task runs to its end, whether or not anything waits for it.
    pub fn detach(&self, task: impl Future<Output = ()> + 'static) {
        if let Some(shared) = self.0.upgrade() {
            shared.arrivals.borrow_mut().push(Box::pin(task));
        }
    }

    /// Waits until only tasks keep the scheduler running.
    pub async fn end_of_main(&self) {
        poll_fn(|context| match self.0.upgrade().filter(|shared| !shared.has_main_ended.get()) {
            Some(shared) => {
                shared.waiters.add(context);
                Poll::Pending
            }
            None => Poll::Ready(()),
        })
        .await;
    }

    pub fn spawn<T: 'static>(&self, mut task: LocalBoxFuture<'static, T>) -> Child<T> {
        let link = Rc::new(Link {
            output: Cell::new(None),
            is_cancelled: Cell::new(false),
            task: Cell::new(None),
            waiter: Cell::new(None),
        });
        let child = Child(link.clone());
        self.detach(poll_fn(move |context| {
            if !link.is_cancelled.get() {
                link.task.set(Some(context.waker().clone()));
                link.output.set(Some(std::task::ready!(task.as_mut().poll(context))));
                link.waiter.take().into_iter().for_each(Waker::wake);
            }
            Poll::Ready(())
        }));
        child
    }
}

impl<T> Future for Child<T> {
    type Output = T;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<T> {
        self.0.waiter.set(Some(context.waker().clone()));
        self.0.output.take().map_or(Poll::Pending, Poll::Ready)
    }
}

impl<T> Drop for Child<T> {
    fn drop(&mut self) {
        self.0.is_cancelled.set(true);
        self.0.task.take().into_iter().for_each(Waker::wake);
    }
}

/// The tasks that wait for one thing.
#[derive(Default)]
pub struct Waiters(RefCell<Vec<Waker>>);

impl Waiters {
    pub const fn new() -> Self {
        Self(RefCell::new(Vec::new()))
    }

    pub fn is_empty(&self) -> bool {
        self.0.borrow().is_empty()
    }

    pub fn add(&self, context: &Context<'_>) {
        let mut wakers = self.0.borrow_mut();
        if !wakers.iter().any(|waker| waker.will_wake(context.waker())) {
            wakers.push(context.waker().clone());
        }
    }

    pub fn wake(&self) {
        self.0.borrow_mut().drain(..).for_each(Waker::wake);
    }
}
