//! What runs in a copy of the shell: subshells, pipelines and substitutions.

use super::exits::Construct;
use super::orphans::{Awaited, last_command};
use super::traps::{ERR, EXIT};
use crate::options::{ERREXIT, INHERIT_ERREXIT, LASTPIPE, MONITOR, PIPEFAIL};
use crate::state::{Flow, Shell, Stop};
use crate::syntax::{Kind, Node, Part, Redirect, Subject, Word};
use crate::text::{Bytes, is_one_of};
use futures_util::future::LocalBoxFuture;
use std::rc::Rc;
use sys::signals::INTERRUPT;
use sys::stream::Stream;
use sys::{clock, executor, notice};

/// bash gives a process substitution the highest free descriptor from here down.
const HIGHEST_SUBSTITUTION: i32 = 63;
/// How many turns the reader of `>(...)` gets to finish, once its command has ended. bash does not wait for it at all.
const GRACE: usize = 32;

/// The commands whose last operand is a file that they read.
const READERS: &str = "awk cat column cut grep head jq nl paste rev sed shuf sort tac tail uniq";

/// Whether the last stage replaces the file that the first one reads, as in `sort f | uniq >f` and `sort f | tee f`.
fn overwrites_input(stages: &[Node]) -> bool {
    fn file<'a>(stage: &'a Node, operator: &str, takes: fn(&[Word]) -> bool) -> Option<&'a [u8]> {
        let redirect = stage
            .redirects
            .iter()
            .find(|redirect| redirect.operator == operator && matches!(redirect.subject, Subject::Usual));
        let word = match &stage.kind {
            Kind::Simple { words, .. } if words.len() > 1 && takes(words) => words.last(),
            _ => None,
        };
        let mut names =
            [redirect.map(|redirect| &redirect.target), word].into_iter().flatten().map(|word| &word.raw[..]);
        names.find(|name| !name.starts_with(b"/dev/"))
    }
    let [first, .., last] = stages else { return false };
    let written = file(last, ">", |words| words.len() == 2 && words[0].raw == b"tee");
    written.is_some() && written == file(first, "<", |words| is_one_of(&words[0].raw, READERS))
}

/// What a command substitution runs.
enum Body {
    Command(Node),
    /// Each is parsed only once the one before it has run.
    Lines(Bytes),
}

/// Whether a substitution with this body is `$(<file)`.
fn is_file_content(body: &Node) -> bool {
    matches!(&body.kind, Kind::Simple { assignments, words } if assignments.is_empty() && words.is_empty())
        && matches!(body.redirects[..], [Redirect { subject: Subject::Usual | Subject::Number(0), operator: "<", .. }])
}

impl Shell {
    pub fn fork(&self) -> Box<Self> {
        let mut child = Box::new(self.clone());
        child.identity = self.identity.child(false);
        (child.subshells, child.builtin) = (self.subshells + 1, "");
        child.inherits_monitor = self.has(MONITOR);
        child.random.take();
        (child.last_command, child.exits, child.is_stage, child.timed) = Default::default();
        child.stages.clear();
        child.substitutions.clear();
        child.disarm_traps();
        child
    }

