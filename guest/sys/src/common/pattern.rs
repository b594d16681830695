//! Regular expressions as the GNU tools read them, over bytes. A match is the leftmost and then the longest.

mod perl;
mod posix;
mod required;

pub use posix::escaped_byte;
pub use required::Required;

use super::Failure;
use crate::notice;
use fancy_regex::BytesMode;
use foldhash::fast::FixedState;
use memchr::memmem::Finder;
use regex_automata::util::primitives::NonMaxUsize;
use regex_automata::util::syntax;
use regex_automata::{Anchored, Input, MatchKind, meta};
use regex_syntax::hir::{Hir, HirKind, Repetition};
use std::cell::{OnceCell, RefCell};
use std::collections::HashSet;
use std::ops::Range;

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Syntax {
    #[default]
    Basic,
    Extended,
    /// Extended, with awk's escapes and without back-references.
    Awk,
    Fixed,
    Perl,
}

/// What a match must fill.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Extent {
    #[default]
    Anything,
    Words,
    Everything,
}

#[derive(Clone, Copy, Default)]
pub struct Flags {
    pub syntax: Syntax,
    pub extent: Extent,
    pub ignore_case: bool,
    /// `^` and `$` also match beside this byte, and `.` and `[^a]` do not match it.
    pub line_end: Option<u8>,
    /// sed's dialect: `\n`, `\t`, `\xHH` and so on are characters, and a misplaced operator is an error.
    pub sed: bool,
    /// Each byte is a character: see `locale::is_c_locale`.
    pub bytes: bool,
}

/// The length of the character that `text` starts with. A byte that is not UTF-8 is a character, and so is the end.
#[inline]
pub fn char_length(text: &[u8]) -> usize {
    match text.first() {
        Some(0xC2..) => match bstr::decode_utf8(text) {
            (Some(_), length) => length,
            _ => 1,
        },
        _ => 1,
    }
}

/// Where a match and its groups lie. Reuse one between searches.
#[derive(Default)]
pub struct Groups(Vec<Option<NonMaxUsize>>);

impl Groups {
    /// Group 0 is the whole match.
    #[inline]
    pub fn get(&self, index: usize) -> Option<Range<usize>> {
        Some((*self.0.get(2 * index)?)?.get()..(*self.0.get(2 * index + 1)?)?.get())
    }

    fn set(&mut self, index: usize, range: Range<usize>) {
        self.0[2 * index] = NonMaxUsize::new(range.start);
        self.0[2 * index + 1] = NonMaxUsize::new(range.end);
    }
}

/// A pattern in the regex crates' syntax, and what the choice of an engine depends on.
#[derive(Default)]
struct Translation {
    text: String,
    groups: usize,
    /// The bytes that it matches, if it has no operator.
    literal: Option<Vec<u8>>,
    /// It has `|` or a repeated group. Without those, the greedy match is also the longest.
    ambiguous: bool,
    /// The same, but for alternatives that start with different letters, of which only one can match at a place.
    overlaps: bool,
    backtracks: bool,
    names_high_bytes: bool,
}

struct Automaton {
    regex: meta::Regex,
    cache: RefCell<meta::Cache>,
}

impl Automaton {
    fn new(text: &str, flags: Flags, kind: MatchKind) -> Result<Box<Self>, Failure> {
        let line_end = flags.line_end.unwrap_or(b'\n');
        let syntax = syntax::Config::new().utf8(false).unicode(!flags.bytes).case_insensitive(flags.ignore_case);
        let config = meta::Config::new()
            .match_kind(kind)
            .utf8_empty(false)
            .line_terminator(line_end)
            .nfa_size_limit(Some(256 << 20))
            .hybrid_cache_capacity(32 << 20);
        let regex = meta::Builder::new().syntax(syntax).configure(config).build(text).map_err(|error| {
            match error.syntax_error() {
                Some(regex_syntax::Error::Parse(error)) => invalid(error.kind()),
                Some(regex_syntax::Error::Translate(error)) => invalid(error.kind()),
                _ => invalid(error),
            }
        })?;
        Ok(Box::new(Self { cache: RefCell::new(regex.create_cache()), regex }))
    }

    fn end(&self, input: &Input) -> Option<usize> {
        self.regex.search_half_with(&mut self.cache.borrow_mut(), input).map(|found| found.offset())
    }

    fn groups(&self, input: &Input, groups: &mut Groups) {
        self.regex.search_slots_with(&mut self.cache.borrow_mut(), input, &mut groups.0);
    }
}

