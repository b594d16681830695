//! Utilities of bashkit's that are right as they are, each held to the options that were compared with the real one.

use super::{build, quote, scripts};
use crate::commands::common::{Failure, Input, Options, Outcome};
use crate::executor::Task;
use crate::process::Process;
use crate::vfs::Errno;
use bashkit::{Command, CommandContext, CommandStatus, ExecOptions, FileSystem, Result, async_trait};
use std::sync::Arc;

pub struct Kept {
    pub name: &'static str,
    options: &'static str,
    reads_input: bool,
}

const fn filter(name: &'static str, options: &'static str) -> Kept {
    Kept { name, options, reads_input: true }
}

const fn query(name: &'static str, options: &'static str) -> Kept {
    Kept { name, options, reads_input: false }
}

pub const ALL: &[Kept] = &[
    filter("b2sum", ""),
    filter("bunzip2", "c k f"),
    filter("bzcat", ""),
    filter("bzip2", "c d k f"),
    filter("cksum", ""),
    filter("factor", ""),
    filter("fmt", "w|width= s|split-only u|uniform-spacing"),
    query("id", "g u"),
    query("printenv", ""),
    filter("strings", "a n= t="),
    filter("tsort", ""),
    query("whoami", ""),
];

impl Kept {
    async fn run(&self, process: &Process, files: Arc<dyn FileSystem>) -> Outcome {
        let options = Options::parse(process, self.options)?;
        // The shell that runs it has descriptors of its own, so one of ours can reach it only as standard input.
        let stream =
            options.files().into_iter().find(|file| ["-", "/dev/stdin"].contains(file) || file.starts_with("/dev/fd/"));
        let stdin = match stream.filter(|_| self.reads_input) {
            Some(stream) => Input::open(process, stream)?.read_all().await?,
            None => Vec::new(),
        };
        let mut bash = build::bare(&process.env, &process.cwd, files).build();
        let respell =
            |word: &String| quote(if Some(word.as_str()) == stream && word != "-" { "/dev/stdin" } else { word });
        let words: Vec<String> = std::iter::once(&process.name).chain(&process.args).map(respell).collect();
        let script = words.join(" ");
        let running = bash.exec_with_options(&script, ExecOptions::new().stdin(stdin));
        let result = scripts::as_utility(|| Task::new(running).settle()).ok_or_else(|| Failure::new(Errno::Io))?;
        let result = result.map_err(Failure::new)?;
        for (sink, bytes) in [(&process.stdout, result.stdout), (&process.stderr, result.stderr)] {
            sink.write(bytes.as_bytes()).await.map_err(|errno| match errno {
                Errno::Pipe => Failure::BrokenPipe,
                _ => Failure::file("write error", errno),
            })?;
        }
        Ok(result.exit_code)
    }
}

#[async_trait]
impl Command for &'static Kept {
    async fn execute(&self, context: CommandContext<'_>) -> Result<CommandStatus> {
        let running = build::OneThread(Box::pin(async move {
            let files = context.fs.clone();
            let process = Process::new(context);
            match self.run(&process, files).await {
                Ok(status) => status,
                Err(failure) => failure.report(&process, 1).await,
            }
        }));
        Ok(CommandStatus::with_code(running.await))
    }
}
