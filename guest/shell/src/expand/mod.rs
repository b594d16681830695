//! Expansion. One routine fills a buffer from a word's parts in every context, and the context decides what is made of
//! it: fields, one text, a pattern or an expression.

mod braces;
mod buffer;
mod lists;
mod operators;
mod parameters;
mod paths;
mod prompt;
mod regex;

pub use buffer::Separators;

use crate::options::{ASSOC_EXPAND_ONCE, BRACEEXPAND, NOGLOB, POSIX};
use crate::quoting::push_guarded;
use crate::state::{Flow, Shell, Stop, abort};
use crate::syntax::{Element, Operator, Part, Word, is_name};
use crate::text::{Bytes, Text, digits, show};
use crate::variables::{ASSOCIATIVE, Item, Target, split_subscript};
use buffer::{Buffer, Mark, PATTERN_BYTES, Purpose};
use futures_util::future::LocalBoxFuture;
use sys::executor::Task;
use sys::{clock, notice};

/// What a second expansion of a subscript would act on.
const SUBSCRIPT_BYTES: &[u8] = b"\\$`'\"[]";

/// Where a `~` is expanded.
#[derive(Clone, Copy, PartialEq)]
pub enum Tilde {
    Never,
    AtStart,
    /// At the start, and after each colon.
    InValue,
    /// After the first `=`, and after each colon.
    AfterName,
}

#[derive(Clone, Copy)]
struct Context {
    /// How plain text counts here.
    text: Mark,
    tilde: Tilde,
}

const QUOTED: Context = Context { text: Mark::Quoted, tilde: Tilde::Never };

impl Context {
    fn is_quoted(self) -> bool {
        self.text == Mark::Quoted
    }

    /// How the result of an expansion counts.
    fn result(self) -> Mark {
        if self.is_quoted() { Mark::Quoted } else { Mark::Split }
    }
}

/// Whether brace expansion changes the word.
pub fn has_alternatives(word: &Word) -> bool {
    !braces::expand(&word.raw).is_ok_and(|texts| texts == std::slice::from_ref(&word.raw))
}

