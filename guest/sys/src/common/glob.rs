//! Shell patterns: `*`, `?`, `[...]`, backslash, and bash's extended groups. `/` and a leading `.` are ordinary.
//!
//! A plain pattern is a row of fixed-length segments with stars between them, and each segment is looked for once. A
//! pattern with groups is matched on sets of positions. Neither backtracks, so no pattern takes exponential time.

use std::collections::BTreeSet;
use std::ops::Range;

/// A group that lies deeper than this is read as plain text.
const MAX_DEPTH: usize = 64;
/// A byte that is not part of a character is this plus its value, which no character has.
const RAW_BYTE: u32 = 0xDC00;

pub fn matches(pattern: &str, name: &str) -> bool {
    Glob::new(pattern.as_bytes(), Dialect::default()).matches(name.as_bytes())
}

pub fn matches_ignoring_case(pattern: &str, name: &str) -> bool {
    Glob::new(pattern.as_bytes(), Dialect { ignore_case: true, ..Dialect::default() }).matches(name.as_bytes())
}

#[derive(Clone, Copy, Default)]
pub struct Dialect {
    /// `@(a|b)` and its kin are groups.
    pub extended: bool,
    pub ignore_case: bool,
    /// Each byte is a character.
    pub bytes: bool,
}

enum Member {
    Range(u32, u32),
    Class(fn(char) -> bool),
}

enum Item {
    Char(u32),
    Any,
    Star,
    Set { negated: bool, members: Vec<Member> },
    Group(u8, Vec<Vec<Item>>),
}

pub struct Glob {
    items: Vec<Item>,
    dialect: Dialect,
    has_groups: bool,
}

impl Dialect {
    /// The character that `text` starts with, and its length.
    #[inline]
    fn decode(self, text: &[u8]) -> Option<(u32, usize)> {
        let first = u32::from(*text.first()?);
        Some(match first {
            ..0x80 => (first, 1),
            _ => match bstr::decode_utf8(text) {
                (Some(found), length) if !self.bytes => (found.into(), length),
                _ => (RAW_BYTE + first, 1),
            },
        })
    }

    /// The length of the character that `text` ends with.
    fn last_length(self, text: &[u8]) -> usize {
        match bstr::decode_last_utf8(text) {
            (Some(_), length) if !self.bytes => length,
            _ => 1,
        }
    }

    fn fold(self, code: u32) -> u32 {
        if self.ignore_case {
            char::from_u32(code).and_then(|c| c.to_lowercase().next()).map_or(code, u32::from)
        } else {
            code
        }
    }

    fn parse(self, mut pattern: &[u8], depth: usize) -> Vec<Item> {
        let mut items = Vec::new();
        while let Some((&first, rest)) = pattern.split_first() {
            let opens_group = self.extended && depth < MAX_DEPTH && b"?*+@!".contains(&first);
            let item;
            (item, pattern) = if opens_group && let Some((choices, rest)) = self.choices(rest) {
                (Item::Group(first, choices.iter().map(|choice| self.parse(choice, depth + 1)).collect()), rest)
            } else if first == b'['
                && let Some(set) = self.set(rest)
            {
                set
            } else if first == b'*' {
                (Item::Star, rest)
            } else if first == b'?' {
                (Item::Any, rest)
            } else {
                let (code, rest) = self.literal(pattern).unwrap_or((first.into(), rest));
                (Item::Char(code), rest)
            };
            match (items.last(), &item) {
                (Some(Item::Star), Item::Star) => continue,
                (Some(Item::Star), Item::Group(b'!', _)) => crate::notice::bash_fault("`!(…)` after a star"),
                _ => {}
            }
            items.push(item);
        }
        items
    }

    fn literal(self, pattern: &[u8]) -> Option<(u32, &[u8])> {
        let pattern = pattern.strip_prefix(b"\\").unwrap_or(pattern);
        self.decode(pattern).map(|(code, length)| (self.fold(code), &pattern[length..]))
    }

