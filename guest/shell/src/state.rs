//! One shell process. A subshell is a copy, and whatever is large is shared until one of the two changes it.

use crate::execute::exits::{Cause, Exits};
use crate::execute::jobs::Job;
use crate::execute::traps::Traps;
use crate::options::{self, Options};
use crate::syntax::{Aliases, Function, Node, Parser};
use crate::text::{Bytes, Text, show};
use crate::variables::{Item, Variables};
use std::cell::Cell;
use std::collections::BTreeMap;
use std::fmt::Display;
use std::rc::Rc;
use sys::clock;
use sys::common::glob::Dialect;
use sys::locale::{self, Aspect};
use sys::scheduler::Spawner;
use sys::signals::{self, Identity};
use sys::stream::{Descriptors, Stream};
use sys::vfs::{self, Errno, Place};

/// Why a command did not simply end. Any message has been printed already.
#[derive(Clone, Copy, PartialEq)]
pub enum Stop {
    /// The builtin or the test at hand fails with this status. In an expansion, it becomes `Abort`.
    Fail(i32),
    Break(u32),
    Continue(u32),
    Return(i32),
    Exit(i32),
    /// The rest of the line that is being run is dropped.
    Abort,
    /// As `Abort`, but no `eval` or sourced file stops it, and all of a script from `-c` counts as one line.
    Unwind,
    /// An unset variable ends the shell, with a status that depends on how the shell was started.
    Fatal,
}

pub type Flow<T = ()> = Result<T, Stop>;

/// For `map_err`, where a failure is not a command's to report.
pub fn abort(stop: Stop) -> Stop {
    if let Stop::Fail(_) = stop { Stop::Abort } else { stop }
}

/// For `map_err`, on an error in a subscript or in the value of an integer variable.
pub fn unwind(stop: Stop) -> Stop {
    if let Stop::Fail(_) = stop { Stop::Unwind } else { stop }
}

#[derive(Clone)]
pub struct Defined {
    pub function: Rc<Function>,
    /// The file in which it was defined.
    pub origin: Text,
    /// Some of the variables' attributes: exported, read-only and traced.
    pub flags: u16,
}

/// A function or a sourced file that is running.
pub struct Frame {
    pub name: Bytes,
    pub origin: Text,
    pub called_at: u32,
    pub is_function: bool,
    /// For `$BASH_ARGV`, if that is to show them.
    pub arguments: Option<Rc<Vec<Text>>>,
}

/// A program that `hash` lists.
#[derive(Clone)]
pub struct Hashed {
    pub path: Bytes,
    pub hits: u32,
    /// `$PATH` as it was then. The entry counts for no other.
    pub search_path: Text,
}

#[derive(Clone, Default)]
pub struct Shell {
    pub variables: Variables,
    pub functions: Rc<BTreeMap<Bytes, Defined>>,
    pub aliases: Aliases,
    /// What `hash` remembers.
    pub hashed: Rc<BTreeMap<Bytes, Hashed>>,
    /// What it has inherited under a name that no variable can have, and passes on.
    pub foreign: Rc<BTreeMap<Bytes, Text>>,
    pub options: Options,
    pub traps: Traps,
    /// `$0`, and then `$1` and the rest.
    pub name: Text,
    pub arguments: Rc<Vec<Text>>,
    /// How often `set` has replaced them outside any function.
    pub replacements: u32,
    /// The positional parameters with which it was started, and the script that came with `-c`.
    pub first_arguments: Rc<Vec<Text>>,
    pub script: Option<Text>,
    /// The folder as `cd` reached it, with its links, and where that folder really is by now.
    pub cwd: Rc<str>,
    pub place: Place,
    /// What `pushd` has saved, latest first.
    pub folders: Vec<Bytes>,
    pub umask: u32,
    pub descriptors: Descriptors,

    pub identity: Rc<Identity>,
    pub spawner: Spawner,
    /// `$$` and `$!`.
    pub root_id: u32,
    pub last_job: Option<u32>,
    pub jobs: Rc<Vec<Job>>,
    /// The latest coprocess with its name, and the descriptors that lead to it.
    pub coprocess: Option<(Bytes, Rc<Identity>, [i32; 2])>,
    /// For a pipeline in the background: the processes that its stages are to be, since `$!` needs them at once.
    pub stages: Vec<Rc<Identity>>,
    /// The signals that were ignored when the shell started, which it can neither trap nor reset.
    pub deaf_to: u64,
    /// Other processes run beside this one, and must get their turns.
    pub has_company: bool,
    /// `set -m` was on as this subshell began, and so does not count in it.
    pub inherits_monitor: bool,
    /// Its locale made each byte a character when it started. A name that is no locale's leaves that so.
    pub started_by_bytes: bool,
    pub subshells: u32,
    /// The id of the innermost command or process substitution that this process is, or lies in.
    pub substitution: Option<u32>,
    /// `c` or `s`, if that option started the shell.
    pub started_with: Option<u8>,
    /// The `address` of the standard input with which it was started.
    pub first_input: usize,

