//! Simple commands: assignments, and calls of functions, builtins and programs.

use super::compound::status_of;
use super::exits::Construct;
use super::redirect::Undo;
use super::traps::{ERR, EXIT};
use crate::builtins::{self, Run};
use crate::expand::Tilde;
use crate::options::{self, KEYWORD, POSIX};
use crate::quoting;
use crate::state::{Flow, Shell, Stop, abort};
use crate::syntax::{Assignment, Kind, Node, Parser, Part, Word, name_length, print};
use crate::text::{Bytes, Text, is_one_of};
use crate::variables::{ARRAY, ASSOCIATIVE, EXPORTED, READONLY, Value};
use std::rc::Rc;

/// Whether the builtin's arguments are expanded as assignments.
fn is_declaration(name: &[u8]) -> bool {
    matches!(name, b"declare" | b"local" | b"export" | b"readonly" | b"typeset" | b"alias")
}

/// The arguments of `let` or `printf` that start with a variable to assign to.
fn assigned_by(fields: &[Bytes]) -> &[Bytes] {
    match fields {
        [name, expressions @ ..] if name == b"let" => expressions,
        [name, option, _, ..] if name == b"printf" && option == b"-v" => &fields[2..3],
        _ => &[],
    }
}

impl Shell {
    pub(super) async fn simple(&mut self, node: &Node, assignments: &[Assignment], words: &[Word]) -> Flow {
        let (is_single, had_trap) = (std::mem::take(&mut self.is_single), self.traps.has(ERR));
        let is_watched = !std::mem::take(&mut self.is_unwatched) && !is_single;
        // The parent has announced a job or a stage.
        if !self.announce_if(!is_single, node).await? {
            return Ok(());
        }
        let (level, substitutions, mut undo) = (self.variables.level(), self.substitutions.len(), Vec::new());
        self.substituted = None;
        if !node.redirects.is_empty() {
            self.open_construct(Construct::Call);
        }
        let mut outcome = self.run_simple(node, assignments, words, is_single, &mut undo).await;
        if self.is_leaving(&outcome) {
            outcome = Box::pin(self.leaving(outcome)).await;
        } else if is_single
            && matches!(outcome, Err(Stop::Abort | Stop::Unwind | Stop::Fatal))
            && self.traps.actions.contains_key(&EXIT)
            && self.current.as_ref().is_some_and(|current| Rc::ptr_eq(current, node))
        {
            sys::notice::bash_fault("an EXIT trap after an error in a job or a pipeline");
        }
        if self.variables.level() > level {
            self.variables.pop_scope();
        }
        // A builtin never waits while it writes, so its pipes are given time to drain here.
        let full = [1, 2].map(|number| self.descriptors.get(number).filter(|stream| stream.is_full()).cloned());
        if std::mem::take(&mut self.keeps_redirections) {
            undo.clear();
        }
        if !node.redirects.is_empty() {
            self.restore_descriptors(undo);
            self.close_construct();
        }
        for stream in full.iter().flatten() {
            if let Err(errno) = self.unless_killed(stream.write(b"")).await? {
                outcome = Err(self.failed_write(errno));
            }
        }
        if self.substitutions.len() > substitutions {
            self.end_substitutions(substitutions).await;
        }
        self.check_doom()?;
        self.set_status(status_of(outcome)?);
        if is_watched { self.conclude(had_trap, true).await } else { Ok(()) }
    }

