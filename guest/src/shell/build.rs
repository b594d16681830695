//! Assembles a bashkit shell with our files and commands, and none of its own limits.

use super::{absent, files::Files, printing, timeout::Timeout};
use crate::commands;
use crate::process::{Env, Process};
use bashkit::{Bash, CommandContext, CommandStatus, ExecutionLimits, MemoryLimits, Result, SessionLimits, async_trait};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

/// Past anything that fits in memory, with room for bashkit to add two of them.
const MANY: usize = usize::MAX / 4;
const AGES: Duration = Duration::from_secs(1 << 32);

pub fn build(env: &Env, cwd: &str) -> Bash {
    let limits = ExecutionLimits {
        max_work_units: u64::MAX,
        max_aggregate_input_bytes: u64::MAX,
        max_live_intermediate_bytes: u64::MAX,
        max_commands: usize::MAX,
        max_loop_iterations: usize::MAX,
        max_total_loop_iterations: usize::MAX,
        timeout: AGES,
        parser_timeout: AGES,
        max_input_bytes: MANY,
        max_parser_operations: MANY,
        max_stdout_bytes: MANY,
        max_stderr_bytes: MANY,
        max_history_entries: 0,
        max_word_split_fields: MANY,
        max_word_split_bytes: MANY,
        max_background_jobs: MANY,
        ..ExecutionLimits::default()
    };
    let mut builder = Bash::builder()
        .fs(Arc::new(Files))
        .rootfs(false)
        .follow_symlinks(false)
        .cwd(cwd)
        .limits(limits)
        .session_limits(SessionLimits::unlimited())
        .memory_limits(MemoryLimits::unlimited())
        .builtin_filter(|name| !absent::is_left_out(name))
        .command_resolver(Arc::new(absent::Hints))
        .before_tool(Box::new(printing::mend))
        .builtin("timeout", Box::new(Timeout));
    for command in commands::all() {
        builder = builder.command(command.name, Ours(command));
    }
    env.iter().fold(builder, |builder, (name, value)| builder.env(name, value)).build()
}

struct Ours(&'static commands::Command);

#[async_trait]
impl bashkit::Command for Ours {
    async fn execute(&self, context: CommandContext<'_>) -> Result<CommandStatus> {
        let command = self.0;
        let running = OneThread(Box::pin(async move { command.execute(&Process::new(context)).await }));
        Ok(CommandStatus::with_code(running.await))
    }
}

struct OneThread<F>(Pin<Box<F>>);

// SAFETY: the guest has a single thread.
unsafe impl<F> Send for OneThread<F> {}

impl<F: Future> Future for OneThread<F> {
    type Output = F::Output;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<F::Output> {
        self.0.as_mut().poll(context)
    }
}
