//! Words: quotes, escapes and substitutions. One routine reads them in every context.

use super::parser::{Parsed, Parser, is_meta};
use super::{Node, Part, Word};
use crate::quoting::{Escapes, unescape};
use crate::text::Bytes;

/// Which quotes and escapes count.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Mode {
    Plain,
    Double,
    /// Double quotes inside `QuotedOperand`, where a backslash protects anything.
    Redoubled,
    Document,
    /// The word of `"${name:-word}"`.
    QuotedOperand,
    Arithmetic,
    /// As `Plain`, but with subscripts as in `Arithmetic`.
    Operand,
}

impl Mode {
    pub(super) fn is_plain(self) -> bool {
        matches!(self, Self::Plain | Self::Operand)
    }
}

/// What ends a run of parts. It is not consumed.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum End {
    Text,
    Word,
    /// As `Word`, with extended patterns whether or not `extglob` is set.
    Pattern,
    Regex,
    Byte(u8),
    /// This byte, or the `}` of the expansion.
    Operand(u8),
}

pub fn name_length(text: &[u8]) -> usize {
    if text.first().is_some_and(u8::is_ascii_digit) {
        return 0;
    }
    text.iter().take_while(|byte| byte.is_ascii_alphanumeric() || **byte == b'_').count()
}

pub fn is_name(text: &[u8]) -> bool {
    !text.is_empty() && name_length(text) == text.len()
}

/// The length of the bracketed text that `text` starts with. It passes over quotes, but parses nothing.
pub(super) fn balanced(text: &[u8], open: u8, close: u8) -> Option<usize> {
    text.first().filter(|first| **first == open)?;
    // What closes each construct that is open, innermost last.
    let (mut closers, mut at) = (vec![close], 1);
    while let Some(&closer) = closers.last() {
        match (*text.get(at)?, text.get(at + 1)) {
            (byte, _) if byte == closer => drop(closers.pop()),
            _ if closer == b'\'' => {}
            (b'\\', _) => at += 1,
            _ if closer == b'`' => {}
            (b'$', Some(next @ (b'(' | b'{'))) => {
                closers.push(if *next == b'(' { b')' } else { b'}' });
                at += 1;
            }
            (b'`', _) => closers.push(b'`'),
            _ if closer == b'"' => {}
            (b'$', Some(b'\'')) => at += 2 + escaped_until(&text[at + 2..], b'\'')?,
            (quote @ (b'\'' | b'"'), _) => closers.push(quote),
            (b'(', _) if closer == b')' => closers.push(b')'),
            (b'[', _) if closer == b']' => closers.push(b']'),
            _ => {}
        }
        at += 1;
    }
    Some(at)
}

#[inline]
pub fn subscript_end(text: &[u8]) -> Option<usize> {
    if text.first() == Some(&b'[') { balanced(text, b'[', b']') } else { None }
}

/// The position of the first `end` that no backslash protects.
pub(super) fn escaped_until(text: &[u8], end: u8) -> Option<usize> {
    let mut at = 0;
    while *text.get(at)? != end {
        at += if text[at] == b'\\' { 2 } else { 1 };
    }
    Some(at)
}

fn push_text(parts: &mut Vec<Part>, bytes: &[u8]) {
    match parts.last_mut() {
        Some(Part::Text(text)) => text.extend_from_slice(bytes),
        _ => parts.push(Part::Text(bytes.to_vec())),
    }
}

impl Parser {
    /// The whole text as one word, in which blanks and operators are ordinary.
    pub fn whole_word(&mut self) -> Parsed<Vec<Part>> {
        self.parts(Mode::Plain, End::Text)
    }

