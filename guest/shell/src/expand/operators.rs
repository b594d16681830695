//! The operators of `${...}` that change a value: patterns, case, slices and transformations.

use super::BARE;
use super::buffer::{Buffer, PATTERN_BYTES, Purpose};
use super::parameters::{Found, Source};
use crate::options::{NOCASEMATCH, NOUNSET, PATSUB_REPLACEMENT};
use crate::quoting::{self, Escapes};
use crate::state::{Flow, Shell};
use crate::syntax::{Operator, Part};
use crate::text::{Bytes, Text, characters, digits, ends_in_escape, in_case, push_in_case};
use crate::variables::{ARRAY, REFERENCE, Value, letters_of, spelled_key};
use bstr::ByteSlice;
use std::ops::Range;
use sys::common::glob::{Dialect, Glob};
use sys::notice;

impl Found {
    fn map(self, mut change: impl FnMut(&[u8]) -> Bytes) -> Self {
        let mut change = |text: Text| Text::new(change(&text));
        match self {
            Self::One(text) => Self::One(text.map(change)),
            Self::Many { items, star } => Self::Many { items: items.into_iter().map(&mut change).collect(), star },
        }
    }

    /// bash does not expand an operator's words when there is nothing to work on.
    fn is_absent(&self) -> bool {
        matches!(self, Self::One(None)) || matches!(self, Self::Many { items, .. } if items.is_empty())
    }
}

/// `pieces` are joined by the text that matched.
fn replace(text: &[u8], glob: &Glob, kind: u8, pieces: &[Bytes], by_bytes: bool) -> Bytes {
    let (mut out, mut done) = (Vec::new(), 0);
    glob.note_use_on(text);
    loop {
        let found = match kind {
            b'#' => glob.prefix(text, true).map(|end| 0..end),
            b'%' => glob.suffix(text, true).map(|start| start..text.len()),
            _ => glob.find(text, done),
        };
        let Some(Range { start, end }) = found else { break };
        out.extend_from_slice(&text[done..start]);
        for (index, piece) in pieces.iter().enumerate() {
            out.extend_from_slice(if index > 0 { &text[start..end] } else { b"" });
            out.extend_from_slice(piece);
        }
        let passed = characters(&text[end..], by_bytes).next().filter(|_| start == end).unwrap_or_default();
        out.extend_from_slice(passed);
        done = end + passed.len();
        if kind != b'/' || done == text.len() {
            break;
        }
    }
    out.extend_from_slice(&text[done..]);
    out
}

/// The fault that bash has with this as the pattern of `${name/pattern}`.
fn fault_in_search(pattern: &[u8]) -> Option<&'static str> {
    if pattern.starts_with(b"*") && pattern.ends_with(b"\\*") {
        return Some("a pattern to replace that starts with a star and ends with a quoted one");
    }
    // Without a star, bash works out the length of a match beforehand, and miscounts these sets.
    let is_miscounted = pattern.contains_str("[!]")
        || pattern.contains_str("[^]")
        || (pattern.contains_str("[[:") && pattern.find(":]") == Some(pattern.len() - 2));
    (is_miscounted && !pattern.contains(&b'*')).then_some("a set such as `[^]]` in a pattern to replace")
}

impl Shell {
    /// Counts itself in `changes`, unless it leaves the value alone.
    pub(super) async fn operate(&mut self, source: &Source<'_>, operator: &Operator, changes: &mut u32) -> Flow<Found> {
        *changes += u32::from(!matches!(operator, Operator::None | Operator::Remove { .. }));
        match operator {
            Operator::Slice { offset, length } => return self.slice(source, offset, length.as_deref()).await,
            Operator::Transform(letter) => return self.transform(source, *letter),
            _ => {}
        }
        let found = self.require(source)?;
        Ok(match operator {
            _ if found.is_absent() => found,
            Operator::Remove { .. } if matches!(&found, Found::One(Some(text)) if text.is_empty()) => found,
            Operator::Remove { suffix, longest, pattern } => {
                *changes += 1;
                let glob = Glob::new(&self.operator_pattern(pattern).await?, self.dialect(false));
                found.map(|text| {
                    glob.note_use_on(text);
                    match suffix {
                        true => text[..glob.suffix(text, *longest).unwrap_or(text.len())].to_vec(),
                        false => text[glob.prefix(text, *longest).unwrap_or(0)..].to_vec(),
                    }
                })
            }
            Operator::Replace { kind, pattern, with } => {
                let (mut pattern, mut kind) = (self.operator_pattern(pattern).await?, *kind);
                if kind == 0 && matches!(pattern.first(), Some(b'#' | b'%')) && !starts_quoted(operator) {
                    kind = pattern.remove(0);
                }
                let (pieces, dialect) = (self.replacement(with).await?, self.dialect(self.has(NOCASEMATCH)));
                if pattern.is_empty() && !b"#%".contains(&kind) {
                    return Ok(found);
                }
                fault_in_search(&pattern).into_iter().for_each(notice::bash_fault);
                let glob = Glob::new(&pattern, dialect);
                let inserts = pattern.contains(&b'(') && pattern[0] != b'*' && pieces != [b""] && glob.matches(b"");
                found.map(|text| {
                    if inserts && (text.is_empty() || (kind == b'%' && glob.suffix(text, true) == Some(text.len()))) {
                        notice::bash_fault("replacing a group's empty match at the end of a value");
                    }
                    replace(text, &glob, kind, &pieces, dialect.bytes)
                })
            }
            Operator::Case { kind, all, pattern } => {
                let mut buffer = Buffer::with_purpose(Purpose::Pattern);
                self.expand(pattern, BARE, &mut buffer).await?;
                let (is_any, dialect) = (buffer.is_empty(), Dialect { extended: true, ..self.dialect(false) });
                let glob = Glob::new(&buffer.escaped(PATTERN_BYTES), dialect);
                found.map(|text| {
                    let mut out = Vec::with_capacity(text.len());
                    for (index, character) in characters(text, dialect.bytes).enumerate() {
                        if (*all || index == 0) && (is_any || glob.matches(character)) {
                            push_in_case(&mut out, character, *kind);
                        } else {
                            out.extend_from_slice(character);
                        }
                    }
                    out
                })
            }
            _ => found,
        })
    }

