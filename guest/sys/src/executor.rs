//! Polls one future until it waits for the host.

use futures_util::future::LocalBoxFuture;
use std::future::poll_fn;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::{Context, Poll, Wake, Waker};

struct Woken(AtomicBool);

impl Wake for Woken {
    fn wake(self: Arc<Self>) {
        self.0.store(true, Relaxed);
    }
}

pub struct Task<'a, T> {
    future: LocalBoxFuture<'a, T>,
    woken: Arc<Woken>,
    waker: Waker,
}

impl<'a, T> Task<'a, T> {
    pub fn new(future: impl Future<Output = T> + 'a) -> Self {
        let woken = Arc::new(Woken(AtomicBool::new(true)));
        Self { future: Box::pin(future), waker: woken.clone().into(), woken }
    }

    /// The future's output, or nothing if only the host can move it on.
    pub fn settle(&mut self) -> Option<T> {
        while self.woken.0.swap(false, Relaxed) {
            if let Poll::Ready(output) = self.future.as_mut().poll(&mut Context::from_waker(&self.waker)) {
                return Some(output);
            }
        }
        None
    }
}

/// Gives the other processes a turn.
pub async fn yield_now() {
    let mut yielded = false;
    poll_fn(|context| {
        if std::mem::replace(&mut yielded, true) {
            return Poll::Ready(());
        }
        context.waker().wake_by_ref();
        Poll::Pending
    })
    .await;
}