impl Shell {
    fn expand<'a>(&'a mut self, parts: &'a [Part], context: Context, out: &'a mut Buffer) -> LocalBoxFuture<'a, Flow> {
        Box::pin(async move {
            for (index, part) in parts.iter().enumerate() {
                match part {
                    Part::Text(text) if context.tilde != Tilde::Never && text.contains(&b'~') => {
                        self.push_with_tildes(text, context, index == 0, index + 1 == parts.len(), out);
                    }
                    Part::Text(text) => out.add(text, context.text),
                    Part::Quoted(text) => out.push(text, Mark::Quoted),
                    Part::Variable(name) => self.push_variable(name, context, out)?,
                    Part::Bad(message) => return Err(abort(self.fail(message))),
                    Part::Fault(place) => notice::bash_fault(place),
                    Part::Double(parts) => {
                        let (outer, before) = (std::mem::take(&mut out.has_vanished), out.len());
                        match &parts[..] {
                            [Part::Variable(name)] => self.push_variable(name, QUOTED, out)?,
                            _ => self.expand(parts, QUOTED, out).await?,
                        }
                        if out.purpose == Purpose::Pattern
                            && out.len() == before
                            && parts.iter().any(|part| self.is_changed_value(part))
                        {
                            notice::bash_fault("a pattern in which an operator gives an empty quotation");
                        }
                        if !out.has_vanished && out.purpose != Purpose::Document {
                            out.push(b"", Mark::Quoted);
                        }
                        out.has_vanished |= outer;
                    }
                    _ => {
                        self.nesting += 1;
                        let expanded = self.expand_nested(part, context, out).await;
                        self.nesting -= 1;
                        expanded.map_err(abort)?;
                    }
                }
            }
            Ok(())
        })
    }

    /// Whether it has an operator that makes a new value.
    fn is_changed_value(&self, part: &Part) -> bool {
        let Part::Parameter(parameter) = part else { return false };
        match parameter.operator {
            Operator::None | Operator::Default { .. } => false,
            Operator::Remove { .. }
                if is_name(&parameter.name) && parameter.subscript.is_none() && !parameter.indirect =>
            {
                self.text(&show(&parameter.name)).is_some_and(|text| !text.is_empty())
            }
            _ => true,
        }
    }

    async fn expand_nested(&mut self, part: &Part, context: Context, out: &mut Buffer) -> Flow {
        match part {
            Part::Parameter(parameter) => Box::pin(self.push_parameter(parameter, context, out)).await?,
            Part::Arithmetic(parts) => out.add(&digits(self.evaluate(parts).await?), context.result()),
            Part::Command(_) | Part::Backquoted(_) => {
                out.add(&Box::pin(self.substitute(part)).await?, context.result())
            }
            Part::Process { writes, body } => out.add(&self.substitute_process(body, *writes), Mark::Quoted),
            Part::Subscript(parts) => {
                // The evaluator expands a subscript, so what has been expanded here must not be expanded again.
                let mut text = b"[".to_vec();
                push_guarded(&mut text, &self.expand_text(parts, Tilde::Never).await?, SUBSCRIPT_BYTES);
                text.push(b']');
                out.add(&text, Mark::Quoted);
            }
            _ => {}
        }
        Ok(())
    }

    fn push_with_tildes(&self, text: &[u8], context: Context, is_first: bool, is_last: bool, out: &mut Buffer) {
        let follows_colons = context.tilde != Tilde::AtStart;
        let start = match context.tilde {
            Tilde::AfterName => memchr::memchr(b'=', text).map(|at| at + 1),
            _ => Some(0),
        };
        let mut done = 0;
        for at in memchr::memchr_iter(b'~', text) {
            let is_start = (is_first && start == Some(at)) || (follows_colons && text[..at].ends_with(b":"));
            let end = text[at..].iter().position(|byte| matches!(byte, b'/' | b':')).map(|length| at + length);
            if is_start
                && at >= done
                && let Some(end) = end.or(is_last.then_some(text.len()))
                && let Some(folder) = self.tilde(&text[at + 1..end])
            {
                out.add(&text[done..at], context.text);
                out.push(&folder, Mark::Quoted);
                done = end;
            }
        }
        out.add(&text[done..], context.text);
    }

    fn tilde(&self, name: &[u8]) -> Option<Bytes> {
        match name {
            b"" => Some(self.text("HOME").map_or(crate::HOME.into(), Text::unwrap_or_clone)),
            b"+" => self.text("PWD").map(Text::unwrap_or_clone),
            b"-" => self.text("OLDPWD").map(Text::unwrap_or_clone),
            b"sandbox" => Some(crate::HOME.into()),
            _ => Some(self.folder_stack().swap_remove(self.folder_index(name)?)),
        }
    }

    async fn buffer(&mut self, parts: &[Part], context: Context) -> Flow<Buffer> {
        let mut buffer = Buffer::default();
        self.expand(parts, context, &mut buffer).await.map(|()| buffer)
    }

    /// With no splitting and no file names.
    pub fn expand_text(&mut self, parts: &[Part], tilde: Tilde) -> impl Future<Output = Flow<Bytes>> {
        self.expand_for(Purpose::Other, parts, tilde)
    }

    /// The same, for an assignment or a here-string.
    pub fn expand_value(&mut self, parts: &[Part], tilde: Tilde) -> impl Future<Output = Flow<Bytes>> {
        self.expand_for(Purpose::Value, parts, tilde)
    }

    async fn expand_for(&mut self, purpose: Purpose, parts: &[Part], tilde: Tilde) -> Flow<Bytes> {
        if let [Part::Text(text)] = parts
            && !text.contains(&b'~')
        {
            return Ok(text.clone());
        }
        let mut buffer = Buffer::with_purpose(purpose);
        self.expand(parts, Context { text: Mark::Bare, tilde }, &mut buffer).await.map(|()| buffer.into_text())
    }

    /// Single quotes and backslashes quote only in a key. In an index they stay, and the evaluator refuses them.
    pub async fn expand_subscript(&mut self, target: &Target<'_>, word: &Word) -> Flow<Bytes> {
        if matches!(word.raw.first(), Some(b'\'' | b'\\')) && self.flags(target) & ASSOCIATIVE == 0 {
            return Ok(word.raw.clone());
        }
        self.expand_text(&word.parts, Tilde::Never).await
    }

    /// Whether the word is written as an item of an associative array.
    pub fn names_key(&self, word: &Word) -> bool {
        matches!(split_subscript(&word.raw), Some((name, Some(_))) if self.flags(&self.resolve(name)) & ASSOCIATIVE != 0)
    }

    /// Such a word for `unset`, which then finds the key as it is after this one expansion.
    pub async fn expand_item_name(&mut self, word: &Word) -> Flow<Bytes> {
        let (name, subscript) = split_subscript(&word.raw).unwrap_or_default();
        let parts =
            self.parser(subscript.unwrap_or_default()).whole_word().map_err(|error| self.fail(error.message))?;
        let (key, mut text) = (self.expand_text(&parts, Tilde::Never).await?, [name, b"["].concat());
        if key.iter().any(u8::is_ascii_whitespace) && !word.raw.iter().any(|byte| b"\"'\\".contains(byte)) {
            notice::lenient("a key with a space in it unless it is quoted");
        }
        push_guarded(&mut text, &key, if self.has(ASSOC_EXPAND_ONCE) { b"" } else { SUBSCRIPT_BYTES });
        text.push(b']');
        Ok(text)
    }

    /// As in double quotes.
    pub async fn expand_quoted(&mut self, parts: &[Part]) -> Flow<Bytes> {
        Ok(self.buffer(parts, QUOTED).await?.into_text())
    }

    pub async fn expand_pattern(&mut self, parts: &[Part]) -> Flow<Bytes> {
        Ok(self.buffer(parts, Context { text: Mark::Bare, tilde: Tilde::AtStart }).await?.escaped(PATTERN_BYTES))
    }

    pub async fn expand_case_subject(&mut self, parts: &[Part]) -> Flow<Bytes> {
        let buffer = self.buffer(parts, Context { text: Mark::Bare, tilde: Tilde::AtStart }).await?;
        if buffer.has_gap {
            notice::bash_fault("an empty item of a quoted list in the word of `case`");
        }
        Ok(buffer.into_text())
    }

    /// In a pattern of `case`, bash uses only the first item of a `"$@"`.
    pub async fn expand_case_pattern(&mut self, parts: &[Part]) -> Flow<Bytes> {
        let mut buffer = Buffer::with_purpose(Purpose::Pattern);
        self.expand(parts, Context { text: Mark::Bare, tilde: Tilde::AtStart }, &mut buffer).await?;
        buffer.keep_first_field();
        Ok(buffer.escaped(PATTERN_BYTES))
    }

    pub async fn expand_regex(&mut self, parts: &[Part]) -> Flow<Result<Bytes, &'static str>> {
        Ok(regex::of(&self.buffer(parts, Context { text: Mark::Bare, tilde: Tilde::AtStart }).await?))
    }

    pub async fn evaluate(&mut self, parts: &[Part]) -> Flow<i64> {
        if let [Part::Text(text)] = parts {
            return self.arithmetic(text);
        }
        let text = self.expand_quoted(parts).await?;
        self.arithmetic(&text)
    }

    /// For code that cannot wait: a subscript or a list that is found in a value, and a prompt.
    pub fn at_once<T>(&mut self, work: impl AsyncFnOnce(&mut Self) -> Flow<T>) -> Flow<T> {
        // With this count at zero, a simple substitution needs no task of its own. The other count guards the stack.
        let (nesting, depth) = (std::mem::take(&mut self.nesting), self.arithmetic_depth);
        self.arithmetic_depth += crate::arithmetic::MAX_DEPTH / 8;
        let done =
            (depth < crate::arithmetic::MAX_DEPTH).then(|| clock::held(|| Task::new(work(self)).settle())).flatten();
        (self.nesting, self.arithmetic_depth) = (nesting, depth);
        done.unwrap_or_else(|| {
            Err(abort(self.fail("a substitution inside a value cannot wait for a pipe or a tool, nor nest this deep")))
        })
    }

    /// Expands text that was not a word of the script.
    pub fn expand_now(&mut self, text: &[u8]) -> Flow<Bytes> {
        if !text.iter().any(|byte| b"\\$`'\"".contains(byte)) {
            return Ok(text.to_vec());
        }
        let Ok(parts) = self.parser(text).whole_word() else {
            notice::lenient("a key whose quotes do not balance, where it is expanded a second time");
            return Ok(text.to_vec());
        };
        self.at_once(async |shell| shell.expand_text(&parts, Tilde::Never).await)
    }

    pub fn separators(&self) -> Text {
        self.text("IFS").unwrap_or_else(|| Text::new(b" \t\n".to_vec()))
    }

    /// Every expansion, as for a command's arguments.
    pub async fn expand_word(&mut self, word: &Word, fields: &mut Vec<Bytes>) -> Flow {
        if let Some(text) = word.literal() {
            fields.push(text.to_vec());
            return Ok(());
        }
        let tilde = if word.is_assignment && !self.has(POSIX) { Tilde::AfterName } else { Tilde::AtStart };
        if word.has_braces && self.has(BRACEEXPAND) {
            return Box::pin(self.expand_braces(word, tilde, fields)).await;
        }
        self.expand_fields(&word.parts, tilde, fields).await
    }

    async fn expand_braces(&mut self, word: &Word, tilde: Tilde, fields: &mut Vec<Bytes>) -> Flow {
        let texts = braces::expand(&word.raw).map_err(|message| abort(self.fail(message)))?;
        if matches!(&texts[..], [only] if *only == word.raw) {
            return self.expand_fields(&word.parts, tilde, fields).await;
        }
        for text in texts {
            if text.iter().any(|byte| b"\\$`'\"~*?[(".contains(byte)) {
                let parts = self.parser(&text).whole_word().map_err(|error| abort(self.fail(error.message)))?;
                self.expand_fields(&parts, Tilde::AtStart, fields).await?;
            } else if !text.is_empty() {
                fields.push(text);
            }
        }
        Ok(())
    }

    async fn expand_fields(&mut self, parts: &[Part], tilde: Tilde, fields: &mut Vec<Bytes>) -> Flow {
        match parts {
            [Part::Quoted(text)] => fields.push(text.clone()),
            _ => {
                let mut buffer = Buffer::for_fields();
                self.expand(parts, Context { text: Mark::Bare, tilde }, &mut buffer).await?;
                return self.push_fields(buffer, fields);
            }
        }
        Ok(())
    }

    fn push_fields(&self, buffer: Buffer, fields: &mut Vec<Bytes>) -> Flow {
        let globs = !self.has(NOGLOB) && buffer.may_be_pattern();
        if !globs && buffer.is_whole() {
            fields.push(buffer.into_text());
            return Ok(());
        }
        let text = self.separators();
        for field in buffer.fields(&Separators { text: &text, by_bytes: text.is_ascii() || self.by_bytes() }, globs) {
            if globs { self.push_paths(field, fields)? } else { fields.push(field.text) }
        }
        Ok(())
    }

    /// The items of `name=(...)`. Those of an associative array are not split.
    pub async fn expand_list(&mut self, elements: &[Element], is_associative: bool) -> Flow<Vec<Item>> {
        let (mut items, mut fields) = (Vec::new(), Vec::new());
        let purpose = if is_associative { Purpose::Value } else { Purpose::Item };
        for Element { key, value } in elements {
            match key {
                Some((key, append)) => {
                    if value.has_braces && !is_associative && has_alternatives(value) {
                        notice::bash_fault("braces after `[index]=` in an array's list");
                    }
                    let key = Some(self.expand_text(&key.parts, Tilde::Never).await?);
                    items.push(Item {
                        key,
                        append: *append,
                        value: self.expand_for(purpose, &value.parts, Tilde::InValue).await?,
                    });
                }
                None if is_associative => fields.push(self.expand_value(&value.parts, Tilde::AtStart).await?),
                None => self.expand_word(value, &mut fields).await?,
            }
            items.extend(fields.drain(..).map(|value| Item { key: None, append: false, value }));
        }
        Ok(items)
    }

    pub fn unbound(&self, name: &[u8]) -> Stop {
        self.fail_on(name, "unbound variable");
        Stop::Fatal
    }
}