    /// Where the single quotation, escape or command substitution that starts at `at` ends. Only parsing tells, since a pattern of
    /// `case` closes a parenthesis that nothing has opened.
    pub fn protected_end(&mut self, at: usize) -> Option<usize> {
        self.at = at + 1;
        match self.text[at..] {
            [b'\\', _, ..] => self.at += 1,
            [quote @ (b'\'' | b'`'), ..] => self.at = at + balanced(&self.text[at..], quote, quote)?,
            [b'$', b'\'' | b'(', ..] => drop(self.dollar(Mode::Plain, false).ok()?),
            [b'<' | b'>', b'(', ..] => {
                self.at += 1;
                self.substitution(false).ok()?;
            }
            _ => return None,
        }
        Some(self.at)
    }

    /// The whole text, as in a here-document.
    pub fn whole_document(&mut self) -> Parsed<Vec<Part>> {
        self.parts(Mode::Document, End::Text)
    }

    pub(super) fn word(&mut self, end: End) -> Parsed<Option<Word>> {
        self.skip_blanks();
        Ok(Some(self.word_here(end)?).filter(|word| !word.raw.is_empty()))
    }

    pub(super) fn required_word(&mut self) -> Parsed<Word> {
        self.word(End::Word)?.ok_or_else(|| self.unexpected())
    }

    /// It may be empty.
    pub(super) fn word_here(&mut self, end: End) -> Parsed<Word> {
        let start = self.at;
        let parts = self.parts(Mode::Plain, end)?;
        let raw = self.text[start..self.at].to_vec();
        let has_braces = parts.iter().any(|part| matches!(part, Part::Text(text) if text.contains(&b'{')));
        let name = name_length(&raw);
        let after = &raw[name + subscript_end(&raw[name..]).unwrap_or(0)..];
        let is_assignment = name > 0 && (after.starts_with(b"=") || after.starts_with(b"+="));
        Ok(Word { parts, raw, has_braces, is_assignment, list: None })
    }