enum Engine {
    Literal(Box<Finder<'static>>),
    /// Fixed strings that must fill the text, as when one file's lines are looked up in another.
    Set(HashSet<Vec<u8>, FixedState>),
    /// The crate prefers the first alternative where POSIX wants the longest. So `first` finds where a match starts,
    /// and `longest`, which keeps going through every alternative, where it ends.
    Automata {
        first: Box<Automaton>,
        longest: OnceCell<Box<Automaton>>,
    },
    Backtracking(Box<fancy_regex::Regex>),
}

pub struct Pattern {
    engine: Engine,
    translation: Translation,
    flags: Flags,
    repeats_empty_group: OnceCell<bool>,
}

/// Engines disagree on whether such a group goes round once more, to match nothing.
fn repeats_empty_group(tree: &Hir) -> bool {
    let is_here = matches!(tree.kind(), HirKind::Repetition(Repetition { max, sub, .. })
        if *max != Some(1) && sub.properties().minimum_len() == Some(0) && sub.properties().explicit_captures_len() > 0);
    is_here || tree.kind().subs().iter().any(repeats_empty_group)
}

impl Pattern {
    pub fn new(source: &[u8], flags: Flags) -> Result<Self, Failure> {
        Self::any_of(&[source], flags)
    }

    /// Matches where any of `sources` does.
    pub fn any_of(sources: &[&[u8]], flags: Flags) -> Result<Self, Failure> {
        if (flags.syntax, flags.extent, flags.ignore_case) == (Syntax::Fixed, Extent::Everything, false) {
            let engine = Engine::Set(sources.iter().map(|source| source.to_vec()).collect());
            return Ok(Self {
                engine,
                translation: Translation::default(),
                flags,
                repeats_empty_group: OnceCell::new(),
            });
        }
        let mut translation = match (flags.syntax, sources) {
            (_, []) => Translation { text: "[a&&b]".to_owned(), ..Translation::default() },
            (Syntax::Perl, [source]) => perl::translate(source, flags.bytes)?,
            (Syntax::Perl, _) => return Err(Failure::new("a Perl expression must be a single pattern")),
            _ => posix::translate(sources, flags).map_err(invalid)?,
        };
        let (before, after) = match flags.extent {
            Extent::Anything => ("", ""),
            Extent::Words if translation.backtracks => (r"(?<!\w)(?:", r")(?!\w)"),
            Extent::Words => (r"\b{start-half}(?:", r")\b{end-half}"),
            Extent::Everything if translation.backtracks || flags.line_end.is_none() => (r"\A(?:", r")\z"),
            Extent::Everything => ("(?m:^)(?:", ")(?m:$)"),
        };
        translation.text = format!("{before}{}{after}", translation.text);
        let engine = match &translation.literal {
            Some(literal) if !flags.ignore_case && flags.extent == Extent::Anything => {
                Engine::Literal(Box::new(Finder::new(literal).into_owned()))
            }
            // fancy-regex cannot name a byte above 127, so such a Perl pattern has to do without look-around.
            _ if translation.backtracks && !translation.names_high_bytes => {
                let regex = fancy_regex::RegexBuilder::new(&translation.text)
                    .bytes_mode(if flags.bytes { BytesMode::Ascii } else { BytesMode::UnicodeBytes })
                    .case_insensitive(flags.ignore_case)
                    .backtrack_limit(usize::MAX)
                    .build();
                Engine::Backtracking(Box::new(regex.map_err(invalid)?))
            }
            _ => Engine::Automata {
                first: Automaton::new(&translation.text, flags, MatchKind::LeftmostFirst)?,
                longest: OnceCell::new(),
            },
        };
        Ok(Self { engine, translation, flags, repeats_empty_group: OnceCell::new() })
    }

    /// As they are written: with `Flags::ignore_case`, a match may hold them in another case.
    pub fn required(&self) -> Option<Required> {
        Required::of(&self.tree()?)
    }

    fn tree(&self) -> Option<Hir> {
        let config = syntax::Config::new().utf8(false).unicode(!self.flags.bytes);
        syntax::parse_with(&self.translation.text, &config).ok()
    }

    /// How many groups a POSIX pattern has, not counting the whole match.
    pub fn group_count(&self) -> usize {
        self.translation.groups
    }

    /// Whether it has to be tried on one line at a time, since it may not respect `Flags::line_end`.
    pub fn needs_single_lines(&self) -> bool {
        self.translation.backtracks || matches!(self.engine, Engine::Set(_))
    }

    #[inline]
    pub fn is_match(&self, text: &[u8]) -> Result<bool, Failure> {
        Ok(self.earliest_end(text, 0)?.is_some())
    }

    /// The end of some match that starts at or after `from`, with no later line than the first that has one.
    /// This is the cheapest search.
    pub fn earliest_end(&self, text: &[u8], from: usize) -> Result<Option<usize>, Failure> {
        match &self.engine {
            Engine::Automata { first, .. } => Ok(first.end(&Input::new(text).range(from..).earliest(true))),
            Engine::Backtracking(regex) => {
                Ok(regex.find_from_pos(text, from).map_err(Failure::new)?.map(|found| found.end()))
            }
            _ => Ok(self.find(text, from)?.map(|found| found.end)),
        }
    }

