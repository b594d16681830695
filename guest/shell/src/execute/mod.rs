//! Runs the syntax tree: scripts, lists, and what every command has in common.

mod compound;
pub mod condition;
pub mod exits;
mod functions;
pub mod jobs;
pub mod orphans;
mod processes;
mod redirect;
mod simple;
mod timing;
pub mod traps;

use crate::options::{ERREXIT, NOEXEC, VERBOSE};
use crate::state::{Flow, Shell, Stop};
use crate::syntax::{Kind, Node, Parser, SyntaxError};
use crate::text::show;
use exits::{Cause, Construct};
use futures_util::future::LocalBoxFuture;
use sys::stream::Stream;

/// After this many levels on the native stack, a command goes on in a task of its own.
const MAX_NESTING: u32 = 24;
/// How deep functions, `eval`s, sourced files and child shells can go. They take memory, but no stack.
pub const MAX_CALLS: u32 = 5000;

impl Shell {
    /// Leaves the command's status in `self.status`.
    pub fn execute<'a>(&'a mut self, node: &'a Node) -> LocalBoxFuture<'a, Flow> {
        match &node.kind {
            _ if self.has(NOEXEC) => Box::pin(std::future::ready(Ok(()))),
            _ if self.nesting >= MAX_NESTING => Box::pin(self.on_fresh_stack(node.clone())),
            Kind::Simple { assignments, words } => Box::pin(self.simple(node, assignments, words)),
            _ => Box::pin(self.compound(node)),
        }
    }

    /// The whole shell moves to the task and back, so nothing is borrowed across the two.
    async fn on_fresh_stack(&mut self, node: Node) -> Flow {
        let (spawner, mut shell) = (self.spawner.clone(), Box::new(std::mem::take(self)));
        let task = spawner.spawn(Box::pin(async move {
            let nesting = std::mem::take(&mut shell.nesting);
            let flow = shell.execute(&node).await;
            shell.nesting = nesting;
            (shell, flow)
        }));
        let (shell, flow) = task.await;
        *self = *shell;
        flow
    }

    /// Runs a command whose status is looked at, and says whether it succeeded.
    async fn succeeds(&mut self, node: &Node) -> Flow<bool> {
        self.testing += 1;
        let flow = self.execute(node).await;
        self.testing -= 1;
        flow.map(|()| self.status == 0)
    }

    pub fn set_status(&mut self, status: i32) {
        self.status = status;
        self.pipe_status.clear();
        self.pipe_status.push(status);
    }

    /// Follows each command that `set -e` watches. An `ERR` trap counts only if it was set before the command began.
    async fn conclude(&mut self, had_trap: bool, is_simple: bool) -> Flow {
        if self.identity.pending.get() != 0 {
            Box::pin(self.handle_signals()).await?;
        }
        if self.status != 0 && self.testing == 0 {
            if had_trap {
                self.run_trap(traps::ERR).await?;
            }
            if self.has(ERREXIT) {
                self.exits.cause.set(Cause::Failed { is_simple });
                return Err(Stop::Exit(self.status));
            }
        }
        Ok(())
    }

    pub fn is_subshell(&self) -> bool {
        self.identity.id != self.root_id
    }

    /// Counts one more level of calls, which the caller must take off again.
    pub fn enter_call(&mut self) -> Flow {
        if self.calls >= MAX_CALLS {
            self.warn(format_args!("functions and scripts are nested more than {MAX_CALLS} deep"));
            return Err(Stop::Abort);
        }
        self.calls += 1;
        Ok(())
    }

    /// Runs a text line by line, up to any syntax error. `input` holds the same text, for its commands to read from.
    pub async fn run_lines(&mut self, parser: Parser, input: Option<&Stream>) -> Flow<Option<SyntaxError>> {
        let is_file = self.indirections == 0 && self.started_with != Some(b'c');
        self.open_construct(if is_file { Construct::File } else { Construct::Text });
        let mut flow = self.run_each_line(parser, input, is_file).await;
        flow = self.leaving(flow).await;
        self.close_construct();
        self.leaving(flow).await
    }