    /// The alternatives in the parentheses that `pattern` starts with, and what follows them.
    fn choices(self, pattern: &[u8]) -> Option<(Vec<&[u8]>, &[u8])> {
        let pattern = pattern.strip_prefix(b"(")?;
        let (mut choices, mut start, mut at, mut depth) = (Vec::new(), 0, 0, 0);
        loop {
            match *pattern.get(at)? {
                b'\\' => at += 1,
                b'[' => at = pattern.len() - self.set(&pattern[at + 1..])?.1.len() - 1,
                b'(' => depth += 1,
                b')' if depth > 0 => depth -= 1,
                end @ (b'|' | b')') if depth == 0 => {
                    choices.push(&pattern[start..at]);
                    start = at + 1;
                    if end == b')' {
                        return Some((choices, &pattern[start..]));
                    }
                }
                _ => {}
            }
            at += 1;
        }
    }

    /// What follows a `[`. Nothing if it never closes, which makes the `[` literal.
    fn set(self, pattern: &[u8]) -> Option<(Item, &[u8])> {
        let negated = matches!(pattern.first(), Some(b'!' | b'^'));
        let (mut rest, mut members) = (&pattern[usize::from(negated)..], Vec::new());
        loop {
            if let Some((name, after)) = enclosed(rest, b':') {
                members.extend(class(name).map(Member::Class));
                rest = after;
            } else {
                let (low, after) = self.set_char(rest)?;
                let range_end = after.strip_prefix(b"-").filter(|end| !end.starts_with(b"]"));
                let high;
                (high, rest) = range_end.and_then(|end| self.set_char(end)).unwrap_or((low, after));
                members.extend(low.zip(high).map(|(low, high)| Member::Range(low, high)));
            }
            if let Some(after) = rest.strip_prefix(b"]") {
                return Some((Item::Set { negated, members }, after));
            }
        }
    }

    /// A character in a set, perhaps written `[.a.]` or `[=a=]`. A name that is unknown stands for none.
    fn set_char(self, pattern: &[u8]) -> Option<(Option<u32>, &[u8])> {
        let Some((name, rest)) = enclosed(pattern, b'.').or_else(|| enclosed(pattern, b'=')) else {
            return self.literal(pattern).map(|(code, rest)| (Some(code), rest));
        };
        let name: &[u8] = match name {
            b"hyphen" | b"hyphen-minus" => b"-",
            b"space" => b" ",
            b"tab" => b"\t",
            b"newline" => b"\n",
            b"grave-accent" => b"`",
            _ => name,
        };
        Some((self.decode(name).filter(|(_, length)| *length == name.len()).map(|(code, _)| self.fold(code)), rest))
    }
}

fn enclosed(pattern: &[u8], mark: u8) -> Option<(&[u8], &[u8])> {
    let inner = pattern.strip_prefix(&[b'[', mark])?;
    let end = inner.windows(2).take(32).position(|pair| pair == [mark, b']'])?;
    Some((&inner[..end], &inner[end + 2..]))
}

/// As in the C library, where the separators of lines and paragraphs count too.
pub fn is_control(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}' | '\u{2029}')
}

/// The C library takes the digits of other scripts for letters, but not such numbers as `²`, `½` and `①`.
fn is_alphanumeric(c: char) -> bool {
    c.is_alphabetic() || (c.is_numeric() && matches!(c, '0'..='9' | '\u{660}'..'\u{2000}' | '\u{a620}'..'\u{1f100}'))
}