    pub(super) fn parts(&mut self, mode: Mode, end: End) -> Parsed<Vec<Part>> {
        // `open` counts what keeps the end from counting: brackets, parentheses, and the `?` of a conditional.
        let (mut parts, mut open, mut in_apostrophes) = (Vec::new(), 0u32, false);
        let is_word = matches!(end, End::Word | End::Pattern | End::Regex);
        let is_offset = end == End::Operand(b':');
        let guards = matches!(mode, Mode::Arithmetic | Mode::Operand);
        loop {
            let Some(byte) = self.peek() else {
                return match end {
                    End::Byte(closer) => Err(self.unclosed(closer)),
                    End::Operand(_) => Err(self.unclosed(b'}')),
                    _ if open > 0 => Err(self.unclosed(b')')),
                    _ => Ok(parts),
                };
            };
            let next = self.text.get(self.at + 1).copied();
            let opens_group = || {
                let follows_kind = |text: &Bytes| text.last().is_some_and(|last| b"?*+@!".contains(last));
                let has_kind = matches!(parts.last(), Some(Part::Text(text)) if follows_kind(text))
                    || matches!(parts.last(), Some(Part::Variable(name)) if follows_kind(name));
                open > 0 || end == End::Regex || (has_kind && (self.extglob || end == End::Pattern))
            };
            match byte {
                b'<' | b'>' if mode.is_plain() && next == Some(b'(') && end != End::Byte(b']') && open == 0 => {
                    self.at += 2;
                    parts.push(Part::Process { writes: byte == b'>', body: self.substitution(false)? });
                    continue;
                }
                b'(' if is_word && opens_group() => open += 1,
                b')' if is_word && open > 0 => open -= 1,
                b'|' if end == End::Regex => {}
                _ if is_word && open == 0 && is_meta(byte) => return Ok(parts),
                b'[' if end == End::Byte(b']') => open += 1,
                b']' if end == End::Byte(b']') && open > 0 => open -= 1,
                b'?' if is_offset => open += 1,
                b':' if is_offset && open > 0 => open -= 1,
                _ if end == End::Byte(byte) => return Ok(parts),
                _ if !in_apostrophes
                    && (end == End::Operand(byte) || (byte == b'}' && matches!(end, End::Operand(_)))) =>
                {
                    return Ok(parts);
                }
                b'\\' if in_apostrophes && next == Some(b'\'') => {}
                b'\\' => {
                    self.escape(mode, &mut parts);
                    continue;
                }
                b'\'' if mode.is_plain() => {
                    let length = memchr::memchr(b'\'', &self.rest()[1..]).ok_or_else(|| self.unclosed(b'\''))?;
                    parts.push(Part::Quoted(self.rest()[1..=length].to_vec()));
                    self.at += length + 2;
                    continue;
                }
                b'\'' if (mode == Mode::QuotedOperand || (guards && end == End::Operand(b'}'))) && !self.posix => {
                    in_apostrophes = !in_apostrophes
                }
                // A subscript in these quotes is one still, and so is expanded only once.
                b'"' if guards => {
                    self.at += 1;
                    parts.push(Part::Double(self.nested(|parser| parser.parts(Mode::Arithmetic, End::Byte(b'"')))?));
                    self.at += 1;
                    continue;
                }
                b'"' if mode != Mode::Document => {
                    self.at += 1;
                    if !in_apostrophes {
                        parts.push(self.double(if mode == Mode::QuotedOperand {
                            Mode::Redoubled
                        } else {
                            Mode::Double
                        })?);
                    }
                    continue;
                }
                b'`' => {
                    parts.push(self.backquoted(matches!(mode, Mode::Double | Mode::Redoubled))?);
                    continue;
                }
                b'$' => {
                    self.at += 1;
                    while self.eat("\\\n") {}
                    match self
                        .nested(|parser| parser.dollar(mode, in_apostrophes || (guards && end == End::Byte(b'"'))))?
                    {
                        Some(Part::Quoted(text)) if next == Some(b'\'') && self.splices => {
                            parts.extend(self.inner(text).parts(mode, End::Text)?);
                        }
                        Some(part) => parts.push(part),
                        None => push_text(&mut parts, b"$"),
                    }
                    continue;
                }
                b'[' if guards => {
                    if let Some(part) = self.guarded_subscript(end)? {
                        parts.push(part);
                        continue;
                    }
                }
                _ => {}
            }
            let ordinary = self.rest()[1..].iter().take_while(|byte| byte.is_ascii_alphanumeric()).count();
            push_text(&mut parts, &self.rest()[..=ordinary]);
            self.at += 1 + ordinary;
        }
    }

    pub(super) fn is_in_document(&self) -> bool {
        self.is_document && self.substitutions == 0
    }

    pub(super) fn is_in_value(&self) -> bool {
        self.is_value && self.substitutions == 0
    }

    fn escape(&mut self, mode: Mode, parts: &mut Vec<Part>) {
        self.at += 1;
        let Some(next) = self.peek() else { return parts.push(Part::Quoted(b"\\".to_vec())) };
        self.at += 1;
        let is_escape = match next {
            b'\n' => return,
            b'$' | b'`' | b'\\' => true,
            b'"' => mode != Mode::Document,
            b'}' if mode == Mode::QuotedOperand => true,
            _ => mode.is_plain() || mode == Mode::Redoubled,
        };
        if is_escape { parts.push(Part::Quoted(vec![next])) } else { push_text(parts, &[b'\\', next]) }
    }

    /// Reads what follows an opening `"`.
    fn double(&mut self, mode: Mode) -> Parsed<Part> {
        let parts = self.nested(|parser| parser.parts(mode, End::Byte(b'"')))?;
        self.at += 1;
        Ok(match &parts[..] {
            [Part::Text(text)] => Part::Quoted(text.clone()),
            _ => Part::Double(parts),
        })
    }