    async fn operator_pattern(&mut self, parts: &[Part]) -> Flow<Bytes> {
        let buffer = self.buffer(parts, BARE).await?;
        let pattern = buffer.escaped(PATTERN_BYTES);
        if buffer.has_list && buffer.changes > 0 {
            notice::bash_fault("an unquoted list with an operator, in another operator's pattern");
        }
        if ends_in_escape(&pattern) {
            notice::bash_fault("a pattern that ends in an unquoted backslash");
        }
        Ok(pattern)
    }

    /// The text of a replacement, cut at each `&` that stands for the match.
    async fn replacement(&mut self, parts: &[Part]) -> Flow<Vec<Bytes>> {
        let buffer = self.buffer(parts, BARE).await?;
        if buffer.has_gap {
            notice::bash_fault("an empty item of a quoted list in a replacement");
        }
        if !self.has(PATSUB_REPLACEMENT) {
            return Ok(vec![buffer.into_text()]);
        }
        let (mut pieces, mut piece) = (Vec::new(), Vec::new());
        let mut bytes = buffer.escaped(b"\\&").into_iter().peekable();
        while let Some(byte) = bytes.next() {
            match byte {
                b'&' => pieces.push(std::mem::take(&mut piece)),
                b'\\' => piece.push(bytes.next_if(|next| b"\\&".contains(next)).unwrap_or(byte)),
                _ => piece.push(byte),
            }
        }
        pieces.push(piece);
        Ok(pieces)
    }

    async fn slice(&mut self, source: &Source<'_>, offset: &[Part], length: Option<&[Part]>) -> Flow<Found> {
        let whole =
            |shell: &Self| if let Source::All { target, .. } = source { shell.value(target) } else { Value::Unset };
        // The offset and the length can assign to an array, and bash reads its items only after them.
        let has_items = matches!(&whole(self), array @ (Value::Indexed(_) | Value::Associative(_)) if array.len() > 0);
        let early_offset = if has_items { Some(self.evaluate(offset).await?) } else { None };
        let mut array = whole(self);
        let mut found = match (source, &array) {
            (_, Value::Text(text)) => Found::One(Some(text.clone())),
            (Source::All { star, .. }, Value::Indexed(_)) => Found::Many { items: Vec::new(), star: *star },
            _ => self.require(source)?,
        };
        if let (Source::Special(_), Found::Many { items, .. }) = (source, &mut found) {
            items.insert(0, self.name.clone());
        }
        let by_bytes = matches!(&found, Found::One(Some(text)) if text.is_ascii() || self.by_bytes());
        let size = match (&found, &array) {
            (_, Value::Indexed(items)) if !items.is_empty() => array.end(),
            _ if found.is_absent() => return Ok(found),
            (Found::One(Some(text)), _) if by_bytes => text.len() as i64,
            (Found::One(text), _) => text.as_ref().map_or(0, |text| characters(text, false).count() as i64),
            // bash counts an associative array's items from one.
            (Found::Many { items, .. }, _) => items.len() as i64 + i64::from(matches!(array, Value::Associative(_))),
        };
        let offset = if let Some(offset) = early_offset { offset } else { self.evaluate(offset).await? };
        let start = if offset < 0 { offset + size } else { offset };
        let is_outside = start < 0
            || start > size
            || (start == size && matches!(source, Source::All { .. }) && !matches!(array, Value::Text(_)));
        let count = match length {
            _ if is_outside => 0,
            None => size - start,
            Some(length) => match self.evaluate(length).await? {
                length @ 0.. => length.min(size - start + 1),
                length if matches!(found, Found::One(_)) && size + length >= start => size + length - start,
                length => {
                    let stop = self.fail_on(&digits(length), "substring expression < 0");
                    self.miscalculated.set(true);
                    return Err(stop);
                }
            },
        };
        if has_items && length.is_some() {
            array = whole(self);
            if matches!(array, Value::Associative(_)) {
                found = self.require(source)?;
            }
        }
        let (skipped, count) = (start.clamp(0, size) as usize, usize::try_from(count).unwrap_or(usize::MAX));
        Ok(match (found, &array) {
            (Found::Many { star, .. }, Value::Indexed(items)) => {
                Found::Many { items: items.range(start..).take(count).map(|(_, item)| item.clone()).collect(), star }
            }
            (Found::Many { items, star }, _) => {
                // Of an associative array, bash gives one item even for a length of zero.
                let first = usize::from(matches!(array, Value::Associative(_)) && !is_outside);
                let (skipped, count) = (skipped.saturating_sub(first), count.max(first));
                Found::Many { items: items.into_iter().skip(skipped).take(count).collect(), star }
            }
            (one, _) if by_bytes => one.map(|text| text[skipped..text.len().min(skipped + count)].to_vec()),
            (one, _) => one.map(|text| characters(text, false).skip(skipped).take(count).flatten().copied().collect()),
        })
    }

