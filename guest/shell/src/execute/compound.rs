//! Lists, loops, branches and the other compound commands.

use super::exits::Construct;
use super::traps::{DEBUG, ERR};
use crate::options::{ERREXIT, NOCASEMATCH};
use crate::state::{Flow, Shell, Stop};
use crate::syntax::{Arm, Command, Kind, Node, Word, is_name, print};
use crate::text::{Bytes, number};
use crate::variables::{REFERENCE, Target};
use futures_util::future::LocalBoxFuture;
use sys::clock::{self, Work};
use sys::common::glob::Glob;

/// A loop that never waits gives way after this many turns.
const TURNS: u32 = 1024;

/// For a command whose failure is only a status.
pub(super) fn status_of(outcome: Flow<i32>) -> Flow<i32> {
    if let Err(Stop::Fail(status)) = outcome { Ok(status) } else { outcome }
}

impl Shell {
    pub(super) async fn compound(&mut self, node: &Node) -> Flow {
        let (had_trap, substitutions) = (self.traps.has(ERR), self.substitutions.len());
        let is_subshell = matches!(node.kind, Kind::Subshell(_));
        let mut is_watched =
            is_subshell || matches!(node.kind, Kind::Pipeline(_) | Kind::Arithmetic(_) | Kind::Test(_));
        let is_unwatched = !matches!(node.kind, Kind::Time { .. }) && std::mem::take(&mut self.is_unwatched);
        let (mut undo, mut aside, mut flow) = (Vec::new(), None, Ok(()));
        self.is_single = false;
        self.nesting += 1;
        if !node.redirects.is_empty() {
            self.line = node.line;
            self.open_construct(Construct::Group);
            aside = is_subshell.then(|| self.set_aside());
            flow = Box::pin(self.redirect(&node.redirects, &mut undo)).await;
        }
        match flow {
            Ok(()) => flow = self.by_kind(node).await,
            Err(Stop::Fail(status)) => {
                if is_unwatched && (!is_subshell || self.timed.is_some()) {
                    sys::notice::bash_fault("`!` before a compound command whose redirection fails");
                }
                self.set_status(status);
                (flow, is_watched) = (Ok(()), true);
            }
            Err(stop @ (Stop::Abort | Stop::Unwind | Stop::Fatal)) if is_subshell => {
                self.set_status(self.status_after_redirect(stop));
                flow = Ok(());
            }
            Err(_) => {}
        }
        self.nesting -= 1;
        self.put_back(aside);
        if is_subshell {
            // They were never this shell's, so its `EXIT` trap must not find them.
            self.restore_descriptors(std::mem::take(&mut undo));
        }
        flow = self.check_doom().and(flow);
        if self.is_leaving(&flow) {
            flow = Box::pin(self.leaving(flow)).await;
        }
        if !node.redirects.is_empty() {
            self.restore_descriptors(undo);
            self.close_construct();
        }
        if self.substitutions.len() > substitutions {
            self.end_substitutions(substitutions).await;
        }
        if is_watched && !is_unwatched && flow.is_ok() { self.conclude(had_trap, false).await } else { flow }
    }

