//! `timeout`. bashkit's looks at the clock only when something else wakes it, so this one also sets a timer.

use crate::clock;
use crate::commands::seconds;
use bashkit::{Builtin, BuiltinContext, ExecResult, ExecutionPlan, Result, SubCommand, async_trait};
use std::future::poll_fn;
use std::task::Poll;
use std::time::Duration;

pub struct Timeout;

fn plan(context: &BuiltinContext<'_>) -> Option<(u64, ExecutionPlan)> {
    let mut words = context.args;
    // Nothing here can catch a signal, so it makes no difference which one would be sent.
    while let Some(option) = words.first().filter(|word| word.starts_with('-')) {
        words = match option.as_str() {
            "-k" | "-s" | "--kill-after" | "--signal" => words.get(2..)?,
            "--foreground" | "--" => &words[1..],
            _ if ["-k", "-s", "--kill-after=", "--signal="].iter().any(|o| option.starts_with(o)) => &words[1..],
            _ => return None,
        };
    }
    let [length, name, args @ ..] = words else { return None };
    let micros = Some(seconds(length)?).filter(|micros| *micros > 0).unwrap_or(u64::MAX).min(1 << 50);
    let command =
        SubCommand { name: name.clone(), args: args.to_vec(), stdin: context.stdin.cloned(), assignments: Vec::new() };
    Some((micros, ExecutionPlan::Timeout { duration: Duration::from_micros(micros), preserve_status: false, command }))
}

#[async_trait]
impl Builtin for Timeout {
    async fn execution_plan(&self, context: &BuiltinContext<'_>) -> Result<Option<ExecutionPlan>> {
        let Some((micros, plan)) = plan(context) else { return Ok(None) };
        let waker = poll_fn(|context| Poll::Ready(context.waker().clone())).await;
        // bashkit starts its count a few clock readings from now.
        clock::wake_after(micros + 1000, waker);
        Ok(Some(plan))
    }

    async fn execute(&self, _: BuiltinContext<'_>) -> Result<ExecResult> {
        Ok(ExecResult::err("timeout: usage: timeout [-k DURATION] [-s SIGNAL] DURATION COMMAND [ARG]...\n", 125))
    }
}