    pub status: i32,
    pub pipe_status: Vec<i32>,
    /// The status of the last command substitution in the command at hand.
    pub substituted: Option<i32>,
    /// `$_`.
    pub last_word: Bytes,
    pub line: u32,
    pub current: Option<Node>,
    /// The builtin that is running, for its messages.
    pub builtin: &'static str,
    /// The `(...)` of its arguments, expanded, each under the argument's text.
    pub lists: Vec<(Bytes, Vec<Item>)>,
    /// The descriptors of process substitutions, which last as long as their command, and who is at the other end.
    pub substitutions: Vec<(i32, Option<Rc<Identity>>)>,
    /// `exec` has asked that its redirections stay.
    pub keeps_redirections: bool,
    /// The next simple command is all that this job or stage will run.
    pub is_single: bool,
    /// That command is a pipeline's stage, whose words are still to be expanded.
    pub is_stage: bool,
    /// Neither `set -e` nor the `ERR` trap minds the next command: it follows a `!`, or is all of a subshell and one itself.
    pub is_unwatched: bool,
    /// Nothing follows this command, so a program or a subshell that it starts takes this process's place.
    pub last_command: Option<Node>,
    /// The subshell that `time` is running, and its standard error once it has begun.
    pub timed: Option<(Node, Option<Stream>)>,

    pub frames: Vec<Rc<Frame>>,
    pub loops: u32,
    /// How many of the surrounding commands test a status, which `set -e` and the `ERR` trap then leave alone.
    pub testing: u32,
    /// How many of the running `eval`s and sourced files are tested. In those, `set -e` minds no error at all.
    pub spared: u32,
    /// A substitution in the words at hand counts as tested too. bash has that only for simple commands and `[[`.
    pub passes_test_on: bool,
    /// This process is such a substitution, or lies in one.
    pub is_tested: bool,
    /// Functions, `eval`s, sourced files and child shells around this command.
    pub calls: u32,
    /// Commands and expansions around this one that are on the native stack.
    pub nesting: u32,
    /// Substitutions and `eval`s around this command, which `set -x` shows.
    pub indirections: usize,
    pub arithmetic_depth: u32,
    /// The last error was one of arithmetic, for which `set -e` does not end the shell.
    pub miscalculated: Cell<bool>,
    pub exits: Exits,
    /// See `grave`.
    pub is_doomed: Cell<bool>,
    pub turns: u32,

    /// The state of `$RANDOM` and its last value, once it has been seeded.
    pub random: Cell<Option<(u32, u32)>>,
    /// When `$SECONDS` was zero.
    pub epoch: i64,
    /// Whether a script has assigned to `$RANDOM` and to `$SECONDS`. Only then is their state saved.
    pub is_seeded: bool,
    pub has_own_epoch: bool,
    /// The clock has been refreshed for the command at hand.
    pub is_timed: bool,
    /// How far `getopts` is into a word of several letters.
    pub option_offset: usize,
}

impl Shell {
    #[inline]
    pub fn has(&self, flag: options::Flag) -> bool {
        self.options.has(flag)
    }

    /// What `set`, `trap` and `hash` have done holds for one run, as it would for one script.
    pub fn forget_run(&mut self) {
        self.options.copy_flags(Options::initial());
        (self.traps, self.jobs, self.coprocess, self.current, self.has_company, self.status) = Default::default();
        (self.last_job, self.script, self.exits) = Default::default();
        if !self.hashed.is_empty() {
            self.hashed = Rc::default();
        }
        self.identity.killed_by.take();
        for signals in [&self.identity.pending, &self.identity.caught, &self.identity.ignored] {
            signals.set(0);
        }
    }

    /// The file whose commands are running.
    pub fn origin(&self) -> Text {
        self.frames.last().map_or(&self.name, |frame| &frame.origin).clone()
    }