    /// Each kind has a future of its own, so that a small command does not pay for the state of a large one.
    fn by_kind<'a>(&'a mut self, node: &'a Node) -> LocalBoxFuture<'a, Flow> {
        match &node.kind {
            Kind::Simple { .. } => self.execute(node),
            Kind::Group(body) => self.execute(body),
            Kind::List(items) => Box::pin(async move {
                for (item, in_background) in items {
                    if *in_background && matches!(item.kind, Kind::Simple { .. }) {
                        Box::pin(self.announce(item)).await?;
                    }
                    if *in_background { self.start_job(item) } else { self.execute(item).await? }
                }
                Ok(())
            }),
            Kind::AndOr(first, rest) => Box::pin(async move {
                self.succeeds(first).await?;
                for (index, (is_and, next)) in rest.iter().enumerate() {
                    match *is_and == (self.status == 0) {
                        true if index + 1 == rest.len() => self.execute(next).await?,
                        true => _ = self.succeeds(next).await?,
                        false => {}
                    }
                }
                Ok(())
            }),
            Kind::Not(body) => Box::pin(self.invert(body)),
            Kind::If { branches, otherwise } => Box::pin(async move {
                for (test, body) in branches {
                    if self.succeeds(test).await? {
                        return self.execute(body).await;
                    }
                }
                match otherwise {
                    Some(body) => self.execute(body).await?,
                    None => self.status = 0,
                }
                Ok(())
            }),
            Kind::Arithmetic(word) => Box::pin(async move {
                let status = status_of(self.arithmetic_command(node, word).await.map(|value| (value == 0).into()))?;
                self.set_status(status);
                Ok(())
            }),
            Kind::Test(condition) => Box::pin(async move {
                self.announce(node).await?;
                let status = status_of(self.condition(condition, false).await.map(|holds| (!holds).into()))?;
                self.set_status(status);
                Ok(())
            }),
            Kind::Case { subject, arms } => Box::pin(self.case(node, subject, arms)),
            Kind::While { .. } | Kind::For { .. } | Kind::Count { .. } => Box::pin(async move {
                self.loops += 1;
                let outer = self.descriptors.begin_loop();
                let outcome = self.repeat(node).await;
                self.descriptors.end_loop(outer);
                self.loops -= 1;
                self.status = status_of(outcome)?;
                Ok(())
            }),
            Kind::Pipeline(stages) => Box::pin(self.pipeline(stages)),
            Kind::Subshell(body) => Box::pin(self.subshell(node, body)),
            Kind::Time { portable, body } => Box::pin(self.time(*portable, body)),
            Kind::Coprocess { name, body } => Box::pin(async move { self.start_coprocess(name, body) }),
            Kind::Function(function) => Box::pin(async move {
                self.line = node.line;
                self.status = status_of(self.define(function).map(|()| 0))?;
                Ok(())
            }),
        }
    }

    async fn invert(&mut self, body: &Node) -> Flow {
        if let Kind::Not(inner) = &body.kind {
            return self.execute(inner).await;
        }
        self.is_unwatched = true;
        if self.has(ERREXIT) {
            self.succeeds(body).await?;
        } else {
            // Only the command's own status is spared. What fails inside it still counts, should it turn `set -e` on.
            self.execute(body).await?;
        }
        self.status = (self.status == 0).into();
        Ok(())
    }

    async fn arithmetic_command(&mut self, node: &Node, word: &Word) -> Flow<i64> {
        // To a `DEBUG` trap, each expression of a `for` is a command.
        let own = self.traps.has(DEBUG).then(|| Command::arithmetic(word, node));
        self.announce(own.as_ref().unwrap_or(node)).await?;
        let expanded;
        let text = if let Some(text) = word.plain() {
            text
        } else {
            expanded = self.expand_quoted(&word.parts).await?;
            &expanded
        };
        self.trace(|| [b"(( ", text, b" ))"].concat());
        self.builtin = "((";
        let value = self.arithmetic(text);
        self.builtin = "";
        value
    }

    /// Runs a loop's body or test. False if the loop is to end.
    async fn turn(&mut self, node: &Node, is_test: bool) -> Flow<bool> {
        self.turns = self.turns.wrapping_add(1);
        if self.turns.is_multiple_of(TURNS) {
            clock::note_work();
            Box::pin(self.unless_killed(clock::give_way(Work::Turns))).await?;
        }
        match if is_test { self.succeeds(node).await.map(drop) } else { self.execute(node).await } {
            Ok(()) | Err(Stop::Continue(1)) => Ok(true),
            Err(Stop::Break(1)) => Ok(false),
            Err(Stop::Break(count)) => Err(Stop::Break(count - 1)),
            Err(Stop::Continue(count)) => Err(Stop::Continue(count - 1)),
            Err(stop) => Err(stop),
        }
    }