    fn transform(&mut self, source: &Source<'_>, letter: u8) -> Flow<Found> {
        let target = match source {
            Source::Item(target, _) | Source::All { target, .. } => Some(target),
            Source::Special(_) | Source::Own(..) => None,
        };
        let (flags, by_bytes) = (
            target.map(|target| self.flags(target)).filter(|flags| flags & REFERENCE == 0).unwrap_or(0),
            self.by_bytes(),
        );
        let found = self.find(source);
        let has_items = || matches!(source, Source::Item(target, None) if self.value(target).len() > 0);
        if matches!(found, Found::One(None)) && self.has(NOUNSET) && !(b"aA".contains(&letter) && has_items()) {
            return self.require(source);
        }
        let one = |text: Bytes| Found::One(Some(Text::new(text)));
        Ok(match (letter, source) {
            (b'a', Source::All { target, .. }) if !matches!(self.value(target), Value::Unset) => {
                found.map(|_| letters_of(flags))
            }
            (b'a', _) if found.is_absent() && flags != 0 => one(letters_of(flags)),
            (b'a', _) => found.map(|_| letters_of(flags)),
            (b'A', Source::Special(_)) => match found.map(|text| quoting::always(text, by_bytes)) {
                Found::Many { mut items, star } if !items.is_empty() => {
                    items.splice(..0, ["set", "--"].map(|word| Text::new(word.into())));
                    Found::Many { items, star }
                }
                Found::One(_) => Found::One(None),
                none => none,
            },
            (b'A', Source::Item(target, _) | Source::All { target, .. }) => {
                let value = match &found {
                    Found::One(text) => text.as_ref().map(|text| quoting::always(text, by_bytes)),
                    Found::Many { .. } => self.value(target).spelled(quoting::always, by_bytes),
                };
                let assignment = value.map(|value| [&target.name, &b"="[..], &value].concat());
                let words = match assignment {
                    _ if flags == 0 => assignment.into_iter().collect(),
                    _ => vec![
                        b"declare".to_vec(),
                        [b"-", &letters_of(flags)[..]].concat(),
                        assignment.unwrap_or(target.name.to_vec()),
                    ],
                };
                match found {
                    Found::Many { star, .. } if flags & ARRAY != 0 || words.is_empty() => {
                        Found::Many { items: words.into_iter().map(Text::new).collect(), star }
                    }
                    _ => one(words.join(&b' ')),
                }
            }
            (b'k', Source::All { target, star }) if flags & ARRAY != 0 => {
                let pairs = self.value(target).pairs().into_iter();
                Found::Many { items: pairs.flat_map(|(key, value)| [Text::new(key), value]).collect(), star: *star }
            }
            (b'K', Source::All { target, .. }) if flags & ARRAY != 0 && !found.is_absent() => {
                let value = self.value(target);
                let pairs = value
                    .pairs()
                    .into_iter()
                    .flat_map(|(key, item)| [spelled_key(key, by_bytes), quoting::double(&item, by_bytes)]);
                let end = matches!(value, Value::Associative(_)).then(Vec::new);
                one(pairs.chain(end).collect::<Vec<_>>().join(&b' '))
            }
            (b'E', _) => found.map(|text| {
                if text.contains(&1) {
                    notice::bash_fault("`@E` on a value with the byte 1");
                }
                let text = quoting::unescape(text, Escapes::Quotation, by_bytes).0;
                text.split(|byte| *byte == 0).next().unwrap_or_default().to_vec()
            }),
            (b'P', _) => found.map(|text| self.prompt(text)),
            (b'U', _) => found.map(|text| in_case(text, b'^', by_bytes)),
            (b'L', _) => found.map(|text| in_case(text, b',', by_bytes)),
            (b'u', _) => found.map(|text| {
                let first = characters(text, by_bytes).next().unwrap_or_default();
                [&in_case(first, b'^', by_bytes), &text[first.len()..]].concat()
            }),
            _ => found.map(|text| quoting::always(text, by_bytes)),
        })
    }
}

fn starts_quoted(operator: &Operator) -> bool {
    let Operator::Replace { pattern, .. } = operator else { return false };
    matches!(pattern.first(), Some(Part::Quoted(_) | Part::Double(_)))
}