    /// How `$BASH_SOURCE` and `caller` name a frame's file. They have a word of their own for the script of `-c`.
    pub fn source_of<'a>(&self, frame: &'a Frame) -> &'a [u8] {
        let is_own = self.started_with == Some(b'c') && Rc::ptr_eq(&frame.origin, &self.name);
        if is_own { b"environment" } else { &frame.origin }
    }

    pub fn write_error(&self, bytes: &[u8]) {
        // With stderr closed there is nobody left to tell; the status still says it.
        let _ = self.descriptors.get(2).map(|stream| stream.write_now(bytes));
    }

    pub fn warn(&self, message: impl Display) {
        self.warn_as(self.builtin, message);
    }

    fn warn_as(&self, speaker: &str, message: impl Display) {
        self.miscalculated.set(false);
        let separator = if speaker.is_empty() { "" } else { ": " };
        self.write_error(
            format!("{}: line {}: {speaker}{separator}{message}\n", show(&self.origin()), self.line).as_bytes(),
        );
    }

    pub fn failed_write(&self, errno: Errno) -> Stop {
        if errno == Errno::Pipe {
            self.identity.send(signals::PIPE);
        }
        self.check_killed().err().unwrap_or_else(|| self.fail(format_args!("write error: {errno}")))
    }

    /// Marks an error at which `set -e` ends the shell even if no command fails for it, or its status is being tested.
    pub fn grave(&self, stop: Stop) -> Stop {
        self.is_doomed.set(self.has(options::ERREXIT) && self.spared == 0);
        stop
    }

    pub fn check_doom(&self) -> Flow {
        if self.is_doomed.take() {
            self.exits.cause.set(Cause::Reported);
            return Err(Stop::Exit(1));
        }
        Ok(())
    }

    /// As `fail_on`, for what is no fault of the builtin that is running.
    pub fn fail_plainly(&self, word: &[u8], message: impl Display) -> Stop {
        self.warn_as("", format_args!("{}: {message}", show(word)));
        Stop::Fail(1)
    }

    pub fn fail(&self, message: impl Display) -> Stop {
        self.warn(message);
        Stop::Fail(1)
    }

    /// A failure that is about one word.
    pub fn fail_on(&self, word: &[u8], message: impl Display) -> Stop {
        self.fail(format_args!("{}: {message}", show(word)))
    }

    pub fn misuse(&self, message: impl Display) -> Stop {
        self.warn(message);
        Stop::Fail(2)
    }

    /// Writes a builtin's output, and gives its status.
    pub fn print(&self, bytes: &[u8]) -> Flow<i32> {
        match self.descriptors.get(1).map_or(Err(Errno::BadFile), |stream| stream.write_now(bytes)) {
            Err(errno) if !bytes.is_empty() => Err(self.failed_write(errno)),
            _ => Ok(0),
        }
    }

    /// Ends the step, so that the command at hand sees how long the script has computed.
    pub async fn refresh_clock(&mut self) {
        self.is_timed = true;
        Box::pin(clock::refresh()).await;
    }

    /// File names are text here.
    pub fn path(&self, name: &[u8]) -> Result<String, Errno> {
        str::from_utf8(name).map(|name| vfs::join(&self.place.path(), name)).map_err(|_| Errno::Invalid)
    }

    fn locale(&self, aspect: Aspect) -> Text {
        let name = aspect.variables().into_iter().filter_map(|name| self.text(name)).find(|name| !name.is_empty());
        name.unwrap_or_default()
    }

    pub fn note_locale_use(&self, aspect: Aspect) {
        aspect.note_use(&self.locale(aspect));
    }

    /// Whether the locale makes each byte a character.
    pub fn by_bytes(&self) -> bool {
        let name = self.locale(Aspect::Characters);
        Aspect::Characters.note_use(&name);
        locale::counts_bytes(&name).unwrap_or(self.started_by_bytes)
    }

    /// The same with no warning, for where it is not yet known whether anything will depend on it.
    pub fn would_count_bytes(&self) -> bool {
        locale::counts_bytes(&self.locale(Aspect::Characters)).unwrap_or(self.started_by_bytes)
    }

    /// Whether each command that this shell starts gets a process group of its own.
    pub fn controls_jobs(&self) -> bool {
        self.has(options::MONITOR) && !self.inherits_monitor
    }

    pub fn dialect(&self, ignore_case: bool) -> Dialect {
        Dialect { extended: self.has(options::EXTGLOB), ignore_case, bytes: self.by_bytes() }
    }

    pub fn configure(&self, parser: &mut Parser) {
        (parser.extglob, parser.posix) = (self.has(options::EXTGLOB), self.has(options::POSIX));
        parser.by_bytes = parser.has_backslash && self.would_count_bytes();
        parser.aliases = (self.has(options::EXPAND_ALIASES) && !self.aliases.is_empty()).then(|| self.aliases.clone());
    }

    pub fn parser(&self, text: &[u8]) -> Parser {
        let mut parser = Parser::new(text.to_vec(), self.line);
        self.configure(&mut parser);
        parser
    }
}
