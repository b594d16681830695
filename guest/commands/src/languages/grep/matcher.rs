//! Finds the matching lines of a block.

use super::settings::Settings;
use memchr::memmem::Finder;
use memchr::{memchr, memrchr};
use std::ops::Range;
use sys::common::Failure;

/// Each word costs a pass over the text, and one pass of the regex engine costs about as much as this many.
const MOST_WORDS: usize = 6;

pub struct Matcher<'a> {
    settings: &'a Settings,
    /// A matching line holds one of these. The regex crate's own search for several words, or for one in any case, has
    /// no SIMD version for WebAssembly; the search for one exact word has.
    words: Vec<Finder<'static>>,
    exact: bool,
    /// For each word, where in the block it next occurs, if that has been looked up. Empty if the words are of no use.
    ahead: Vec<Option<usize>>,
    /// The block in lower case, for `-i`.
    lowered: Vec<u8>,
}

impl<'a> Matcher<'a> {
    pub fn new(settings: &'a Settings) -> Self {
        let required = settings.pattern.required().filter(|required| {
            let useful = required.words.len() > 1 || settings.ignore_case || settings.pattern.needs_single_lines();
            let plain =
                |word: &Vec<u8>| !word.contains(&settings.line_end) && (word.is_ascii() || !settings.ignore_case);
            useful && required.words.len() <= MOST_WORDS && required.shortest() > 1 && required.words.iter().all(plain)
        });
        let (mut words, exact) = required.map(|required| (required.words, required.exact)).unwrap_or_default();
        if settings.ignore_case {
            words.iter_mut().for_each(|word| word.make_ascii_lowercase());
        }
        let words = words.iter().map(|word| Finder::new(word).into_owned()).collect();
        Self { settings, words, exact, ahead: Vec::new(), lowered: Vec::new() }
    }

    pub fn start(&mut self, block: &[u8]) {
        self.ahead.clear();
        if self.settings.ignore_case {
            if self.words.is_empty() || !block.is_ascii() {
                return;
            }
            self.lowered.clear();
            self.lowered.extend(block.iter().map(u8::to_ascii_lowercase));
        }
        self.ahead.resize(self.words.len(), None);
    }

    /// The first matching line from `from` on, with its line break.
    pub fn next(&mut self, block: &[u8], mut from: usize) -> Result<Option<Range<usize>>, Failure> {
        let Settings { pattern, line_end, .. } = self.settings;
        while from < block.len() {
            let (candidate, certain) = if !self.ahead.is_empty() {
                (self.next_word(block, from), self.exact)
            } else if pattern.needs_single_lines() {
                (Some(from), false)
            } else {
                // No match holds a line break, so one search can cover all the lines.
                (pattern.earliest_end(self.settings.content(block), from)?, true)
            };
            let Some(at) = candidate else { break };
            let start = memrchr(*line_end, &block[from..at]).map_or(from, |before| from + before + 1);
            from = memchr(*line_end, &block[at..]).map_or(block.len(), |length| at + length + 1);
            if certain || pattern.is_match(self.settings.content(&block[start..from]))? {
                return Ok(Some(start..from));
            }
        }
        Ok(None)
    }

    fn next_word(&mut self, block: &[u8], from: usize) -> Option<usize> {
        let text = if self.settings.ignore_case { &self.lowered } else { block };
        let mut first = text.len();
        for (word, ahead) in self.words.iter().zip(&mut self.ahead) {
            let known = ahead.filter(|at| *at >= from);
            let at = known.unwrap_or_else(|| word.find(&text[from..]).map_or(text.len(), |at| from + at));
            (*ahead, first) = (Some(at), first.min(at));
        }
        (first < text.len()).then_some(first)
    }
}