    /// The first match that starts at or after `from`. Anchors see all of `text`.
    pub fn find(&self, text: &[u8], from: usize) -> Result<Option<Range<usize>>, Failure> {
        match &self.engine {
            Engine::Set(texts) => Ok((from == 0 && texts.contains(text)).then_some(0..text.len())),
            Engine::Literal(finder) => {
                Ok(finder.find(&text[from..]).map(|at| from + at..from + at + finder.needle().len()))
            }
            Engine::Automata { first, longest } => {
                let found = first.regex.search_with(&mut first.cache.borrow_mut(), &Input::new(text).range(from..));
                let Some(mut found) = found.map(|found| found.range()) else { return Ok(None) };
                if self.translation.ambiguous && found.end < text.len() {
                    let rest = Input::new(text).range(found.start..).anchored(Anchored::Yes);
                    found.end = self.longest(longest)?.end(&rest).unwrap_or(found.end);
                }
                Ok(Some(found))
            }
            Engine::Backtracking(regex) => {
                let found = regex.find_from_pos(text, from).map_err(Failure::new)?;
                Ok(found.map(|found| found.start()..found.end()).inspect(|found| self.doubt(found.end, text)))
            }
        }
    }

    /// The backtracking engine stops at the first alternative that fits, where POSIX wants the longest.
    fn doubt(&self, end: usize, text: &[u8]) {
        if self.translation.overlaps && self.flags.syntax != Syntax::Perl && end < text.len() {
            notice::give(format_args!("with a back-reference, the first alternative wins, not the longest"));
        }
    }

    /// As `find`, and fills `groups`.
    pub fn captures(&self, text: &[u8], from: usize, groups: &mut Groups) -> Result<Option<Range<usize>>, Failure> {
        groups.0.clear();
        groups.0.resize(2 * self.group_count() + 2, None);
        match &self.engine {
            Engine::Literal(_) | Engine::Set(_) => {
                return Ok(self.find(text, from)?.inspect(|found| groups.set(0, found.clone())));
            }
            Engine::Automata { first, .. } if !self.translation.ambiguous => {
                first.groups(&Input::new(text).range(from..), groups);
            }
            Engine::Automata { first, longest } => {
                let Some(found) = self.find(text, from)? else { return Ok(None) };
                if *self.repeats_empty_group.get_or_init(|| self.tree().as_ref().is_some_and(repeats_empty_group)) {
                    notice::give(format_args!(
                        "a repeated group that can be empty may capture another part than GNU's"
                    ));
                }
                let exact = Input::new(text).range(found.clone()).anchored(Anchored::Yes);
                first.groups(&exact, groups);
                if groups.get(0) != Some(found) {
                    self.longest(longest)?.groups(&exact, groups);
                }
            }
            Engine::Backtracking(regex) => {
                let Some(found) = regex.captures_from_pos(text, from).map_err(Failure::new)? else { return Ok(None) };
                for index in 0..=self.group_count() {
                    if let Some(group) = found.get(index) {
                        groups.set(index, group.start()..group.end());
                    }
                }
                self.doubt(groups.get(0).map_or(0, |found| found.end), text);
            }
        }
        Ok(groups.get(0))
    }

    /// The matches that a global substitution replaces.
    pub fn matches<'a>(&'a self, text: &'a [u8]) -> Matches<'a> {
        Matches { pattern: self, text, from: 0, last_end: None }
    }

    fn longest<'a>(&self, cell: &'a OnceCell<Box<Automaton>>) -> Result<&'a Automaton, Failure> {
        if let Some(automaton) = cell.get() {
            return Ok(automaton);
        }
        let automaton = Automaton::new(&self.translation.text, self.flags, MatchKind::All)?;
        Ok(cell.get_or_init(|| automaton))
    }
}

pub struct Matches<'a> {
    pattern: &'a Pattern,
    text: &'a [u8],
    from: usize,
    last_end: Option<usize>,
}

impl Matches<'_> {
    /// Fills `groups`, if given. An empty match that touches the one before it does not count.
    #[inline]
    pub fn next(&mut self, mut groups: Option<&mut Groups>) -> Result<Option<Range<usize>>, Failure> {
        while self.from <= self.text.len() {
            let found = match &mut groups {
                Some(groups) => self.pattern.captures(self.text, self.from, groups)?,
                None => self.pattern.find(self.text, self.from)?,
            };
            let Some(found) = found else { break };
            self.from = found.end;
            if found.is_empty() {
                self.from += if self.pattern.flags.bytes { 1 } else { char_length(&self.text[found.end..]) };
            }
            if self.last_end.replace(found.end) != Some(found.end) {
                return Ok(Some(found));
            }
        }
        Ok(None)
    }
}

fn invalid(reason: impl std::fmt::Display) -> Failure {
    Failure::new(format!("invalid regular expression: {reason}"))
}
