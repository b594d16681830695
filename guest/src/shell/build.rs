//! Assembles a bashkit shell with our files and commands, and none of its own limits.

use super::{absent, files::Files, kept, printing, programs, reading, scripts, timeout::Timeout, waiting};
use crate::commands;
use crate::process::{Env, Process};
use bashkit::{
    Bash, BashBuilder, CommandContext, CommandStatus, ExecutionLimits, FileSystem, MemoryLimits, Result, SessionLimits,
    async_trait,
};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

/// Past anything that fits in memory, with room for bashkit to add two of them.
const MANY: usize = usize::MAX / 4;
const AGES: Duration = Duration::from_secs(1 << 32);

pub fn build(env: &Env, cwd: &str) -> Bash {
    let mut builder = bare(env, cwd, Arc::new(Files))
        .builtin_filter(programs::is_taken_from_bashkit)
        .command_resolver(Arc::new(absent::Hints))
        .before_tool(Box::new(printing::mend))
        .before_tool(Box::new(scripts::before_command))
        .builtin("timeout", Box::new(Timeout))
        .builtin("__script", Box::new(scripts::Respell))
        .builtin("__turn", Box::new(waiting::Turn))
        .command("__stdin", reading::Issue)
        .builtin("__copy", Box::new(reading::Copy))
        .builtin("__read", Box::new(reading::Read));
    for kept in kept::ALL {
        builder = builder.command(kept.name, kept);
    }
    commands::all().fold(builder, |builder, command| builder.command(command.name, Ours(command))).build()
}

/// With all of bashkit's commands and none of ours.
pub fn bare(env: &Env, cwd: &str, files: Arc<dyn FileSystem>) -> BashBuilder {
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
    let builder = Bash::builder()
        .fs(files)
        .rootfs(false)
        .follow_symlinks(true)
        .username("sandbox")
        .hostname("sandbox")
        .cwd(cwd)
        .limits(limits)
        .session_limits(SessionLimits::unlimited())
        .memory_limits(MemoryLimits::unlimited());
    env.iter().fold(builder, |builder, (name, value)| builder.env(name, value))
}

struct Ours(&'static commands::Command);

#[async_trait]
impl bashkit::Command for Ours {
    async fn execute(&self, context: CommandContext<'_>) -> Result<CommandStatus> {
        let command = self.0;
        waiting::deliver_output().await;
        let running = OneThread(Box::pin(async move { command.execute(&Process::new(context)).await }));
        Ok(CommandStatus::with_code(running.await))
    }
}

pub struct OneThread<F>(pub Pin<Box<F>>);

// SAFETY: the guest has a single thread.
unsafe impl<F> Send for OneThread<F> {}

impl<F: Future> Future for OneThread<F> {
    type Output = F::Output;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<F::Output> {
        self.0.as_mut().poll(context)
    }
}