    async fn run_each_line(
        &mut self,
        mut parser: Parser,
        input: Option<&Stream>,
        is_file: bool,
    ) -> Flow<Option<SyntaxError>> {
        let mut has_run = false;
        loop {
            self.configure(&mut parser);
            let unread = self.has(VERBOSE).then(|| parser.rest().to_vec());
            let parsed = parser.next_line();
            if let Some(mut text) = unread.filter(|text| !text.is_empty()) {
                text.truncate(text.len().saturating_sub(parser.rest().len()));
                self.write_error(&[text.strip_suffix(b"\n").unwrap_or(&text), b"\n"].concat());
            }
            for (line, warning) in parser.warnings.drain(..) {
                self.line = line;
                self.warn(warning);
            }
            let node = match parsed {
                Ok(Some(node)) => node,
                Ok(None) => {
                    self.status = if has_run { self.status } else { 0 };
                    return Ok(None);
                }
                Err(error) if error.is_in_list && !self.has(ERREXIT) => {
                    self.report_syntax(&error, "");
                    parser.abandon_line();
                    (self.status, has_run) = (1, true);
                    continue;
                }
                Err(error) => return Ok(Some(error)),
            };
            has_run = true;
            let _ = input.map(|input| input.scan(&mut |bytes| bytes.len().saturating_sub(parser.rest().len())));
            // The outermost shell lasts beyond its script, so no program can take its place.
            if self.calls > 0 && self.indirections == 0 && self.script.is_some() && parser.rest().is_empty() {
                self.last_command = orphans::last_command(&node);
            }
            match self.execute(&node).await {
                Err(stop @ (Stop::Abort | Stop::Unwind)) if !self.is_subshell() && (stop == Stop::Abort || is_file) => {
                    self.set_status(1);
                    if self.stops_at_error() {
                        return Err(Stop::Exit(1));
                    }
                }
                flow => flow?,
            }
            if let Some(input) = input {
                if self.descriptors.get(0).is_none_or(|current| !current.is_same(input)) {
                    return Ok(None);
                }
                let mut left = 0;
                let _ = input.scan(&mut |bytes| std::mem::replace(&mut left, bytes.len()));
                parser.skip_to_last(left);
            }
        }
    }

    /// `source` is what the text came from, such as `eval: `, unless it was a file.
    pub fn report_syntax(&mut self, error: &SyntaxError, source: &str) {
        let start = format!("{}: {source}line {}", show(&self.origin()), error.line);
        let context = error.context.as_ref().map(|text| format!("{start}: `{text}'\n")).unwrap_or_default();
        self.write_error(format!("{start}: {}\n{context}", error.message).as_bytes());
        self.status = 2;
    }

    /// As `eval` does. The text's first line has the number `line`.
    pub fn run_text<'a>(&'a mut self, text: &'a [u8], line: u32) -> LocalBoxFuture<'a, Flow<i32>> {
        Box::pin(async move {
            self.enter_call()?;
            let (builtin, outer_line) = (std::mem::take(&mut self.builtin), self.line);
            (self.nesting, self.indirections) = (self.nesting + 1, self.indirections + 1);
            let outcome = self.run_lines(Parser::new(text.to_vec(), line), None).await;
            (self.nesting, self.indirections, self.calls) = (self.nesting - 1, self.indirections - 1, self.calls - 1);
            (self.builtin, self.line) = (builtin, outer_line);
            if let Some(error) = outcome? {
                self.report_syntax(&error, if builtin == "eval" { "eval: " } else { "" });
                if self.has(ERREXIT) && self.spared == 0 {
                    self.exits.cause.set(Cause::Reported);
                    return Err(Stop::Exit(self.status));
                }
            }
            Ok(self.status)
        })
    }
}
