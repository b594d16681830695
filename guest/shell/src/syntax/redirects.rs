//! The grammar of redirections.

use super::parser::{Parsed, Parser, Pending};
use super::words::{is_name, name_length, subscript_end};
use super::{Redirect, Subject, Word};
use crate::text::Bytes;
use std::rc::Rc;

impl Parser {
    pub(super) fn redirect(&mut self) -> Parsed<Option<Redirect>> {
        self.skip_blanks();
        let (start, token) = (self.at, self.token());
        let subject = match token {
            [] => Some(Subject::Usual),
            [b'{', name @ .., b'}'] => {
                let subscript = &name[name_length(name)..];
                let is_variable = is_name(name) || subscript_end(subscript) == Some(subscript.len());
                is_variable.then(|| Subject::Variable(name.to_vec()))
            }
            _ if !token.iter().all(u8::is_ascii_digit) || self.ends_alias(start + token.len()) => None,
            _ => str::from_utf8(token).ok().and_then(|digits| digits.parse().ok()).map(Subject::Number),
        };
        let is_bare = token.is_empty();
        self.at += token.len();
        if subject.is_some() && self.operator().is_some() {
            self.skip_blanks();
        }
        let operator = self.operator().filter(|o| o.starts_with(['<', '>']) || (is_bare && o.starts_with("&>")));
        let Some((subject, operator)) = subject.zip(operator) else {
            self.at = start;
            return Ok(None);
        };
        self.at += operator.len();
        self.skip_blanks();
        let target = if operator.ends_with('&') && self.eat("-") { Word::of("-") } else { self.required_word()? };
        let document = matches!(operator, "<<" | "<<-").then(|| {
            let (delimiter, is_quoted) = unquoted(&target.raw);
            let body = Rc::default();
            self.documents.push(Pending {
                delimiter,
                is_quoted,
                strips_tabs: operator == "<<-",
                body: Rc::clone(&body),
            });
            body
        });
        Ok(Some(Redirect { subject, operator, target, document }))
    }
}

/// A here-document's delimiter, and whether any of it was quoted.
pub(super) fn unquoted(raw: &[u8]) -> (Bytes, bool) {
    let (mut text, mut is_quoted, mut quote, mut bytes) = (Vec::new(), false, None, raw.iter().copied().peekable());
    while let Some(byte) = bytes.next() {
        match (byte, quote, bytes.peek()) {
            (b'\\', None | Some(b'"'), Some(b'\n')) => drop(bytes.next()),
            (b'\\', None, _) | (b'\\', Some(b'"'), Some(b'"' | b'\\' | b'$' | b'`')) => {
                is_quoted = true;
                text.extend(bytes.next());
            }
            (b'$', None, Some(b'\'' | b'"')) => {}
            (b'\'' | b'"', None, _) => (quote, is_quoted) = (Some(byte), true),
            _ if quote == Some(byte) => quote = None,
            _ => text.push(byte),
        }
    }
    (text, is_quoted)
}