fn class(name: &[u8]) -> Option<fn(char) -> bool> {
    fn is_space(c: char) -> bool {
        c.is_whitespace() && !matches!(c, '\u{85}' | '\u{a0}' | '\u{2007}' | '\u{202f}')
    }
    Some(match name {
        b"alnum" => is_alphanumeric,
        b"alpha" => |c| is_alphanumeric(c) && !c.is_ascii_digit(),
        b"ascii" => |c| c.is_ascii(),
        b"blank" => |c| c == '\t' || (is_space(c) && !is_control(c)),
        b"cntrl" => is_control,
        b"digit" => |c| c.is_ascii_digit(),
        b"graph" => |c| !c.is_control() && !is_space(c),
        b"lower" => |c| c.is_lowercase() || (c.to_uppercase().len() == 1 && c.to_uppercase().ne([c])),
        b"print" => |c| !is_control(c),
        b"punct" => |c| !c.is_control() && !is_space(c) && !is_alphanumeric(c),
        b"space" => is_space,
        b"upper" => |c| c.is_uppercase() || c.to_lowercase().ne([c]),
        b"word" => |c| c == '_' || is_alphanumeric(c),
        b"xdigit" => |c| c.is_ascii_hexdigit(),
        _ => return None,
    })
}

fn is_star(item: &Item) -> bool {
    matches!(item, Item::Star)
}

impl Glob {
    pub fn new(pattern: &[u8], dialect: Dialect) -> Self {
        let items = dialect.parse(pattern, 0);
        Self { has_groups: items.iter().any(|item| matches!(item, Item::Group(..))), items, dialect }
    }

    /// Whether it has nothing but ordinary characters.
    pub fn is_literal(&self) -> bool {
        self.items.iter().all(|item| matches!(item, Item::Char(_)))
    }

    /// As `matches`, but a leading dot must be written out.
    pub fn matches_file_name(&self, name: &[u8]) -> bool {
        match name.first() {
            Some(b'.') => self.ends(&self.items, name, vec![0], true).last() == Some(&name.len()),
            _ => self.matches(name),
        }
    }

    /// Warns where bash would go by bytes, though the locale has characters.
    pub fn note_use_on(&self, text: &[u8]) {
        let counts = |item: &Item| !matches!(item, Item::Char(_) | Item::Star);
        let is_mixed = || str::from_utf8(text).is_err() && text.utf8_chunks().any(|chunk| !chunk.valid().is_ascii());
        if !self.dialect.bytes && self.items.iter().any(counts) && is_mixed() {
            crate::notice::bash_fault("a pattern on a value that is UTF-8 only in part, which it matches by bytes");
        }
    }

    pub fn matches(&self, text: &[u8]) -> bool {
        self.note_use_on(text);
        self.prefix(text, true) == Some(text.len())
    }

    /// Where the longest or the shortest match that begins `text` ends.
    pub fn prefix(&self, text: &[u8], longest: bool) -> Option<usize> {
        if self.has_groups {
            let ends = self.ends(&self.items, text, vec![0], false);
            return if longest { ends.last() } else { ends.first() }.copied();
        }
        let mut segments = self.items.split(is_star).peekable();
        let mut at = self.segment_at(segments.next()?, text, 0)?;
        while let Some(segment) = segments.next() {
            let is_greedy = longest && segments.peek().is_none();
            at = if is_greedy { self.last(segment, text, at) } else { self.first(segment, text, at) }?.end;
        }
        Some(at)
    }

    /// Where the longest or the shortest match that ends `text` starts.
    pub fn suffix(&self, text: &[u8], longest: bool) -> Option<usize> {
        if self.has_groups {
            let mut starts = self.boundaries(text, 0);
            let fits = |start: &usize| self.prefix(&text[*start..], true) == Some(text.len() - start);
            return if longest { starts.find(fits) } else { starts.collect::<Vec<_>>().into_iter().rfind(fits) };
        }
        let mut segments = self.items.rsplit(is_star).peekable();
        let last = segments.next()?;
        let back = |at: usize, _| at.checked_sub(self.dialect.last_length(&text[..at]));
        let mut at = last.iter().try_fold(text.len(), back)?;
        self.segment_at(last, text, at)?;
        while let Some(segment) = segments.next() {
            let (is_greedy, before) = (longest && segments.peek().is_none(), &text[..at]);
            at = if is_greedy { self.first(segment, before, 0) } else { self.last(segment, before, 0) }?.start;
        }
        Some(at)
    }

