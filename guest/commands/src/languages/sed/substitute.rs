//! The `s` command.

use super::script::Regex;
use crate::languages::bytes::{change_case, push};
use std::ops::Range;
use sys::common::Failure;
use sys::common::pattern::{Groups, Pattern, char_length, escaped_byte};

enum Piece {
    Text(Vec<u8>),
    Group(usize),
    /// `\U`, `\L` and `\E`: whether what follows is upper case, if it changes at all.
    Case(Option<bool>),
    /// `\u` and `\l`.
    NextCase(bool),
}

#[derive(Default)]
pub struct Replacement {
    pieces: Vec<Piece>,
    pub highest_group: usize,
    bytes: bool,
}

impl Replacement {
    pub fn new(mut rest: &[u8], bytes: bool) -> Self {
        let mut result = Self { bytes, ..Self::default() };
        while let [first, after @ ..] = rest {
            let (piece, length) = match rest {
                [b'&', ..] => (Piece::Group(0), 1),
                [b'\\', digit @ b'0'..=b'9', ..] => (Piece::Group((digit - b'0').into()), 2),
                [b'\\', case @ (b'U' | b'L' | b'E'), ..] => (Piece::Case((*case != b'E').then_some(*case == b'U')), 2),
                [b'\\', case @ (b'u' | b'l'), ..] => (Piece::NextCase(*case == b'u'), 2),
                [b'\\', other, ..] => {
                    let (byte, length) = escaped_byte(after, false).unwrap_or((*other, 1));
                    (Piece::Text(vec![byte]), length + 1)
                }
                _ => (Piece::Text(vec![*first]), 1),
            };
            rest = &rest[length..];
            if let Piece::Group(group) = piece {
                result.highest_group = result.highest_group.max(group);
            }
            match (result.pieces.last_mut(), piece) {
                (Some(Piece::Text(text)), Piece::Text(more)) => text.extend(more),
                (_, piece) => result.pieces.push(piece),
            }
        }
        result
    }

    fn expand(&self, out: &mut Vec<u8>, subject: &[u8], found: Range<usize>, groups: &Groups) {
        let (mut case, mut next_case) = (None, None);
        for piece in &self.pieces {
            let mut text: &[u8] = match piece {
                Piece::Text(text) => text,
                Piece::Group(0) => &subject[found.clone()],
                Piece::Group(group) => &subject[groups.get(*group).unwrap_or_default()],
                Piece::Case(upper) => {
                    (case, next_case) = (*upper, None);
                    continue;
                }
                Piece::NextCase(upper) => {
                    next_case = Some(*upper);
                    continue;
                }
            };
            if let Some(upper) = next_case.take_if(|_| !text.is_empty()) {
                let first;
                (first, text) = text.split_at(char_length(text));
                out.extend(change_case(first, upper, self.bytes));
            }
            match case {
                Some(upper) => out.extend(change_case(text, upper, self.bytes)),
                None => push(out, text),
            }
        }
    }
}

#[derive(Default)]
pub struct Substitution {
    pub regex: Regex,
    pub replacement: Replacement,
    /// How many matches come before the first that is replaced.
    pub skipped: u64,
    pub global: bool,
    pub print: bool,
    pub execute: bool,
    pub file: Option<usize>,
}

impl Substitution {
    /// Puts the changed subject in `out`, or gives false.
    pub fn apply(
        &self,
        pattern: &Pattern,
        subject: &[u8],
        out: &mut Vec<u8>,
        groups: &mut Groups,
    ) -> Result<bool, Failure> {
        let mut matches = pattern.matches(subject);
        let (mut count, mut copied) = (0, 0);
        out.clear();
        while (self.global || count <= self.skipped)
            && let Some(found) = matches.next((self.replacement.highest_group > 0).then_some(groups))?
        {
            count += 1;
            if count > self.skipped {
                push(out, &subject[copied..found.start]);
                copied = found.end;
                self.replacement.expand(out, subject, found, groups);
            }
        }
        if count > self.skipped {
            push(out, &subject[copied..]);
        }
        Ok(count > self.skipped)
    }
}
