//! Subscripts, and the arithmetic expressions and operands of `[[` that can hold them.
//!
//! The evaluator expands a subscript itself. So where the text around one is expanded first, the subscript is a part of
//! its own, whose result is guarded against that second expansion.

use super::parameters::fault_in_number;
use super::parser::{Parsed, Parser};
use super::words::{End, Mode, balanced, escaped_until, subscript_end};
use super::{Part, Word};
use crate::quoting::{Escapes, single, unescape};
use crate::text::Bytes;

fn past_breaks(mut text: &[u8]) -> &[u8] {
    while let Some(rest) = text.strip_prefix(b"\\\n") {
        text = rest;
    }
    text
}

/// Whether that byte plainly comes before the subscript's end. If only parsing could tell, the subscript is guarded.
fn is_cut_by(closer: u8, mut text: &[u8]) -> bool {
    loop {
        text = match text {
            [] | [b']' | b'`' | b'\'', ..] | [b'$', b'(' | b'{', ..] => return false,
            [byte, ..] if *byte == closer => return true,
            [b'"', ..] => return false,
            [b'\\', _, rest @ ..] | [_, rest @ ..] => rest,
        };
    }
}

impl Parser {
    /// Reads `[...]`.
    pub(super) fn subscript(&mut self) -> Parsed<Word> {
        self.subscript_within(self.is_document)
    }

    fn subscript_within(&mut self, is_quoted: bool) -> Parsed<Word> {
        self.at += 1;
        let is_value = self.is_value || is_quoted;
        let outer = std::mem::replace(&mut self.is_value, is_value);
        let word = self.word_here(End::Byte(b']'));
        self.is_value = outer;
        let mut word = word?;
        word.parts.extend(fault_in_number(&word.raw).map(Part::Fault));
        self.at += 1;
        Ok(word)
    }

    /// Reads a subscript that is to be guarded, if a whole one starts here, in parts that last until `end`.
    pub(super) fn guarded_subscript(&mut self, end: End) -> Parsed<Option<Part>> {
        let in_quotes = end == End::Byte(b'"');
        let is_cut = match end {
            End::Operand(_) => is_cut_by(b'}', self.rest()),
            _ => in_quotes && is_cut_by(b'"', self.rest()),
        };
        if is_cut || subscript_end(self.rest()).is_none() {
            return Ok(None);
        }
        let mut parts = self.nested(|parser| parser.subscript_within(in_quotes))?.parts;
        // In `"m[\"$key\"]"`, these quotes are the subscript's own.
        parts.retain(|part| !in_quotes || !matches!(part, Part::Quoted(text) if text == b"\""));
        Ok(Some(Part::Subscript(parts)))
    }

    /// The whole text as an operand of `[[` that is a name or an expression.
    pub fn whole_operand(&mut self) -> Parsed<Vec<Part>> {
        self.parts(Mode::Operand, End::Text)
    }

    /// The whole text as an expression. An index is read in this way too.
    pub fn whole_expression(&mut self) -> Vec<Part> {
        self.expression(End::Text).unwrap_or_else(|error| vec![Part::Bad(error.message)])
    }

    pub(super) fn expression(&mut self, end: End) -> Parsed<Vec<Part>> {
        let start = self.at;
        let parts = self.parts(Mode::Arithmetic, end)?;
        Ok(self.without_quotes(&self.text[start..self.at]).map_or(parts, |text| vec![Part::Text(text)]))
    }

    /// An expression with nothing to expand only loses its double quotes, and no subscript in it is guarded.
    fn without_quotes(&self, mut rest: &[u8]) -> Option<Bytes> {
        let mut text = Vec::new();
        loop {
            let length = match rest {
                [] => return Some(text),
                [b'$', b'\'', quoted @ ..] if !self.is_in_value() => {
                    let length = escaped_until(quoted, b'\'')?;
                    text.extend(single(&unescape(&quoted[..length], Escapes::Quotation, self.by_bytes).0));
                    length + 3
                }
                [b'$' | b'`' | b'~', ..] => return None,
                [b'"', ..] => 1,
                [b'\\', b'\n', ..] => 2,
                [b'\\', byte @ (b'\\' | b'"'), ..] => {
                    text.push(*byte);
                    2
                }
                [byte, ..] => {
                    text.push(*byte);
                    1
                }
            };
            rest = &rest[length..];
        }
    }

    /// Reads `((...))`, if that stands here. `((a); b)` is two subshells.
    pub(super) fn arithmetic_text(&mut self) -> Option<Bytes> {
        let is_word = self.text[..self.at].ends_with(b"$");
        let inner = past_breaks(self.rest().strip_prefix(b"(")?);
        let length = balanced(inner, b'(', b')')?;
        let after = if is_word { past_breaks(&inner[length..]) } else { &inner[length..] };
        let (text, after) = (inner[1..length - 1].to_vec(), after.strip_prefix(b")")?);
        self.at = self.text.len() - after.len();
        Some(text)
    }

    pub(super) fn arithmetic(&mut self, raw: Bytes) -> Word {
        Word { parts: self.arithmetic_parts(raw.clone(), false), raw, ..Word::default() }
    }

    pub(super) fn arithmetic_parts(&mut self, raw: Bytes, is_quoted: bool) -> Vec<Part> {
        let mut inner = self.inner(raw);
        (inner.is_quoted, inner.is_value) = (is_quoted, self.is_in_value() || self.is_in_document());
        inner.whole_expression()
    }
}
