//! How a shell ends, and what its `EXIT` trap finds.
//!
//! bash jumps out of a script, and only a few of the constructs that it passes put back arguments, variables and
//! descriptors. Here every construct does, so each first asks `leaving` whether the trap is to run before that.

use super::traps::EXIT;
use crate::options::ERREXIT;
use crate::state::{Flow, Shell, Stop};
use std::cell::Cell;
use sys::notice;

#[derive(Clone, Copy, PartialEq)]
pub enum Construct {
    /// A script from a file or from the standard input.
    File,
    /// The script of `-c`, an `eval`, a sourced file, a trap's action or a substitution.
    Text,
    /// A function or a builtin with a redirection.
    Call,
    /// A compound command with a redirection.
    Group,
    /// `source`, with the arguments that it has set.
    Source,
}

/// Why a `Stop::Exit` is under way.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Cause {
    #[default]
    Asked,
    /// `set -e` has struck at a simple command's status, or at another's.
    Failed { is_simple: bool },
    /// `set -e` has struck at an error's message.
    Reported,
}

#[derive(Clone, Default)]
pub struct Exits {
    /// Those around the command at hand in this process, each with whether it stands in a function.
    constructs: Vec<(Construct, bool)>,
    pub cause: Cell<Cause>,
    /// The shell is ending from inside a function, after which bash goes on showing `$FUNCNAME`.
    pub left_function: bool,
    /// bash has put back only a part of the arguments and the frames, and this shell all of them.
    is_inexact: Cell<bool>,
    /// bash has then lost count of its functions too, since a text was run inside one.
    has_lost_count: Cell<bool>,
    /// Once the shell is ending: how many of the constructs the trap still finds, and whether it finds local variables.
    plan: Option<(Option<usize>, bool)>,
}

fn names_arguments(action: &[u8]) -> bool {
    let is_argument =
        |rest: &[u8]| matches!(rest.strip_prefix(b"{").unwrap_or(rest), [b'1'..=b'9' | b'@' | b'*' | b'#', ..]);
    action.split(|byte| *byte == b'$').skip(1).any(is_argument)
}

impl Shell {
    /// The caller must close it again.
    pub fn open_construct(&mut self, construct: Construct) {
        self.exits.constructs.push((construct, self.variables.function_level() > 0));
    }

    pub fn close_construct(&mut self) {
        self.exits.constructs.pop();
    }

    /// Whether the `EXIT` trap is to run here or further out.
    #[inline]
    pub fn is_leaving<T>(&self, flow: &Flow<T>) -> bool {
        self.traps.has(EXIT)
            && match flow {
                Err(Stop::Exit(_) | Stop::Fatal) => true,
                Err(Stop::Abort | Stop::Unwind) => self.is_subshell() || self.stops_at_error(),
                _ => false,
            }
    }

    /// Runs the trap if this is its place, and then gives the status with which the shell ends.
    pub async fn leaving<T>(&mut self, flow: Flow<T>) -> Flow<T> {
        let Some(&stop) = flow.as_ref().err().filter(|_| self.is_leaving(&flow)) else { return flow };
        let plan = self.exits.plan.unwrap_or_else(|| self.plan_exit(stop));
        self.exits.plan = Some(plan);
        self.exits.left_function |= self.variables.function_level() > 0;
        match plan {
            (Some(depth), keeps_locals) if self.exits.constructs.len() <= depth => {
                while !keeps_locals && self.variables.level() > 0 {
                    self.variables.pop_scope();
                }
                Err(Stop::Exit(Box::pin(self.finish(Err(stop))).await))
            }
            _ => flow,
        }
    }

    fn plan_exit(&self, stop: Stop) -> (Option<usize>, bool) {
        let (constructs, in_function) = (&self.exits.constructs[..], self.variables.function_level() > 0);
        let (here, first_text) = (constructs.len(), constructs.iter().position(|(kind, _)| *kind == Construct::Text));
        let depth = match (stop, self.exits.cause.get()) {
            _ if self.identity.fatal().is_some() => here,
            (Stop::Exit(_), Cause::Failed { is_simple }) => return self.plan_failure(is_simple),
            (Stop::Exit(_), Cause::Asked) if !in_function => first_text.unwrap_or(here),
            (Stop::Exit(_), _) => here,
            _ if self.has(ERREXIT) && !self.miscalculated.get() => here,
            // In a script from a file, an error in an expansion puts everything back.
            _ if self.indirections == 0 && self.started_with != Some(b'c') => return (None, true),
            _ => first_text.unwrap_or(here),
        };
        (Some(depth), true)
    }

    /// A simple command leaves the innermost redirected call. A text is then left too, unless a function is running.
    fn plan_failure(&self, is_simple: bool) -> (Option<usize>, bool) {
        let all = &self.exits.constructs[..];
        let call = all.iter().rposition(|(kind, _)| *kind == Construct::Call).filter(|_| is_simple);
        let (around, in_function) =
            call.map_or((all, self.variables.function_level() > 0), |at| (&all[..at], all[at].1));
        let is_text = |(kind, _): &(Construct, bool)| *kind == Construct::Text;
        let Some((first, last)) = around.iter().position(is_text).zip(around.iter().rposition(is_text)) else {
            return (Some(around.len()), self.is_subshell());
        };
        if in_function
            && (first == last || around[first..=last].iter().all(|(kind, within)| *kind == Construct::Text && !within))
        {
            return (Some(around.len()), false);
        } else if in_function {
            self.exits.is_inexact.set(true);
            self.exits.has_lost_count.set(around.contains(&(Construct::Text, true)));
            let is_redirected =
                around[first..].iter().any(|(kind, _)| matches!(kind, Construct::Call | Construct::Group));
            if is_redirected || self.traps.actions.get(&EXIT).is_some_and(|action| names_arguments(action)) {
                self.note_frames_read();
            }
        }
        (Some(first), !in_function)
    }

    /// Warns if that is done by an `EXIT` trap which finds other ones than in bash.
    pub fn note_frames_read(&self) {
        if self.exits.is_inexact.get() {
            notice::give(format_args!(
                "bash would leave the EXIT trap half inside a function that ran `eval` or `source`, where its arguments, redirections and `local` can go wrong"
            ));
        }
    }

    /// The same for `local`.
    pub fn note_local(&self) {
        if self.exits.has_lost_count.get() {
            self.note_frames_read();
        }
    }

    /// Whether `set -e` ends the shell at the error that is dropping its line.
    pub(super) fn stops_at_error(&self) -> bool {
        self.has(ERREXIT) && self.testing == 0 && !self.miscalculated.get()
    }

    /// The status with which a process ends, after its `EXIT` trap has had its say.
    pub async fn finish(&mut self, flow: Flow) -> i32 {
        let last_status = self.status;
        self.status = match flow {
            Ok(()) | Err(Stop::Break(_) | Stop::Continue(_)) => self.status,
            Err(Stop::Exit(status) | Stop::Return(status) | Stop::Fail(status)) => status,
            Err(Stop::Fatal) if self.started_with == Some(b'c') && !self.is_subshell() && !self.has(ERREXIT) => 127,
            Err(Stop::Abort | Stop::Unwind | Stop::Fatal) => 1,
        };
        // An `exit` in the trap is to leave it, and not to run it.
        self.exits.plan = Some((None, true));
        self.is_doomed.take();
        self.run_exit_trap(last_status).await;
        self.status
    }
}