    fn backquoted(&mut self, in_double: bool) -> Parsed<Part> {
        let length = escaped_until(&self.rest()[1..], b'`').ok_or_else(|| self.unclosed(b'`'))?;
        let (mut script, mut rest) = (Vec::new(), &self.rest()[1..=length]);
        loop {
            rest = match rest {
                [b'\\', b'\n', rest @ ..] => rest,
                [b'\\', byte, rest @ ..] if b"$`\\".contains(byte) || (in_double && *byte == b'"') => {
                    script.push(*byte);
                    rest
                }
                [byte, rest @ ..] => {
                    script.push(*byte);
                    rest
                }
                [] => break,
            };
        }
        self.at += length + 2;
        Ok(Part::Backquoted(script))
    }

    /// Reads what follows a `$`. Nothing if that is an ordinary character here.
    fn dollar(&mut self, mode: Mode, in_quotes: bool) -> Parsed<Option<Part>> {
        let takes_quotes = match mode {
            _ if self.is_in_value() => false,
            Mode::Plain | Mode::Operand => true,
            Mode::Arithmetic => !in_quotes,
            Mode::QuotedOperand => !in_quotes && !self.is_in_document(),
            Mode::Double | Mode::Redoubled | Mode::Document => false,
        };
        let is_quoted = match mode {
            Mode::Double | Mode::Redoubled | Mode::QuotedOperand => !self.is_in_document(),
            Mode::Arithmetic => self.is_quoted,
            Mode::Plain | Mode::Operand | Mode::Document => false,
        };
        let (rest, name) = (self.rest(), name_length(self.rest()));
        Ok(Some(match self.peek() {
            Some(b'\'') if takes_quotes => {
                let length = escaped_until(&rest[1..], b'\'').ok_or_else(|| self.unclosed(b'\''))?;
                let mut text = unescape(&self.rest()[1..=length], Escapes::Quotation, self.by_bytes).0;
                text.truncate(memchr::memchr(0, &text).unwrap_or(text.len()));
                self.at += length + 2;
                Part::Quoted(text)
            }
            Some(b'"') if takes_quotes => {
                self.at += 1;
                self.double(Mode::Double)?
            }
            Some(b'(') => match self.arithmetic_text() {
                Some(text) => Part::Arithmetic(self.arithmetic_parts(text, is_quoted)),
                None => {
                    self.at += 1;
                    Part::Command(self.substitution(is_quoted)?)
                }
            },
            Some(b'[') => {
                let length = subscript_end(rest).ok_or_else(|| self.unclosed(b']'))?;
                let text = self.rest()[1..length - 1].to_vec();
                self.at += length;
                Part::Arithmetic(self.arithmetic_parts(text, is_quoted))
            }
            Some(b'{') => self.parameter(mode)?,
            Some(first) if name > 0 || first.is_ascii_digit() || b"@*#?-$!".contains(&first) => {
                let mut text = rest[..name.max(1)].to_vec();
                self.at += text.len();
                while name > 0 && self.eat("\\\n") {
                    let more = self.rest().iter().take_while(|byte| byte.is_ascii_alphanumeric() || **byte == b'_');
                    let more: Bytes = more.copied().collect();
                    self.at += more.len();
                    text.extend(more);
                }
                Part::Variable(text)
            }
            _ => return Ok(None),
        }))
    }

    /// Reads what follows `$(` or `<(`.
    fn substitution(&mut self, is_quoted: bool) -> Parsed<Node> {
        let outer = std::mem::take(&mut self.documents);
        let quoting = (std::mem::replace(&mut self.is_quoted, is_quoted), std::mem::take(&mut self.splices));
        self.substitutions += 1;
        let body = self.nested(|parser| parser.list(false));
        self.substitutions -= 1;
        (self.is_quoted, self.splices) = quoting;
        self.documents.splice(..0, outer);
        let body = body?;
        match self.peek() {
            None => Err(self.unclosed(b')')),
            _ => self.expect(")").map(|()| body),
        }
    }
}
