//! Brace expansion. As in bash, it works on a word's text, before anything else has been read in it.

use crate::syntax::Parser;
use crate::text::{Bytes, ends_in_escape};

const MAX_WORDS: usize = 10_000_000;
const MAX_DEPTH: usize = 100;

type Words = Result<Vec<Bytes>, String>;

pub fn expand(text: &[u8]) -> Words {
    expand_within(text, 0)
}

fn check(count: u128) -> Result<(), String> {
    if count > MAX_WORDS as u128 { Err(format!("braces give more than {MAX_WORDS} words")) } else { Ok(()) }
}

/// Each pair of braces that can be expanded, outermost only: the positions of its `{`, its own commas and its `}`.
fn pairs(text: &[u8]) -> Vec<Vec<usize>> {
    let (mut open, mut found, mut at) = (Vec::<(Vec<usize>, bool)>::new(), Vec::<Vec<usize>>::new(), 0);
    // For braces that hold `..`, only a backslash hides a comma.
    let commas: Vec<usize> = memchr::memchr_iter(b',', text).filter(|at| !ends_in_escape(&text[..*at])).collect();
    let has_comma = |start, end| commas.get(commas.partition_point(|at| *at < start)).is_some_and(|at| *at < end);
    let mut parser = Parser::new(text.to_vec(), 1);
    parser.extglob = true;
    // bash only counts the braces of a `${`, and pairs double quotes with no regard to those.
    let (mut hiding, mut is_quoted) = (0u32, false);
    while let Some(byte) = text.get(at) {
        match byte {
            b'"' => is_quoted = !is_quoted,
            _ if is_quoted => {}
            b'{' if hiding > 0 => hiding += 1,
            b'}' if hiding > 0 => hiding -= 1,
            b'$' if text.get(at + 1) == Some(&b'{') => (hiding, at) = (hiding + 1, at + 1),
            _ if hiding > 0 => {}
            // `{}` at the start of a word, or of what is left of it, is left to `find`.
            b'{' if text.get(at + 1) == Some(&b'}')
                && open.is_empty()
                && at == found.last().map_or(0, |marks| marks[marks.len() - 1] + 1) => {}
            b'{' => open.push((vec![at], false)),
            b',' => open.last_mut().into_iter().for_each(|(marks, _)| marks.push(at)),
            b'.' if matches!(text[at + 1..], [b'.', next, ..] if next != b'}') => {
                open.last_mut().into_iter().for_each(|(_, has_dots)| *has_dots = true);
            }
            // The outermost brace stays open until a comma or `..` has come.
            b'}' if matches!(&open[..], [(marks, false)] if marks.len() == 1) => {}
            b'}' => {
                let expands = |(marks, has_dots): &(Vec<usize>, bool)| {
                    let inner = &text[marks[0] + 1..at];
                    marks.len() > 1 || (*has_dots && (has_comma(marks[0], at) || range(inner).is_some()))
                };
                if let Some((mut marks, _)) = open.pop().filter(expands) {
                    while found.pop_if(|inner| inner[0] > marks[0]).is_some() {}
                    marks.push(at);
                    found.push(marks);
                }
            }
            _ => {}
        }
        let protects = !is_quoted || matches!(text[at..], [b'\\', ..] | [b'$', b'(', ..]);
        let unclosed = if *byte == b'\'' { text.len() } else { at + 1 };
        at = if protects { parser.protected_end(at).unwrap_or(unclosed) } else { at + 1 };
    }
    found
}

fn expand_within(text: &[u8], depth: usize) -> Words {
    if depth > MAX_DEPTH {
        return Err(format!("braces are nested more than {MAX_DEPTH} deep"));
    }
    let (mut factors, mut done, mut total) = (Vec::new(), 0, 1);
    for marks in pairs(text) {
        let mut choices = Vec::new();
        for ends in marks.windows(2) {
            let choice = &text[ends[0] + 1..ends[1]];
            match range(choice).filter(|_| marks.len() == 2) {
                Some(range) => choices = range.words()?,
                None => choices.extend(expand_within(choice, depth + 1)?),
            }
            check(total * choices.len() as u128)?;
        }
        total *= choices.len() as u128;
        factors.push((&text[done..marks[0]], choices));
        done = marks[marks.len() - 1] + 1;
    }
    let mut words = vec![Vec::new()];
    for (before, choices) in factors {
        words =
            words.iter().flat_map(|word| choices.iter().map(move |choice| [word, before, choice].concat())).collect();
    }
    words.iter_mut().for_each(|word| word.extend_from_slice(&text[done..]));
    Ok(words)
}

struct Range {
    first: i64,
    last: i64,
    step: u64,
    /// Nothing for letters.
    width: Option<usize>,
}

fn range(text: &[u8]) -> Option<Range> {
    let pieces: Vec<&str> = str::from_utf8(Some(text).filter(|text| text.len() < 256)?).ok()?.split("..").collect();
    let (first, last, step) = match pieces[..] {
        [first, last] => (first, last, 1),
        [first, last, step] => (first, last, step.parse::<i64>().ok()?.unsigned_abs().max(1)),
        _ => return None,
    };
    if let ([first], [last]) = (first.as_bytes(), last.as_bytes())
        && first.is_ascii_alphabetic()
        && last.is_ascii_alphabetic()
    {
        return Some(Range { first: (*first).into(), last: (*last).into(), step, width: None });
    }
    let is_padded = [first, last].iter().any(|end| matches!(end.as_bytes(), [b'0', _, ..] | [b'-', b'0', _, ..]));
    let width = Some(if is_padded { first.len().max(last.len()) } else { 0 });
    Some(Range { first: first.parse().ok()?, last: last.parse().ok()?, step, width })
}

impl Range {
    fn words(&self) -> Words {
        let steps = self.first.abs_diff(self.last) / self.step;
        check(u128::from(steps) + 1)?;
        let word = |index: u64| {
            let distance = (index * self.step).cast_signed();
            let value =
                self.first.wrapping_add(if self.first < self.last { distance } else { distance.wrapping_neg() });
            match (self.width, value as u8) {
                (Some(width), _) => format!("{value:0width$}").into_bytes(),
                (None, b'\\') => b"''".to_vec(),
                (None, b'`') => b"\\`".to_vec(),
                (None, letter) => vec![letter],
            }
        };
        Ok((0..=steps).map(word).collect())
    }
}