    /// Runs a command as all that this process does, and gives its status.
    pub fn run_alone(mut self: Box<Self>, node: Node) -> LocalBoxFuture<'static, i32> {
        Box::pin(async move {
            let is_substituted = self.substitution == Some(self.identity.id);
            self.is_single = !is_substituted && matches!(node.kind, Kind::Simple { .. });
            if !self.is_single && !is_substituted {
                self.traps.forget_statuses();
            }
            // This is a subshell already, so `( ... )` needs no further one.
            let body = match &node.kind {
                Kind::Subshell(body) if node.redirects.is_empty() && !(is_substituted && self.traps.has(ERR)) => body,
                _ => &node,
            };
            if let Kind::Subshell(inner) = &node.kind {
                self.last_command = if node.redirects.is_empty() { last_command(inner) } else { Some(node.clone()) };
                self.is_unwatched = !is_substituted && matches!(body.kind, Kind::Subshell(_));
            } else if is_substituted {
                self.last_command = last_command(&node);
                self.traps.unlist_signals();
            }
            let flow = match self.check_killed() {
                Ok(()) => self.execute(body).await,
                killed => killed,
            };
            let is_block = matches!(
                node.kind,
                Kind::While { .. } | Kind::For { .. } | Kind::Count { .. } | Kind::If { .. } | Kind::Case { .. }
            );
            if is_block && !is_substituted && flow.is_ok() && self.traps.has(EXIT) {
                notice::bash_fault("an EXIT trap that is set in a loop or a branch which is a process of its own");
            }
            let status = self.finish(flow).await;
            self.identity.end(status);
            status
        })
    }

    /// Starting a real process takes long enough for the others to get ahead.
    pub async fn let_others_ahead(&self) -> Flow {
        if self.has_company {
            clock::let_ahead().await;
        }
        self.check_killed()
    }

    /// For a process that is polled by the scheduler itself.
    pub fn fork_beside(&mut self) -> Box<Self> {
        let mut child = self.fork();
        child.nesting = 0;
        child
    }

    pub(super) async fn subshell(&mut self, node: &Node, body: &Node) -> Flow {
        self.line = node.line;
        self.note_subshell(node);
        let mut child = self.fork();
        (child.loops, child.jobs, child.last_command) = (0, Rc::default(), last_command(body));
        child.traps.forget_statuses();
        child.is_unwatched = matches!(body.kind, Kind::Subshell(_));
        let (replaces, script) = (self.ends_with(node), body.clone());
        if replaces {
            child.identity = self.identity.clone();
        } else if self.controls_jobs() {
            child.identity.group.set(child.identity.id);
        }
        let identity = child.identity.clone();
        let running = Box::pin(async move {
            let flow = child.execute(&script).await;
            child.finish(flow).await
        });
        let status = if replaces { running.await } else { self.wait_for(running, identity).await? };
        self.set_status(status);
        if self.traps.status.is_none() {
            self.current = Some(node.clone());
        }
        Ok(())
    }

    pub(super) async fn pipeline(&mut self, stages: &[Node]) -> Flow {
        if overwrites_input(stages) {
            notice::give(format_args!("a pipeline writes to a file that it reads, which bash often empties first"));
        }
        let (mut children, mut input, mut own_status) = (Vec::new(), None, None);
        let (identities, mut leader) = (std::mem::take(&mut self.stages), None);
        for (index, stage) in stages.iter().enumerate() {
            let is_last = index + 1 == stages.len();
            if is_last && self.has(LASTPIPE) && !self.controls_jobs() && identities.is_empty() {
                let outer = self.descriptors.set(0, input.take());
                let flow = self.execute(stage).await;
                self.descriptors.set(0, outer);
                own_status = Some(flow.map(|()| self.status)?);
                break;
            }
            let is_simple = matches!(stage.kind, Kind::Simple { .. });
            if is_simple {
                self.announce(stage).await?;
            }
            let mut child = self.fork_beside();
            child.has_company = true;
            if let Some(identity) = identities.get(index) {
                child.identity = identity.clone();
            } else if self.controls_jobs() {
                child.identity.group.set(*leader.get_or_insert(child.identity.id));
            }
            if is_simple {
                (child.subshells, child.is_stage) = (child.subshells - 1, true);
            } else {
                (child.loops, child.jobs) = (0, Rc::default());
            }
            if input.is_some() {
                child.descriptors.set(0, input.take());
            }
            if !is_last {
                let (reading, writing) = Stream::pipe();
                child.descriptors.set(1, Some(writing));
                input = Some(reading);
            }
            let identity = child.identity.clone();
            let running = Box::pin(self.spawner.spawn(child.run_alone(stage.clone())));
            children.push(Awaited::new(running, identity, &self.identity, &self.spawner));
        }
        let mut statuses = Vec::new();
        for child in children {
            statuses.push(self.unless_killed(child).await?);
        }
        statuses.extend(own_status);
        self.status = statuses.iter().rev().copied().find(|status| *status != 0 || !self.has(PIPEFAIL)).unwrap_or(0);
        let ends_in_subshell = stages.last().is_some_and(|last| matches!(last.kind, Kind::Subshell(_)));
        if ends_in_subshell
            && statuses.last() != Some(&0)
            && self.traps.has(ERR)
            && self.testing == 0
            && !self.has(ERREXIT)
        {
            notice::bash_fault("an ERR trap after a pipeline that ends in a subshell");
        }
        self.pipe_status = statuses;
        Ok(())
    }

    fn begin_substitution(&mut self) {
        if !self.passes_test_on && !self.is_tested {
            self.testing = 0;
        }
        (self.is_tested, self.substitution) = (self.testing > 0, Some(self.identity.id));
    }

    /// `$(...)` or backquotes.
    pub async fn substitute(&mut self, part: &Part) -> Flow<Bytes> {
        self.let_others_ahead().await?;
        let body = match part {
            Part::Command(body) => Body::Command(body.clone()),
            Part::Backquoted(text) => {
                let mut parser = self.parser(text);
                let first = parser.next_line().ok().flatten();
                first
                    .filter(|_| parser.rest().is_empty() && parser.warnings.is_empty())
                    .map_or_else(|| Body::Lines(text.clone()), Body::Command)
            }
            _ => return Ok(Vec::new()),
        };
        let (status, mut output) = match body {
            Body::Command(body) if is_file_content(&body) => Box::pin(self.file_content(&body)).await?,
            body => self.output_of(body).await?,
        };
        if self.is_timed {
            self.refresh_clock().await;
        }
        (self.status, self.substituted) = (status, Some(status));
        if output.contains(&0) {
            self.warn("warning: command substitution: ignored null byte in input");
            output.retain(|byte| *byte != 0);
        }
        while output.pop_if(|last| *last == b'\n').is_some() {}
        Ok(output)
    }

    /// `$(<file)` starts no process, so what its word assigns lasts, and an error in that word is this shell's.
    async fn file_content(&mut self, body: &Node) -> Flow<(i32, Bytes)> {
        let (mut undo, passes_test_on) = (Vec::new(), self.passes_test_on);
        let opened = self.redirect(&body.redirects, &mut undo).await;
        let input = self.descriptors.get(0).cloned().unwrap_or_else(Stream::closed);
        self.restore_descriptors(undo);
        self.passes_test_on = passes_test_on;
        if let Err(Stop::Fail(status)) = opened {
            if self.has(ERREXIT) {
                notice::bash_fault("`set -e` where `$(<file)` fails");
            }
            return Ok((status, Vec::new()));
        }
        opened?;
        Ok((0, self.unless_killed(input.read_all()).await?.unwrap_or_default()))
    }

    async fn output_of(&mut self, body: Body) -> Flow<(i32, Bytes)> {
        let (reading, writing) = Stream::collector();
        let mut child = self.fork();
        child.begin_substitution();
        child.descriptors.set(1, Some(writing));
        child.options.set(ERREXIT, self.has(ERREXIT) && self.has(INHERIT_ERREXIT));
        let identity = child.identity.clone();
        let running = Box::pin(async move {
            let flow = match body {
                Body::Command(body) => child.run_substituted(&body).await,
                Body::Lines(text) => child.run_text(&text, child.line).await.map(drop),
            };
            child.finish(flow).await
        });
        let status = self.wait_for(running, identity.clone()).await?;
        // bash takes this for a Ctrl-C that was meant for it as well.
        if identity.killed_by.get() == Some(INTERRUPT) {
            self.identity.send(INTERRUPT);
        }
        Ok((status, self.unless_killed(reading.read_all()).await?.unwrap_or_default()))
    }

    async fn run_substituted(&mut self, body: &Node) -> Flow {
        self.indirections += 1;
        self.open_construct(Construct::Text);
        self.last_command = last_command(body);
        match &body.kind {
            Kind::List(items) if items.is_empty() => self.status = 0,
            _ => self.execute(body).await?,
        }
        Ok(())
    }

    /// Opens the stream at the highest free descriptor, as bash does for those that it makes itself.
    pub(super) fn open_high(&mut self, stream: Stream) -> i32 {
        let mut numbers = (3..=HIGHEST_SUBSTITUTION).rev().chain(HIGHEST_SUBSTITUTION + 1..);
        let free = numbers.find(|number| self.descriptors.get(*number).is_none()).unwrap_or(HIGHEST_SUBSTITUTION);
        self.descriptors.set(free, Some(stream));
        free
    }

    /// Starts `<(...)` or `>(...)`, and gives the name of its pipe.
    pub fn substitute_process(&mut self, body: &Node, writes: bool) -> Bytes {
        let (reading, writing) = Stream::pipe();
        let (ours, theirs) = if writes { (writing, reading) } else { (reading, writing) };
        self.has_company = true;
        let mut child = self.fork_beside();
        child.begin_substitution();
        child.indirections += 1;
        child.subshells += u32::from(matches!(body.kind, Kind::Subshell(_)));
        child.descriptors.set(i32::from(!writes), Some(theirs));
        let identity = self.start(child, body, Some(ours.witness()));
        let number = self.open_high(ours);
        self.substitutions.push((number, writes.then(|| Rc::clone(&identity))));
        format!("/dev/fd/{number}").into_bytes()
    }

    /// Closes the process substitutions after the first `kept`.
    pub(super) async fn end_substitutions(&mut self, kept: usize) {
        let ended = self.substitutions.split_off(kept);
        ended.iter().for_each(|(number, _)| drop(self.descriptors.set(*number, None)));
        for _ in 0..GRACE {
            if ended.iter().flat_map(|(_, reader)| reader).any(|reader| reader.status.get().is_none()) {
                if clock::is_pausing() { clock::pause().await } else { executor::yield_now().await }
            }
        }
    }
}