    async fn run_simple(
        &mut self,
        node: &Node,
        assignments: &[Assignment],
        words: &[Word],
        is_single: bool,
        undo: &mut Undo,
    ) -> Flow<i32> {
        let mut fields = Vec::with_capacity(words.len());
        let mut lists = Vec::new();
        let declares = words.iter().any(|word| word.is_assignment) && is_declaration(&words[0].raw);
        if self.has(KEYWORD) && words.iter().any(|word| word.is_assignment) {
            return Box::pin(self.run_with_keywords(node, assignments, words, undo)).await;
        }
        for word in words {
            match &word.list {
                Some(_) => Box::pin(self.expand_list_argument(word, declares, &mut fields, &mut lists)).await?,
                None if declares && word.is_assignment && !word.has_braces => {
                    fields.push(self.expand_value(&word.parts, Tilde::AfterName).await?);
                }
                None if declares && word.is_assignment => {
                    Box::pin(self.expand_declared_braces(word, &mut fields)).await?
                }
                None if matches!(&words[0].raw[..], b"unset") && self.names_key(word) => {
                    fields.push(Box::pin(self.expand_item_name(word)).await?);
                }
                None => self.expand_word(word, &mut fields).await?,
            }
        }
        if fields.is_empty() {
            for assignment in assignments {
                self.assignment(assignment).await.map_err(abort)?;
            }
            if !node.redirects.is_empty() {
                Box::pin(self.redirect(&node.redirects, undo)).await?;
            }
            self.last_word.clear();
            return Ok(self.substituted.unwrap_or(0));
        }
        let bindings = if assignments.is_empty() { Vec::new() } else { Box::pin(self.bindings(assignments)).await? };
        if std::mem::take(&mut self.is_stage) {
            self.subshells += 1;
            // Of all stages, only `jobs` itself knows its parent's.
            if fields.iter().find(|field| *field != b"command").is_none_or(|name| name != b"jobs") {
                self.jobs = Rc::default();
            }
        }
        self.trace(|| fields.iter().map(|field| quoting::traced(field)).collect::<Vec<_>>().join(&b' '));
        // `(set -o posix; set)` is the usual way to list variables, and needs no more than is built.
        if self.has(POSIX) && fields[0] != b"set" {
            options::warn_of_partial("posix");
        }
        let is_special = self.has(POSIX) && builtins::is_special(&fields[0]);
        if !node.redirects.is_empty() {
            let is_program = self.is_program(&fields[0]);
            let aside = is_program.then(|| self.set_aside());
            let flow = Box::pin(self.redirect(&node.redirects, undo)).await;
            self.put_back(aside);
            match flow {
                Err(Stop::Fail(status)) if is_special => return Err(Stop::Exit(status)),
                Err(stop @ (Stop::Abort | Stop::Unwind | Stop::Fatal)) if is_program => {
                    return Ok(self.status_after_redirect(stop));
                }
                flow => flow?,
            }
        }
        self.check_doom()?;
        let level = self.variables.level();
        if !bindings.is_empty() {
            self.variables.push_assignments(self.functions.contains_key(&fields[0]));
            for (name, value) in bindings {
                if assigned_by(&fields).iter().any(|field| field[..name_length(field)] == name) {
                    sys::notice::bash_fault("a builtin that assigns to a variable which is set only for it");
                }
                self.bind(&name, value);
                if is_special {
                    self.variables.keep(&name);
                }
            }
        }
        self.lists = lists;
        let outcome = match self.functions.get(&fields[0]).filter(|_| !is_special).cloned() {
            Some(defined) => self.call(defined, &fields[1..]).await,
            None => {
                let replaces = is_single || (self.ends_with(node) && !self.traps.has_actions());
                self.run_command(&fields, replaces).await
            }
        };
        if outcome.is_err()
            && fields.iter().find(|field| *field != b"command").is_some_and(|name| self.is_program(name))
        {
            // A signal has ended this shell, whose `EXIT` trap must not find what was the program's own.
            self.restore_descriptors(std::mem::take(undo));
            if self.variables.level() > level {
                self.variables.pop_scope();
            }
        }
        let is_source = matches!(&fields[0][..], b"." | b"source");
        self.last_word = fields.pop().unwrap_or_default();
        if declares && words.last().is_some_and(|word| word.list.is_some()) {
            self.last_word.truncate(name_length(&self.last_word));
        }
        match outcome {
            Err(Stop::Fail(status)) if is_special && (is_source || (status == 2 && self.testing == 0)) => {
                Err(Stop::Exit(status))
            }
            outcome => outcome,
        }
    }

