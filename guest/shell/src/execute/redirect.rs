//! Redirections.

use crate::expand::Tilde;
use crate::options::{ERREXIT, NOCLOBBER, POSIX, VARREDIR_CLOSE};
use crate::state::{Flow, Shell, Stop};
use crate::syntax::{Redirect, Subject, mentions_clock};
use crate::text::{Bytes, digits, number};
use crate::variables::{Variables, split_subscript};
use sys::stream::{Access, Stream};
use sys::vfs::{self, Errno, Handle, Kind};

/// What each changed descriptor was before.
pub type Undo = Vec<(i32, Option<Stream>)>;

/// What expanding a redirection can change.
pub struct Aside {
    variables: Variables,
    last_job: Option<u32>,
    substitutions: usize,
}

/// `{name}>file` takes a descriptor from here on.
const FIRST_NAMED: i32 = 10;

impl Shell {
    /// bash expands the redirections of a program or a subshell in the new process, so what they assign or start is its own.
    pub(super) fn set_aside(&self) -> Aside {
        Aside { variables: self.variables.clone(), last_job: self.last_job, substitutions: self.substitutions.len() }
    }

    pub(super) fn put_back(&mut self, aside: Option<Aside>) {
        let Some(Aside { variables, last_job, substitutions }) = aside else { return };
        (self.variables, self.last_job) = (variables, last_job);
        let started = self.jobs.iter().rev().take(self.substitutions.len().saturating_sub(substitutions));
        started.filter(|job| job.pipe.is_open()).for_each(|job| job.parent.set(0));
    }

    /// An error in such an expansion ends only that process, with this status.
    pub(super) fn status_after_redirect(&self, stop: Stop) -> i32 {
        let is_outermost = self.started_with == Some(b'c') && !self.is_subshell();
        if stop == Stop::Fatal && is_outermost && !self.has(ERREXIT) { 127 } else { 1 }
    }

    /// On a failure, `undo` holds what was done until then.
    pub(super) async fn redirect(&mut self, redirects: &[Redirect], undo: &mut Undo) -> Flow {
        self.passes_test_on = false;
        if redirects.iter().filter(|redirect| redirect.document.is_some()).count() > 16 {
            sys::notice::lenient("more than 16 here-documents at once");
        }
        for redirect in redirects {
            let Redirect { operator, target, document, .. } = redirect;
            if mentions_clock(&document.as_ref().and_then(|document| document.get()).unwrap_or(target).raw) {
                self.refresh_clock().await;
            }
            let text = if let Some(document) = document {
                self.expand_document(document.get().map_or(&[], |body| &body.parts)).await.map_err(|_| Stop::Fail(1))?
            } else if *operator == "<<<" {
                let mut text = self.expand_value(&target.parts, Tilde::InValue).await?;
                text.push(b'\n');
                text
            } else if self.has(POSIX) {
                self.expand_text(&target.parts, Tilde::AtStart).await?
            } else {
                let mut fields = Vec::new();
                self.expand_word(target, &mut fields).await?;
                let [field] = fields.try_into().map_err(|_| self.fail_on(&target.raw, "ambiguous redirect"))?;
                field
            };
            self.apply(redirect, text, undo)?;
        }
        Ok(())
    }

    pub fn restore_descriptors(&mut self, undo: Undo) {
        for (number, stream) in undo.into_iter().rev() {
            self.descriptors.set(number, stream);
        }
    }

    pub fn open(&self, name: &[u8], operator: &str) -> Result<Stream, Errno> {
        let path = self.path(name)?;
        let is_guarded = self.has(NOCLOBBER) && matches!(operator, ">" | "&>" | ">&");
        if is_guarded && self.stat(name).map_or_else(|| vfs::lstat(&path).is_ok(), |stat| stat.kind == Kind::File) {
            return Err(Errno::Exists);
        } else if let Some(stream) = self.descriptors.named(&path) {
            return stream?.reopened(match operator {
                "<" => Access::Read,
                "<>" => Access::Update,
                ">>" | "&>>" => Access::Append,
                _ => Access::Replace,
            });
        } else if operator == "<" {
            return Handle::to_read(&path).map(|handle| Stream::file(handle, true, false));
        }
        let handle = Handle::to_write(&path, 0o666 & !self.umask, operator.ends_with(">>"))?;
        if !operator.ends_with(">>") && operator != "<>" {
            handle.truncate();
        }
        Ok(Stream::file(handle, operator == "<>", true))
    }

    fn apply(&mut self, redirect: &Redirect, text: Bytes, undo: &mut Undo) -> Flow {
        let Redirect { subject, operator, .. } = redirect;
        let copies = operator.ends_with('&');
        let copied = text.strip_suffix(b"-").unwrap_or(&text);
        let source = number(copied).filter(|_| copies && copied.iter().all(u8::is_ascii_digit));
        let source = source.map(|number| i32::try_from(number).unwrap_or(-1));
        let moved = source.filter(|_| text.ends_with(b"-"));
        let is_shut = |number| self.coprocess.as_ref().is_some_and(|(.., ends)| ends.contains(&number));
        if source.is_some_and(is_shut) && self.is_subshell() && self.substitution.is_none() {
            sys::notice::lenient("a coprocess's descriptor in a subshell or a pipeline");
        }
        let mut takes_errors = operator.starts_with('&');
        let stream = match source {
            _ if operator.starts_with("<<") => Some(Stream::of_bytes(text)),
            _ if copies && text == b"-" => None,
            Some(source) => Some(
                self.descriptors.get(source).ok_or_else(|| self.fail_on(&redirect.target.raw, Errno::BadFile))?.clone(),
            ),
            None if copies && !(*operator == ">&" && matches!(subject, Subject::Usual | Subject::Number(1))) => {
                return Err(self.fail_on(&redirect.target.raw, "ambiguous redirect"));
            }
            None => {
                takes_errors |= copies;
                Some(self.open(&text, operator).map_err(|errno| match errno {
                    Errno::Exists => self.fail_on(&text, "cannot overwrite existing file"),
                    _ => self.fail_on(&text, errno),
                })?)
            }
        };
        let (number, lasts) = match subject {
            Subject::Usual => (i32::from(!operator.starts_with('<')), false),
            Subject::Number(number) => (*number, false),
            Subject::Variable(name) if stream.is_none() => (self.named_descriptor(name)?, false),
            Subject::Variable(name) => {
                let free =
                    (FIRST_NAMED..).find(|number| self.descriptors.get(*number).is_none()).unwrap_or(FIRST_NAMED);
                self.set_named(name, digits(free))?;
                (free, !self.has(VARREDIR_CLOSE))
            }
        };
        if takes_errors {
            undo.push((2, self.descriptors.set(2, stream.clone())));
        }
        let old = self.descriptors.set(number, stream);
        if !lasts {
            undo.push((number, old));
        }
        if let Some(moved) = moved.filter(|moved| *moved != number) {
            undo.push((moved, self.descriptors.set(moved, None)));
        }
        Ok(())
    }

    fn named_descriptor(&mut self, text: &[u8]) -> Flow<i32> {
        let (name, subscript) = split_subscript(text).ok_or_else(|| self.not_a_name(text))?;
        let target = self.resolve(name);
        let key = subscript.map(|subscript| self.raw_key(&target, subscript)).transpose()?;
        let found = self.item(&target, key.as_ref()).and_then(|value| number(&value)?.try_into().ok());
        found.ok_or_else(|| self.fail_on(text, "ambiguous redirect"))
    }
}
