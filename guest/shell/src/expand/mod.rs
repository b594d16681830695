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
mod subscripts;

pub use buffer::Separators;

use crate::options::{BRACEEXPAND, NOCASEMATCH, NOGLOB, POSIX};
use crate::state::{Flow, Shell, Stop, abort};
use crate::syntax::{Element, Part, Word};
use crate::text::{Bytes, Text, digits};
use crate::variables::Item;
use buffer::{Buffer, Mark, PATTERN_BYTES, Purpose};
use futures_util::future::LocalBoxFuture;
use sys::executor::Task;
use sys::{clock, notice};

const EMPTY_QUOTATION: &str = "a pattern in which an operator gives an empty quotation";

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
const BARE: Context = Context { text: Mark::Bare, tilde: Tilde::AtStart };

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
                        let (outer, before, changes) = (std::mem::take(&mut out.has_vanished), out.len(), out.changes);
                        match &parts[..] {
                            [Part::Variable(name)] => self.push_variable(name, QUOTED, out)?,
                            _ => self.expand(parts, QUOTED, out).await?,
                        }
                        if out.purpose == Purpose::Pattern && out.len() == before && out.changes > changes {
                            notice::bash_fault(EMPTY_QUOTATION);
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

    async fn expand_nested(&mut self, part: &Part, context: Context, out: &mut Buffer) -> Flow {
        match part {
            Part::Parameter(parameter) => Box::pin(self.push_parameter(parameter, context, out)).await?,
            Part::Arithmetic(parts) => out.add(&digits(self.evaluate(parts).await?), context.result()),
            Part::Command(_) | Part::Backquoted(_) => {
                out.add(&Box::pin(self.substitute(part)).await?, context.result())
            }
            Part::Process { writes, body } => out.add(&self.substitute_process(body, *writes), Mark::Quoted),
            Part::Subscript(parts) => out.add(&self.guard_subscript(parts).await?, Mark::Quoted),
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

    /// As in double quotes.
    pub async fn expand_quoted(&mut self, parts: &[Part]) -> Flow<Bytes> {
        Ok(self.buffer(parts, QUOTED).await?.into_text())
    }

    /// A word that looks like an assignment has a `~` expanded where one has.
    pub fn tilde_of(&self, word: &Word) -> Tilde {
        if word.is_assignment && !self.has(POSIX) { Tilde::AfterName } else { Tilde::AtStart }
    }

    fn context_of(&self, word: &Word) -> Context {
        Context { tilde: self.tilde_of(word), ..BARE }
    }

    pub async fn expand_pattern(&mut self, word: &Word) -> Flow<Bytes> {
        Ok(self.buffer(&word.parts, self.context_of(word)).await?.escaped(PATTERN_BYTES))
    }

    pub async fn expand_case_subject(&mut self, word: &Word) -> Flow<Bytes> {
        let buffer = self.buffer(&word.parts, self.context_of(word)).await?;
        if buffer.has_gap {
            notice::bash_fault("an empty item of a quoted list in the word of `case`");
        }
        Ok(buffer.into_text())
    }

    /// In a pattern of `case`, bash uses only the first item of a `"$@"`.
    pub async fn expand_case_pattern(&mut self, word: &Word) -> Flow<Bytes> {
        let mut buffer = Buffer::with_purpose(Purpose::Pattern);
        self.expand(&word.parts, self.context_of(word), &mut buffer).await?;
        buffer.keep_first_field();
        Ok(buffer.escaped(PATTERN_BYTES))
    }

    pub async fn expand_regex(&mut self, word: &Word) -> Flow<Result<Bytes, &'static str>> {
        Ok(regex::of(&self.buffer(&word.parts, self.context_of(word)).await?, self.has(NOCASEMATCH)))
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

    pub fn separators(&self) -> Text {
        self.text("IFS").unwrap_or_else(|| Text::new(b" \t\n".to_vec()))
    }

    /// Every expansion, as for a command's arguments.
    pub async fn expand_word(&mut self, word: &Word, fields: &mut Vec<Bytes>) -> Flow {
        if let Some(text) = word.literal() {
            fields.push(text.to_vec());
            return Ok(());
        }
        let tilde = self.tilde_of(word);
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
                    let spelled = || Word { raw: [b"=", &value.raw[..]].concat(), ..Word::default() };
                    if value.has_braces && !is_associative && has_alternatives(&spelled()) {
                        notice::bash_fault("braces after `[index]=` in an array's list");
                    }
                    let key = Some(
                        self.expand_text(&key.parts, if is_associative { Tilde::AtStart } else { Tilde::Never })
                            .await?,
                    );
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