    fn is_program(&self, name: &[u8]) -> bool {
        builtins::find(name).is_none() && !self.functions.contains_key(name)
    }

    /// With `set -k`, an assignment counts wherever it stands, so the command is read again with those in front.
    async fn run_with_keywords(
        &mut self,
        node: &Node,
        assignments: &[Assignment],
        words: &[Word],
        undo: &mut Undo,
    ) -> Flow<i32> {
        let raw = |wanted| words.iter().filter(move |word| word.is_assignment == wanted).map(|word| word.raw.clone());
        let text = assignments.iter().map(print::assignment).chain(raw(true)).chain(raw(false)).collect::<Vec<_>>();
        let reordered = Parser::new(text.join(&b' '), self.line).next_line().ok().flatten();
        match reordered.as_ref().map(|command| &command.kind) {
            Some(Kind::Simple { assignments, words }) if !words.iter().any(|word| word.is_assignment) => {
                self.run_simple(node, assignments, words, false, undo).await
            }
            _ => Err(self.misuse("with `set -k`, this command's assignments cannot be read")),
        }
    }

    /// A builtin or a program, but not a function.
    pub async fn run_command(&mut self, fields: &[Bytes], replaces: bool) -> Flow<i32> {
        let Some((name, run)) = builtins::find(&fields[0]) else {
            return Box::pin(self.run_program(fields, None, replaces)).await;
        };
        self.run_builtin(name, run, &fields[1..]).await
    }

    pub async fn run_builtin(&mut self, name: &'static str, run: Run, arguments: &[Bytes]) -> Flow<i32> {
        if name == "printf" && builtins::prints_time(arguments) {
            self.refresh_clock().await;
        } else if name == "kill" && arguments.first().is_some_and(|signal| signal != b"-0") {
            Box::pin(self.unless_killed(sys::clock::catch_up())).await?;
        }
        let is_spared = u32::from(self.testing > 0 && matches!(name, "eval" | "source" | "."));
        (self.builtin, self.spared) = (name, self.spared + is_spared);
        let outcome = match run {
            Run::Now(run) => run(self, arguments),
            Run::Waiting(run) => run(self, arguments).await,
        };
        (self.builtin, self.spared) = ("", self.spared - is_spared);
        outcome
    }

    /// For where a `(...)` makes no array.
    fn list_as_text(&self, word: &Word) -> Flow<Vec<Part>> {
        self.parser(&word.raw).whole_word().map_err(|error| abort(self.fail(error.message)))
    }

    /// `name=(...)` as an argument. A declaration gets its items beside its text, and `eval` only the text.
    async fn expand_list_argument(
        &mut self,
        word: &Word,
        declares: bool,
        fields: &mut Vec<Bytes>,
        lists: &mut Vec<(Bytes, Vec<crate::variables::Item>)>,
    ) -> Flow {
        if !declares {
            let parts = self.list_as_text(word)?;
            return self.expand_word(&Word { parts, ..Word::default() }, fields).await;
        }
        let has_option = |letter| fields.iter().any(|field| field.starts_with(b"-") && field.contains(&letter));
        let target = self.resolve(&word.raw[..name_length(&word.raw)]);
        let is_local =
            self.variables.function_level() > 0 && !has_option(b'g') && !is_one_of(&fields[0], "export readonly");
        let existing =
            self.variable(&target).filter(|found| !is_local || found.level == self.variables.function_level());
        let is_associative = has_option(b'A') || existing.is_some_and(|variable| variable.is(ASSOCIATIVE));
        lists.push((
            word.raw.clone(),
            self.expand_list(word.list.as_deref().unwrap_or_default(), is_associative).await?,
        ));
        fields.push(word.raw.clone());
        Ok(())
    }

