//! Two texts as lines, and the changes between them.

use super::align;
use super::settings::{Settings, Space};
use bstr::{ByteSlice, ByteVec};
use std::borrow::Cow;
use std::collections::HashMap;
use std::ops::Range;
use sys::common::Failure;

/// Lines of the old text that give way to lines of the new. One of the two may be empty.
#[derive(Clone)]
pub struct Change {
    pub ranges: [Range<usize>; 2],
    /// All its lines are of a kind that `-B` or `-I` ignores.
    pub ignored: bool,
}

pub struct Comparison<'a> {
    /// With their line breaks.
    pub lines: [Vec<&'a [u8]>; 2],
    pub changes: Vec<Change>,
}

impl<'a> Comparison<'a> {
    pub fn new(texts: [&'a [u8]; 2], settings: &Settings) -> Result<Self, Failure> {
        let lines = texts.map(|text| text.lines_with_terminator().collect::<Vec<_>>());
        let [old, new] = &lines;
        // Identical ends are set aside, but for the context, into which a change may slide.
        let start = old.iter().zip(new).take_while(|(a, b)| a == b).count().saturating_sub(settings.context);
        let end = old[start..].iter().rev().zip(new[start..].iter().rev()).take_while(|(a, b)| a == b).count();
        let end = end.saturating_sub(settings.context);

        let mut known =
            HashMap::with_capacity_and_hasher(old.len() - start - end, foldhash::fast::FixedState::default());
        let classes = [old, new].map(|lines| {
            let class = |line: &&'a [u8]| {
                let next = known.len() as u32;
                *known.entry(essence(line, settings)).or_insert(next)
            };
            lines[start..lines.len() - end].iter().map(class).collect::<Vec<_>>()
        });
        let class_count = known.len();
        drop(known);

        let mut changes = Vec::new();
        for ranges in align::differences(&classes, class_count, settings.minimal) {
            let ranges = ranges.map(|range| range.start + start..range.end + start);
            let mut ignored = true;
            for line in old[ranges[0].clone()].iter().chain(&new[ranges[1].clone()]) {
                ignored = ignored && is_ignored(line, settings)?;
            }
            changes.push(Change { ranges, ignored });
        }
        Ok(Self { lines, changes })
    }

    /// Each change, after the common lines that lead up to it. The common lines at the end come with an empty change.
    pub fn stretches(&self) -> impl Iterator<Item = [[Range<usize>; 2]; 2]> {
        let end = self.lines.each_ref().map(|lines| lines.len()..lines.len());
        let changes = self.changes.iter().filter(|change| !change.ignored).map(|change| change.ranges.clone());
        changes.chain([end]).scan([0, 0], |done, change| {
            let common = [0, 1].map(|side| done[side]..change[side].start);
            *done = [change[0].end, change[1].end];
            Some([common, change])
        })
    }
}

fn is_space(character: char) -> bool {
    character.is_whitespace() && !matches!(character, '\u{85}' | '\u{a0}' | '\u{2007}' | '\u{202f}')
}

/// What is left of a line without all that the options ignore.
fn essence<'a>(line: &'a [u8], settings: &Settings) -> Cow<'a, [u8]> {
    let line = if settings.space == Space::None { line } else { line.trim_end_with(is_space) };
    if !settings.ignore_case && matches!(settings.space, Space::None | Space::Trailing) {
        return line.into();
    }
    let (mut kept, mut after_space) = (Vec::with_capacity(line.len()), false);
    for (start, end, character) in line.char_indices() {
        match settings.space {
            Space::All if is_space(character) => {}
            Space::Amount if is_space(character) => kept.extend((!after_space).then_some(b' ')),
            _ if settings.ignore_case && character.is_uppercase() => {
                character.to_lowercase().for_each(|lower| kept.push_char(lower))
            }
            _ => kept.extend_from_slice(&line[start..end]),
        }
        after_space = is_space(character);
    }
    kept.into()
}

fn is_ignored(line: &[u8], settings: &Settings) -> Result<bool, Failure> {
    let line = line.strip_suffix(b"\n").unwrap_or(line);
    if settings.ignore_blank && (line.is_empty() || (settings.space != Space::None && line.chars().all(is_space))) {
        return Ok(true);
    }
    settings.ignore_matching.as_ref().map_or(Ok(false), |pattern| pattern.is_match(line))
}
