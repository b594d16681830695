//! The functions that take a regular expression: `split`, `match`, `sub` and their kin.

use super::{Machine, Run};
use crate::languages::awk::code::{Place, global};
use crate::languages::awk::fields::Splitter;
use crate::languages::awk::number;
use crate::languages::awk::text::Text;
use crate::languages::awk::value::Value;
use crate::languages::bytes::push;
use sys::common::pattern::Groups;

/// The replacement of `sub` and `gsub`, with gawk's rules for backslashes.
fn expand(out: &mut Vec<u8>, mut replacement: &[u8], matched: &[u8]) {
    loop {
        let (text, length): (&[u8], _) = match replacement {
            [] => return,
            [b'\\', b'\\', b'\\', b'&', ..] => (b"\\&", 4),
            [b'\\', b'\\', b'\\', b'\\', ..] => (b"\\\\", 4),
            [b'\\', b'\\', b'&', ..] => (b"\\", 2),
            [b'\\', b'&', ..] => (b"&", 2),
            [b'&', ..] => (matched, 1),
            _ => (&replacement[..1], 1),
        };
        push(out, text);
        replacement = &replacement[length..];
    }
}

/// The replacement of `gensub`.
fn expand_groups(out: &mut Vec<u8>, mut replacement: &[u8], subject: &[u8], groups: &Groups) {
    let group = |index: u8| groups.get(index.into()).map_or(&[][..], |range| &subject[range]);
    loop {
        let (text, length) = match replacement {
            [] => return,
            [b'\\', digit @ b'0'..=b'9', ..] => (group(digit - b'0'), 2),
            [b'\\', _, ..] => (&replacement[1..2], 2),
            [b'&', ..] => (group(0), 1),
            _ => (&replacement[..1], 1),
        };
        push(out, text);
        replacement = &replacement[length..];
    }
}

impl Machine<'_> {
    pub(super) fn substitute(&mut self, place: Place, all: bool) -> Run<usize> {
        let (target, replacement, regex) = (self.target(place)?, self.pop_text(), self.pop());
        let regex = self.regex(&regex)?;
        let subject = self.get(target.clone())?.into_text(&self.convert_format);
        let mut matches = regex.pattern(self.ignore_case)?.matches(&subject);
        let (mut result, mut copied, mut count) = (Vec::new(), 0, 0);
        while (all || count == 0)
            && let Some(found) = matches.next(None)?
        {
            result.reserve(subject.len() - copied + replacement.len());
            push(&mut result, &subject[copied..found.start]);
            copied = found.end;
            expand(&mut result, &replacement, &subject[found]);
            count += 1;
        }
        if count > 0 {
            push(&mut result, &subject[copied..]);
            self.set(target, Value::String(result.into()))?;
        }
        Ok(count)
    }

    pub(super) fn gensub(&mut self, regex: &Value, replacement: &[u8], which: &[u8], subject: Text) -> Run<Text> {
        let only = (!matches!(which, [b'g' | b'G', ..])).then(|| (number::leading(which) as usize).max(1));
        let regex = self.regex(regex)?;
        let mut matches = regex.pattern(self.ignore_case)?.matches(&subject);
        let (mut result, mut copied, mut count, mut groups) = (Vec::new(), 0, 0, Groups::default());
        while only != Some(count)
            && let Some(found) = matches.next(Some(&mut groups))?
        {
            count += 1;
            if only.is_none_or(|only| only == count) {
                push(&mut result, &subject[copied..found.start]);
                expand_groups(&mut result, replacement, &subject, &groups);
                copied = found.end;
            }
        }
        push(&mut result, &subject[copied..]);
        Ok(result.into())
    }

    /// `match`.
    pub(super) fn locate(&mut self, subject: &Text, regex: &Value, array: Option<Value>) -> Run<usize> {
        let regex = self.regex(regex)?;
        let pattern = regex.pattern(self.ignore_case)?;
        let mut groups = Groups::default();
        let found =
            if array.is_some() { pattern.captures(subject, 0, &mut groups)? } else { pattern.find(subject, 0)? };
        let separator = self.global_text(global::SUBSEP);
        let mut measure = |range: std::ops::Range<usize>| {
            let before = self.characters.before(subject, range.start);
            (before + 1, self.characters.before(subject, range.end) - before)
        };
        if let Some(mut array) = array {
            let array = array.array()?;
            array.clear();
            for (index, range) in (0..=pattern.group_count()).filter_map(|index| Some((index, groups.get(index)?))) {
                array.set(index, Value::Input(subject.slice(range.clone())));
                let (start, length) = measure(range);
                for (name, count) in [("start", start), ("length", length)] {
                    let key = [itoa::Buffer::new().format(index).as_bytes(), &separator, name.as_bytes()].concat();
                    array.set(Text::from(key), count.into());
                }
            }
        }
        let (start, length) = found.map(measure).map_or((0, -1.0), |(start, length)| (start, length as f64));
        *self.global(global::RSTART) = start.into();
        *self.global(global::RLENGTH) = Value::Number(length);
        Ok(start)
    }

    /// `split`, or with `by_content`, `patsplit`.
    pub(super) fn split(
        &mut self,
        by_content: bool,
        text: &Text,
        mut parts: Value,
        by: Option<Value>,
        separators: Option<Value>,
    ) -> Run<usize> {
        let splitter = match by {
            _ if by_content => {
                let content = by.unwrap_or_else(|| self.global(global::FPAT).clone());
                Splitter::Content { regex: self.regex(&content)?, ignore_case: self.ignore_case }
            }
            Some(separator) => self.separated_by(&separator)?,
            None if self.settings.csv => Splitter::Csv,
            None => {
                let separator = self.global(global::FS).clone();
                self.separated_by(&separator)?
            }
        };
        // The parts are slices of this, and may be kept for long.
        let mut text = text.clone();
        text.compact();
        let mut fields = Vec::with_capacity(8);
        splitter.split(&text, 0, usize::MAX, &mut fields)?;
        if let Some(mut separators) = separators {
            let separators = separators.array()?;
            separators.clear();
            for (index, separator) in splitter.separators(&text, &fields) {
                separators.set(index, Value::Input(separator));
            }
        }
        let count = fields.len();
        parts.array()?.fill(fields);
        Ok(count)
    }
}