    /// Words that braces have made are ordinary ones, even in a declaration.
    async fn expand_declared_braces(&mut self, word: &Word, fields: &mut Vec<Bytes>) -> Flow {
        if crate::expand::has_alternatives(word) {
            return self.expand_word(word, fields).await;
        }
        fields.push(self.expand_value(&word.parts, Tilde::AfterName).await?);
        Ok(())
    }

    async fn assignment(&mut self, assignment: &Assignment) -> Flow {
        let Assignment { name, subscript, append, value } = assignment;
        if let Some(elements) = &value.list {
            self.trace(|| print::assignment(assignment));
            let mut target = self.resolve(name);
            target.subscript = subscript.as_ref().map(|word| word.raw.clone()).or(target.subscript);
            let is_associative = self.flags(&target) & ASSOCIATIVE != 0;
            // What is added to an associative array is there for the next item's expansion to find.
            let is_stepwise = is_associative
                && *append
                && elements.first().is_some_and(|first| first.key.is_some())
                && elements.iter().all(|each| each.key.is_some());
            let (first, rest) = elements.split_at(if is_stepwise { 1 } else { elements.len() });
            for elements in std::iter::once(first).chain(rest.chunks(1)) {
                let items = Box::pin(self.expand_list(elements, is_associative)).await?;
                self.assign_list(&target, items, *append)?;
            }
            return Ok(());
        }
        let (text, target) = (self.expand_value(&value.parts, Tilde::InValue).await?, self.resolve(name));
        self.trace_assignment(assignment, &text);
        let key = match subscript {
            Some(word) if word.raw.is_empty() => {
                return Err(self.fail_on(&[name, &b"[]"[..]].concat(), "bad array subscript"));
            }
            Some(word) => {
                let subscript = self.expand_subscript(&target, word).await?;
                Some(self.key(&target, &subscript)?)
            }
            None => None,
        };
        self.assign(&target, key, text, *append)
    }

    fn trace_assignment(&mut self, assignment: &Assignment, value: &[u8]) {
        self.trace(|| {
            let mut line = print::assignment(assignment);
            line.truncate(line.len() - assignment.value.raw.len());
            line.extend(if value.is_empty() { Vec::new() } else { quoting::traced(value) });
            line
        });
    }

    fn bind(&mut self, name: &[u8], value: Text) {
        self.note_override(name);
        if name == b"PATH" {
            self.hashed = Rc::default();
        } else if name == b"OPTIND" {
            self.option_offset = 0;
        }
        let variable = self.variables.own(name, self.variables.level());
        (variable.value, variable.flags) = (Value::Text(value), EXPORTED);
    }

    /// The values of the assignments before a command. Each sees those before it, and redirections see none.
    async fn bindings(&mut self, assignments: &[Assignment]) -> Flow<Vec<(Bytes, Text)>> {
        let mut bindings = Vec::new();
        self.variables.push_assignments(false);
        for assignment in assignments {
            let Assignment { name, subscript, append, value } = assignment;
            let spelled = value.list.is_some().then(|| self.list_as_text(value)).transpose()?;
            let mut text = self.expand_value(spelled.as_ref().unwrap_or(&value.parts), Tilde::InValue).await?;
            self.trace_assignment(assignment, &text);
            let target = self.resolve(name);
            if subscript.is_some() {
                self.not_a_name(print::assignment(assignment).split(|byte| *byte == b'=').next().unwrap_or(name));
            } else if self.flags(&target) & READONLY != 0 {
                self.grave(self.fail_on(name, "readonly variable"));
            } else {
                if (*append && self.flags(&target) & ARRAY != 0) || *target.name != **name {
                    sys::notice::bash_fault(
                        "an assignment before a command that adds to an array, or goes through a reference",
                    );
                }
                if *append {
                    text = self.converted(self.flags(&target), self.item(&target, None), text)?;
                }
                let text = Text::new(text);
                self.bind(&target.name, text.clone());
                bindings.push((target.name.into_owned(), text));
            }
        }
        self.variables.pop_scope();
        Ok(bindings)
    }
}
