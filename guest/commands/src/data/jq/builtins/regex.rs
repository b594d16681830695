//! Regular expressions, in the Perl dialect that jq has Oniguruma read.

use super::{Context, Table};
use crate::data::jq::object::Object;
use crate::data::jq::operators;
use crate::data::jq::value::{Fallible, Text, Value, fail};
use fancy_regex::{Regex, RegexBuilder};
use std::ops::Range;
use std::rc::Rc;

/// Patterns can come from the data, so the cache must not grow with it.
const CACHED: usize = 64;

pub const TABLE: Table = &[
    ("_test", 2, |context, input, given| {
        let (text, pattern) = prepare(context, &input, given)?;
        Ok(if pattern.skip_empty {
            !pattern.find(text)?.is_empty()
        } else {
            pattern.regex.is_match(text).map_err(failure)?
        }
        .into())
    }),
    ("_match", 2, |context, input, given| {
        let (text, pattern) = prepare(context, &input, given)?;
        pattern.describe(text)
    }),
    ("_edits", 2, |context, input, given| {
        let (text, pattern) = prepare(context, &input, given)?;
        pattern.edits(text)
    }),
    ("_split", 2, |context, input, given| {
        let (text, pattern) = prepare(context, &input, given)?;
        let (mut pieces, mut from) = (Vec::new(), 0);
        for found in pattern.find(text)? {
            pieces.push(&text[from..found.whole.start]);
            from = found.whole.end;
        }
        Ok(pieces.into_iter().chain([&text[from..]]).collect())
    }),
    ("_replace", 1, |_, input, edits| replace(input, &edits[0])),
];

#[derive(Default)]
pub struct Cache(Vec<Rc<Pattern>>);

struct Pattern {
    source: Text,
    flags: String,
    /// Whether it was compiled for a text that ends in a line break, before which `$` also matches.
    for_last_break: bool,
    regex: Regex,
    /// Of each group after the whole match.
    names: Vec<Option<Text>>,
    global: bool,
    skip_empty: bool,
}

/// In bytes.
struct Found {
    whole: Range<usize>,
    groups: Vec<Option<Range<usize>>>,
}

fn failure(error: fancy_regex::Error) -> Value {
    format!("Regex failure: {error}").into()
}

fn prepare<'a>(context: &mut Context, input: &'a Value, given: &[Value]) -> Fallible<(&'a str, Rc<Pattern>)> {
    let Some(text) = input.text() else { return input.refuse("cannot be matched, as it is not a string") };
    let Value::String(source) = &given[0] else { return given[0].refuse("is not a string") };
    let flags = match &given[1] {
        Value::Null => "",
        Value::String(flags) => flags,
        other => return other.refuse("is not a string"),
    };
    let (cache, for_last_break) = (&mut context.regexes.0, text.ends_with('\n'));
    let fits = |known: &&Rc<Pattern>| {
        known.source == *source && known.flags == flags && known.for_last_break == for_last_break
    };
    if let Some(known) = cache.iter().rev().find(fits) {
        return Ok((text, known.clone()));
    }
    let pattern = Rc::new(Pattern::new(source, flags, for_last_break)?);
    if cache.len() == CACHED {
        cache.remove(0);
    }
    cache.push(pattern.clone());
    Ok((text, pattern))
}

impl Pattern {
    fn new(source: &Text, flags: &str, for_last_break: bool) -> Fallible<Self> {
        let mut translated = String::new();
        for flag in flags.chars() {
            translated.push_str(match flag {
                'i' => "(?i)",
                'x' => "(?x)",
                'p' | 'm' => "(?s)",
                'g' | 'n' | 's' => "",
                'l' => return fail("the regex flag l (longest match) is not supported"),
                _ => return fail(format!("{flags} is not a valid modifier string")),
            });
        }
        translate(source, for_last_break, &mut translated);
        let regex = RegexBuilder::new(&translated).backtrack_limit(usize::MAX).build().map_err(failure)?;
        let names = regex.capture_names().skip(1).map(|name| name.map(|name| Rc::new(name.to_owned()))).collect();
        let (global, skip_empty) = (flags.contains('g'), flags.contains('n'));
        Ok(Self { source: source.clone(), flags: flags.to_owned(), for_last_break, regex, names, global, skip_empty })
    }

    fn find_from(&self, text: &str, from: usize) -> Result<Option<Found>, fancy_regex::Error> {
        if self.names.is_empty() {
            return Ok(self
                .regex
                .find_from_pos(text, from)?
                .map(|whole| Found { whole: whole.range(), groups: Vec::new() }));
        }
        Ok(self.regex.captures_from_pos(text, from)?.and_then(|captures| {
            let mut groups = captures.iter().map(|group| group.map(|group| group.range()));
            Some(Found { whole: groups.next()??, groups: groups.collect() })
        }))
    }

    /// Unlike the crate's own iterator, this allows an empty match right after another match.
    fn find(&self, text: &str) -> Fallible<Vec<Found>> {
        let (mut all, mut from) = (Vec::new(), 0);
        while from <= text.len() && (self.global || all.is_empty()) {
            let Some(found) = self.find_from(text, from).map_err(failure)? else { break };
            from = found.whole.end;
            if found.whole.is_empty() {
                from += text[from..].chars().next().map_or(1, char::len_utf8);
            }
            if !(self.skip_empty && found.whole.is_empty()) {
                all.push(found);
            }
        }
        Ok(all)
    }