    /// Gives the status of the last turn.
    async fn repeat(&mut self, node: &Node) -> Flow<i32> {
        let (mut status, mut goes_on) = (0, true);
        match &node.kind {
            Kind::While { until, test, body } => {
                while goes_on && self.turn(test, true).await? && (self.status == 0) != *until {
                    (goes_on, status) = (self.turn(body, false).await?, self.status);
                }
            }
            Kind::Count { start, test, step, body } => {
                self.arithmetic_command(node, start).await?;
                while self.arithmetic_command(node, test).await? != 0 || test.raw.is_empty() {
                    (goes_on, status) = (self.turn(body, false).await?, self.status);
                    if !goes_on {
                        break;
                    }
                    self.arithmetic_command(node, step).await?;
                }
            }
            Kind::For { select, name, words, body } => {
                self.line = node.line;
                if !is_name(name) {
                    return Err(self.not_a_name(name));
                }
                if node.reads_clock.get() {
                    self.refresh_clock().await;
                }
                self.passes_test_on = false;
                let mut values = Vec::new();
                for word in words {
                    self.expand_word(word, &mut values).await?;
                }
                let menu = if *select { std::mem::take(&mut values) } else { Vec::new() };
                let (mut values, mut shows_menu) = (values.into_iter(), true);
                while goes_on {
                    let chosen =
                        if menu.is_empty() { None } else { Some(Box::pin(self.choose(&menu, shows_menu)).await?) };
                    let Some(value) = chosen.or_else(|| values.next()) else { break };
                    self.announce(node).await?;
                    self.trace(|| print::head(node));
                    // A reference is pointed at each word in turn.
                    let is_reference = self.flags(&Target::new(name)) & REFERENCE != 0;
                    self.assign(
                        &if is_reference { Target::new(name) } else { self.resolve(name) },
                        None,
                        value,
                        false,
                    )?;
                    (goes_on, status) = (self.turn(body, false).await?, self.status);
                    shows_menu = *select && self.text("REPLY").is_none_or(|reply| reply.is_empty());
                }
            }
            _ => {}
        }
        Ok(status)
    }

    /// Asks for one of `select`'s words.
    async fn choose(&mut self, menu: &[Bytes], mut shows_menu: bool) -> Flow<Bytes> {
        loop {
            for (index, item) in menu.iter().enumerate().filter(|_| shows_menu) {
                let label = format!("{:width$}) ", index + 1, width = menu.len().ilog10() as usize + 1);
                self.write_error(&[label.as_bytes(), item, b"\n"].concat());
            }
            self.write_error(self.text("PS3").as_ref().map_or(b"#? ", |prompt| &prompt[..]));
            if self.read(&[]).await? != 0 {
                self.print(b"\n")?;
                return Err(Stop::Fail(1));
            }
            if let Some(reply) = self.text("REPLY").filter(|reply| !reply.is_empty()) {
                let index = number(&reply).and_then(|index| usize::try_from(index).ok()?.checked_sub(1));
                return Ok(index.and_then(|index| menu.get(index)).cloned().unwrap_or_default());
            }
            shows_menu = true;
        }
    }

    async fn case(&mut self, node: &Node, subject: &Word, arms: &[Arm]) -> Flow {
        self.announce(node).await?;
        self.trace(|| print::head(node).trim_ascii_end().to_vec());
        let text = self.expand_case_subject(subject).await?;
        let (mut status, mut falls_through) = (0, false);
        for arm in arms {
            let mut is_chosen = falls_through;
            for pattern in &arm.patterns {
                if !is_chosen {
                    let pattern = self.expand_case_pattern(pattern).await?;
                    is_chosen = Glob::new(&pattern, self.dialect(self.has(NOCASEMATCH))).matches(&text);
                }
            }
            if is_chosen {
                self.execute(&arm.body).await?;
                let is_empty = matches!(&arm.body.kind, Kind::List(items) if items.is_empty());
                (status, falls_through) = (if is_empty { 0 } else { self.status }, arm.ending == ";&");
                if arm.ending == ";;" {
                    break;
                }
            }
        }
        self.status = status;
        Ok(())
    }
}