    /// The leftmost match from `from` on, as long as it can be.
    pub fn find(&self, text: &[u8], from: usize) -> Option<Range<usize>> {
        let at = |start: usize| Some(start..start + self.prefix(&text[start..], true)?);
        if self.has_groups {
            return self.boundaries(text, from).find_map(at);
        }
        at(self.first(self.items.split(is_star).next()?, text, from)?.start)
    }

    fn boundaries(&self, text: &[u8], from: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(from), move |at| Some(at + self.dialect.decode(&text[*at..])?.1))
    }

    #[inline]
    fn step(&self, item: &Item, text: &[u8], at: usize) -> Option<usize> {
        let (code, length) = self.dialect.decode(&text[at..])?;
        let folded = self.dialect.fold(code);
        let fits = match item {
            Item::Char(wanted) => *wanted == folded,
            Item::Set { negated, members } => {
                let holds = |member: &Member| match member {
                    Member::Range(low, high) => (low..=high).contains(&&folded),
                    Member::Class(test) => char::from_u32(code).is_some_and(test),
                };
                members.iter().any(holds) != *negated
            }
            _ => true,
        };
        fits.then_some(at + length)
    }

    fn segment_at(&self, segment: &[Item], text: &[u8], start: usize) -> Option<usize> {
        segment.iter().try_fold(start, |at, item| self.step(item, text, at))
    }

    fn first(&self, segment: &[Item], text: &[u8], from: usize) -> Option<Range<usize>> {
        self.boundaries(text, from).find_map(|start| Some(start..self.segment_at(segment, text, start)?))
    }

    fn last(&self, segment: &[Item], text: &[u8], from: usize) -> Option<Range<usize>> {
        let back = |at: &usize| (*at > from).then(|| at - self.dialect.last_length(&text[from..*at]));
        std::iter::successors(Some(text.len()), back)
            .find_map(|start| Some(start..self.segment_at(segment, text, start)?))
    }

    /// Every position, in order, at which `items` can end if they start at one of `positions`. With `is_hidden`, no
    /// wildcard can start at the text's beginning.
    fn ends(&self, items: &[Item], text: &[u8], mut positions: Vec<usize>, is_hidden: bool) -> Vec<usize> {
        for item in items {
            if is_hidden && matches!(item, Item::Any | Item::Star | Item::Set { .. } | Item::Group(b'!', _)) {
                positions.retain(|at| *at > 0);
            }
            let Some(&earliest) = positions.first() else { break };
            positions = match item {
                Item::Star => self.boundaries(text, earliest).collect(),
                Item::Group(kind, choices) => {
                    self.group_ends(*kind, choices, text, positions, is_hidden).into_iter().collect()
                }
                _ => positions.into_iter().filter_map(|at| self.step(item, text, at)).collect(),
            };
        }
        positions
    }

    fn group_ends(
        &self,
        kind: u8,
        choices: &[Vec<Item>],
        text: &[u8],
        mut starts: Vec<usize>,
        is_hidden: bool,
    ) -> BTreeSet<usize> {
        let once = |starts: &[usize]| -> BTreeSet<usize> {
            choices.iter().flat_map(|choice| self.ends(choice, text, starts.to_vec(), is_hidden)).collect()
        };
        let mut ends = BTreeSet::new();
        if kind == b'!' {
            for start in starts {
                let taken = once(&[start]);
                ends.extend(self.boundaries(text, start).filter(|end| !taken.contains(end)));
            }
            return ends;
        } else if b"?*".contains(&kind) {
            ends.extend(&starts);
        }
        while !starts.is_empty() {
            starts = once(&starts).into_iter().filter(|end| ends.insert(*end) && b"*+".contains(&kind)).collect();
        }
        ends
    }
}
