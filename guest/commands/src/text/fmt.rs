//! `fmt`: fills paragraphs, choosing the line breaks that cost least by the weights that GNU's has.

use super::lines::{self, Files};
use sys::common::{Failure, Options, Outcome, Output};
use sys::process::Process;

const OPTIONS: &str = "w|width= g|goal= s|split-only u|uniform-spacing";
const MAX_WIDTH: usize = 2500;

#[derive(Default)]
struct Word<'a> {
    text: &'a [u8],
    /// The blanks after it.
    space: usize,
    ends_sentence: bool,
}

impl Word<'_> {
    fn has_period(&self) -> bool {
        let closers = self.text[1..].iter().rev().take_while(|byte| b")]'\"".contains(byte)).count();
        b".?!".contains(&self.text[self.text.len() - 1 - closers])
    }
}

struct Filler {
    width: usize,
    goal: usize,
    is_uniform: bool,
    /// The input has had a tab, so the output may.
    has_tabs: bool,
}

pub async fn run(process: &Process, out: &mut Output) -> Outcome {
    let mut words = process.args.clone();
    if let Some(old) = words.first_mut().filter(|word| matches!(word.as_bytes(), [b'-', b'0'..=b'9', ..])) {
        old.insert(1, 'w');
    }
    let options = Options::parse_words(&process.name, &words, OPTIONS)?;
    let goal: Option<usize> = options.number("g")?;
    let width = options.number("w")?.or(goal.map(|goal| goal.saturating_add(10))).unwrap_or(75);
    if width > MAX_WIDTH || goal.is_some_and(|goal| goal > width) {
        return Err(Failure::new("invalid width"));
    }
    let mut files = Files::new(process, &options);
    while let Some(mut input) = files.next(out).await? {
        let goal = goal.unwrap_or(width * 187 / 200);
        let mut filler = Filler { width, goal, is_uniform: options.has("u"), has_tabs: false };
        let text = input.read_all().await?;
        let mut lines = lines::split(&text, b'\n').peekable();
        while let Some(line) = lines.next() {
            let mut words = Vec::new();
            let indent = filler.read(line, &mut words);
            let goes_on = |next: &&[u8]| matches!(advance(next, 0), (column, [_, ..]) if column == indent);
            while let Some(next) = lines.next_if(|next| !words.is_empty() && !options.has("s") && goes_on(next)) {
                filler.read(next, &mut words);
            }
            filler.write(&mut words, indent, &mut out.buffer);
            out.drain().await?;
        }
    }
    Ok(files.status)
}

/// The column after the blanks that `text` starts with, and what follows them.
fn advance(text: &[u8], column: usize) -> (usize, &[u8]) {
    let (blanks, rest) = text.split_at(lines::span(text, |byte| matches!(byte, b' ' | b'\t')));
    (blanks.iter().fold(column, |column, byte| if *byte == b'\t' { column / 8 * 8 + 8 } else { column + 1 }), rest)
}

impl Filler {
    /// Adds a line's words, and gives its indentation.
    fn read<'a>(&mut self, line: &'a [u8], words: &mut Vec<Word<'a>>) -> usize {
        self.has_tabs |= line.contains(&b'\t');
        let (indent, mut rest) = advance(line, 0);
        let mut column = indent;
        while !rest.is_empty() {
            let (text, after) =
                rest.split_at(1 + lines::span(&rest[1..], |byte| !matches!(byte, b' ' | b'\t'..=b'\r')));
            let end = column + text.len();
            (column, rest) = advance(after, end);
            let mut word = Word { text, space: column - end, ends_sentence: false };
            word.ends_sentence = word.has_period() && (rest.is_empty() || word.space > 1);
            if rest.is_empty() || self.is_uniform {
                word.space = 1 + usize::from(word.ends_sentence);
            }
            words.push(word);
        }
        indent
    }

    /// What it costs to begin a line with this word.
    fn start_cost(words: &[Word<'_>], at: usize) -> i64 {
        let (word, before) = (&words[at], |back| at.checked_sub(back).map(|at| &words[at]));
        let over = |weight: i64, word: &Word<'_>| weight / (word.text.len() as i64 + 2);
        let after_last = match before(1) {
            Some(last) if last.has_period() => {
                if last.ends_sentence {
                    -2500
                } else {
                    360_000
                }
            }
            Some(last) if last.text.last().is_some_and(u8::is_ascii_punctuation) => -1600,
            Some(last) if before(2).is_some_and(|earlier| earlier.ends_sentence) => over(40_000, last),
            _ => 0,
        };
        let own =
            if b"(['`\"".contains(&word.text[0]) { -1600 } else { i64::from(word.ends_sentence) * over(22_500, word) };
        4900 + after_last + own
    }

    fn write(&self, words: &mut [Word<'_>], indent: usize, out: &mut Vec<u8>) {
        let Some(last) = words.last_mut() else { return out.push(b'\n') };
        last.ends_sentence = true;
        // For a line that starts at each word: the least cost from there on, the next line's first word, its length.
        let mut best = vec![(0i64, words.len(), 0usize); words.len() + 1];
        let squared = |a: usize, b: usize| (10 * a.abs_diff(b) as i64).pow(2);
        for start in (0..words.len()).rev() {
            let (mut length, mut least) = (indent + words[start].text.len(), (i64::MAX, 0, 0));
            for next in start + 1..=words.len() {
                let (onward, after, next_length) = best[next];
                let ragged = if after == words.len() { 0 } else { squared(length, next_length) / 2 };
                let cost = onward + if next == words.len() { 0 } else { squared(self.goal, length) + ragged };
                least = if cost < least.0 { (cost, next, length) } else { least };
                length += words[next - 1].space + words.get(next).map_or(0, |word| word.text.len());
                if length > self.width {
                    break;
                }
            }
            best[start] = (least.0 + Self::start_cost(words, start), least.1, least.2);
        }
        let mut start = 0;
        while start < words.len() {
            let (mut column, mut gap) = (0, indent);
            for word in &words[start..best[start].1] {
                let target = column + gap;
                if self.has_tabs && column + 1 < target / 8 * 8 {
                    out.resize(out.len() + target / 8 - column / 8, b'\t');
                    column = target / 8 * 8;
                }
                out.resize(out.len() + target - column, b' ');
                out.extend_from_slice(word.text);
                (column, gap) = (target + word.text.len(), word.space);
            }
            out.push(b'\n');
            start = best[start].1;
        }
    }
}
