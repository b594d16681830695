//! Makes bashkit wait for the host where it would spin.
//!
//! Its streaming execution is the only kind that delivers a command's output while the command runs. But that kind also
//! watches for cancellation: at every poll it wakes itself, and sleeps 10 ms by spinning on the clock.

use crate::{clock, executor};
use bashkit::{Builtin, BuiltinContext, ExecResult, async_trait};
use futures_util::task::AtomicWaker;
use std::cell::Cell;
use std::future::poll_fn;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::task::{Context, Wake, Waker};

#[derive(Default)]
struct Filter {
    polling: AtomicBool,
    wakes: AtomicU32,
    outer: AtomicWaker,
}

impl Wake for Filter {
    fn wake(self: Arc<Self>) {
        if !self.polling.load(Relaxed) || self.wakes.fetch_add(1, Relaxed) > 0 {
            self.outer.wake();
        }
    }
}

/// Polls a streaming execution, leaving out the one wake that each poll makes for no reason.
pub async fn without_spinning<F: Future + Unpin>(mut execution: F) -> F::Output {
    let filter = Arc::new(Filter::default());
    let waker = Waker::from(filter.clone());
    poll_fn(|context| {
        filter.outer.register(context.waker());
        filter.wakes.store(0, Relaxed);
        filter.polling.store(true, Relaxed);
        let polled = std::pin::Pin::new(&mut execution).poll(&mut Context::from_waker(&waker));
        filter.polling.store(false, Relaxed);
        polled
    })
    .await
}

/// Lets what has been printed reach the host, before work that a limit may cut off.
pub async fn deliver_output() {
    // bashkit polls the script and its output in an order that alternates.
    executor::yield_now().await;
    executor::yield_now().await;
}

/// `__turn STATUS`, with which a respelled loop begins: delivers output and leaves `$?` as it was.
pub struct Turn;

#[async_trait]
impl Builtin for Turn {
    async fn execute(&self, context: BuiltinContext<'_>) -> bashkit::Result<ExecResult> {
        deliver_output().await;
        let exit_code = context.args.first().and_then(|status| status.parse().ok()).unwrap_or(0);
        Ok(ExecResult { exit_code, ..ExecResult::default() })
    }
}

/// So many readings in a row from one stack frame are a spin.
const SPIN: u32 = 16;
const SPIN_LENGTH: u64 = 10_000;

thread_local! {
    static LAST_READER: Cell<(usize, u32)> = const { Cell::new((0, 0)) };
}

/// A spin is ended by one reading from its future. The clock itself does not jump.
#[unsafe(no_mangle)]
fn __bashkit_host_now_micros() -> u64 {
    let marker = 0u8;
    let frame = std::hint::black_box(&raw const marker).addr();
    let (last_frame, earlier) = LAST_READER.get();
    let readings = if frame == last_frame { earlier % SPIN + 1 } else { 1 };
    LAST_READER.set((frame, readings));
    clock::now().max(0).unsigned_abs() + if readings == SPIN { SPIN_LENGTH } else { 0 }
}