    /// The objects of `match`, which count in code points.
    fn describe(&self, text: &str) -> Fallible {
        let (mut bytes, mut points) = (0, 0);
        let mut offset = |to: usize| {
            points = points + text[bytes.min(to)..to].chars().count() - text[to..bytes.max(to)].chars().count();
            bytes = to;
            points
        };
        let mut object = |range: Option<Range<usize>>, last: (&str, Value), is_group: bool| {
            let (at, part) = range.map_or((-1.0, None), |range| (offset(range.start) as f64, Some(&text[range])));
            let length = ("length", part.map_or(0, |part| part.chars().count()).into());
            let string = ("string", part.map(Value::from).unwrap_or_default());
            // jq orders the keys of an empty group differently.
            let swapped = is_group && part.is_none_or(str::is_empty);
            let (second, third) = if swapped { (string, length) } else { (length, string) };
            Value::object([("offset", at.into()), second, third, last])
        };
        let described = self.find(text)?.into_iter().map(|found| {
            let names = self.names.iter().map(|name| name.clone().map(Value::from).unwrap_or_default());
            let groups = found.groups.into_iter().zip(names).map(|(range, name)| object(range, ("name", name), true));
            let groups = groups.collect();
            object(Some(found.whole), ("captures", groups), false)
        });
        Ok(described.collect())
    }

    /// For each match, its first byte, its end and the object of its named groups.
    fn edits(&self, text: &str) -> Fallible {
        let edit = |found: Found| {
            let groups =
                found.groups.into_iter().map(|range| range.map(|range| text[range].into()).unwrap_or_default());
            let named: Object =
                self.names.iter().zip(groups).filter_map(|(name, group)| Some((name.clone()?, group))).collect();
            vec![found.whole.start.into(), found.whole.end.into(), named.into()]
        };
        Ok(self.find(text)?.into_iter().map(edit).collect())
    }
}

/// Each edit has a start, an end and its replacements. The nth result takes the nth replacement of every edit.
fn replace(input: Value, edits: &Value) -> Fallible {
    let text = input.text().unwrap_or_default();
    let (mut results, mut from) = (Vec::<Value>::new(), 0);
    let append = |at: usize, more: &Value, results: &mut Vec<Value>| {
        results.resize(results.len().max(at + 1), Value::Null);
        operators::add(std::mem::take(&mut results[at]), more).map(|longer| results[at] = longer)
    };
    for edit in edits.children()? {
        let Some([start, end, replacements]) = edit.items() else { continue };
        let gap = text.get(from..super::number(start)? as usize).unwrap_or_default();
        for (at, replacement) in replacements.children()?.enumerate() {
            append(at, &operators::add(gap.into(), replacement)?, &mut results)?;
        }
        from = super::number(end)? as usize;
    }
    for at in 0..results.len() {
        append(at, &text.get(from..).unwrap_or_default().into(), &mut results)?;
    }
    Ok(if results.is_empty() { vec![input] } else { results }.into())
}

/// Rewrites what fancy-regex would read differently.
fn translate(source: &str, for_last_break: bool, out: &mut String) {
    let (mut rest, mut in_class) = (source, false);
    while let Some(first) = rest.chars().next() {
        let mut length = first.len_utf8();
        match first {
            '\\' if rest[1..].starts_with('Q') => {
                let (quoted, after) = rest[2..].split_once("\\E").unwrap_or((&rest[2..], ""));
                out.push_str(&regex_syntax::escape(quoted));
                length = rest.len() - after.len();
            }
            '\\' => {
                length += rest[1..].chars().next().map_or(0, char::len_utf8);
                // In this dialect these are plain letters, not classes of hexadecimal digits.
                out.push_str(&rest[usize::from(matches!(&rest[1..length], "h" | "H" | "<" | ">"))..length]);
            }
            '[' if in_class => match posix_class(rest) {
                Some((taken, class)) => {
                    length = taken;
                    out.push_str(class);
                }
                None => out.push_str("\\["),
            },
            '[' => {
                in_class = true;
                length += usize::from(rest[length..].starts_with('^'));
                out.push_str(&rest[..length]);
                if rest[length..].starts_with(']') {
                    length += 1;
                    out.push_str("\\]");
                }
            }
            // Next to a class of characters, a dash makes no range.
            '-' if in_class
                && ["\\w", "\\d", "\\s"].iter().any(|class| out.ends_with(class) || rest[1..].starts_with(class)) =>
            {
                out.push_str("\\-");
            }
            '{' if !in_class && rest.starts_with("{,") => out.push_str("\\{"),
            // These would be set operations, or vanish under the x flag.
            '&' | '~' | ' ' | '#' if in_class => out.push_str(&format!("\\x{:02x}", first as u32)),
            // The lookahead needs the slow engine, so it is used only where it can matter.
            '$' if !in_class && for_last_break => out.push_str("(?:$|(?=\\n\\z))"),
            _ => {
                in_class &= first != ']';
                out.push(first);
            }
        }
        rest = &rest[length..];
    }
}

/// Oniguruma's POSIX classes cover Unicode. Gives the length of the class in `text`, and what to put for it.
fn posix_class(text: &str) -> Option<(usize, &str)> {
    let name = text.strip_prefix("[:")?.split_once(":]")?.0;
    let length = name.len() + 4;
    let class = match name {
        "alpha" => "\\p{Alphabetic}",
        "alnum" => "\\p{Alphabetic}\\d",
        "upper" => "\\p{Uppercase}",
        "lower" => "\\p{Lowercase}",
        "digit" => "\\d",
        "space" => "\\s",
        "word" => "\\w",
        "blank" => "\\t\\p{Zs}",
        "punct" => "\\p{P}\\p{S}",
        "cntrl" => "\\p{Cc}",
        "print" => "[^\\p{Cc}\\p{Cn}]",
        "graph" => "[^\\s\\p{Cc}\\p{Cn}]",
        _ => &text[..length],
    };
    Some((length, class))
}
