//! `expr`.

use num_bigint::BigInt;
use num_traits::{ToPrimitive, Zero};
use sys::common::pattern::{Flags, Groups, Pattern, Syntax};
use sys::common::{Failure, Outcome, Output};
use sys::process::Process;

/// From the loosest to the tightest.
const LEVELS: [&[&str]; 6] =
    [&["|"], &["&"], &["<", "<=", "=", "==", "!=", ">=", ">"], &["+", "-"], &["*", "/", "%"], &[":"]];
const MAX_DEPTH: usize = 100;

struct Parser<'a> {
    words: &'a [String],
    depth: usize,
}

pub async fn run(process: &Process, out: &mut Output) -> Outcome {
    let mut parser = Parser { words: &process.args, depth: 0 };
    parser.accept(&["--"]);
    let value = parser.level(0, true)?;
    if let Some(word) = parser.words.first() {
        return Err(Failure::new(format!("syntax error: unexpected argument '{word}'")));
    }
    out.push(format!("{value}\n").as_bytes());
    Ok(i32::from(is_null(&value)))
}

fn integer(text: &str) -> Option<BigInt> {
    text.strip_prefix('-').unwrap_or(text).bytes().all(|byte| byte.is_ascii_digit()).then(|| text.parse().ok())?
}

fn is_null(value: &str) -> bool {
    value.is_empty() || integer(value).is_some_and(|number| number.is_zero())
}

impl<'a> Parser<'a> {
    fn next(&mut self) -> Result<&'a str, Failure> {
        self.words.split_off_first().map(String::as_str).ok_or_else(|| Failure::new("syntax error: missing argument"))
    }

    fn accept(&mut self, choices: &[&str]) -> Option<&'a str> {
        self.words.first().filter(|word| choices.contains(&word.as_str())).and_then(|_| self.next().ok())
    }

    /// The side of `|` or `&` that does not count is read but not evaluated.
    fn level(&mut self, level: usize, counts: bool) -> Result<String, Failure> {
        let Some(operators) = LEVELS.get(level) else { return self.term(counts) };
        let mut left = self.level(level + 1, counts)?;
        while let Some(operator) = self.accept(operators) {
            let is_settled = operator == if is_null(&left) { "&" } else { "|" };
            let right = self.level(level + 1, counts && !is_settled)?;
            if counts {
                left = apply(left, operator, right)?;
            }
        }
        Ok(left)
    }

    fn term(&mut self, counts: bool) -> Result<String, Failure> {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return Err(Failure::new(format!("expression nests deeper than {MAX_DEPTH}")));
        }
        let value = match self.next()? {
            "+" => self.next()?.to_owned(),
            "(" => {
                let value = self.level(0, counts)?;
                self.accept(&[")"]).map(|_| value).ok_or_else(|| Failure::new("syntax error: expecting ')'"))?
            }
            ")" => return Err(Failure::new("syntax error: unexpected ')'")),
            "length" => self.term(counts)?.chars().count().to_string(),
            "match" => search(&self.term(counts)?, &self.term(counts)?)?,
            "index" => {
                let (text, wanted) = (self.term(counts)?, self.term(counts)?);
                text.chars().position(|c| wanted.contains(c)).map_or(0, |at| at + 1).to_string()
            }
            "substr" => {
                let count = |text: String| integer(&text)?.to_usize();
                let (text, start, length) = (self.term(counts)?, count(self.term(counts)?), count(self.term(counts)?));
                let range = start.and_then(|start| start.checked_sub(1)).zip(length);
                range.map_or(String::new(), |(skipped, length)| text.chars().skip(skipped).take(length).collect())
            }
            word => word.to_owned(),
        };
        self.depth -= 1;
        Ok(value)
    }
}

fn apply(left: String, operator: &str, right: String) -> Result<String, Failure> {
    let numbers = integer(&left).zip(integer(&right));
    let order = numbers.as_ref().map_or_else(|| left.cmp(&right), |(left, right)| left.cmp(right));
    let truth = |holds| u8::from(holds).to_string();
    Ok(match (operator, numbers) {
        ("|", _) => [left, right].into_iter().find(|value| !is_null(value)).unwrap_or_else(|| truth(false)),
        ("&", _) => Some(left).filter(|left| !is_null(left) && !is_null(&right)).unwrap_or_else(|| truth(false)),
        (":", _) => search(&left, &right)?,
        ("<", _) => truth(order.is_lt()),
        ("<=", _) => truth(order.is_le()),
        ("=" | "==", _) => truth(order.is_eq()),
        ("!=", _) => truth(order.is_ne()),
        (">=", _) => truth(order.is_ge()),
        (">", _) => truth(order.is_gt()),
        (_, None) => return Err(Failure::new("non-integer argument")),
        ("+", Some((left, right))) => (left + right).to_string(),
        ("-", Some((left, right))) => (left - right).to_string(),
        ("*", Some((left, right))) => (left * right).to_string(),
        (_, Some((_, right))) if right.is_zero() => return Err(Failure::new("division by zero")),
        ("/", Some((left, right))) => (left / right).to_string(),
        (_, Some((left, right))) => (left % right).to_string(),
    })
}

fn search(text: &str, source: &str) -> Result<String, Failure> {
    let pattern = Pattern::new(source.as_bytes(), Flags { syntax: Syntax::Basic, ..Flags::default() })?;
    let mut groups = Groups::default();
    let found = pattern.captures(text.as_bytes(), 0, &mut groups)?.filter(|found| found.start == 0);
    let slice = |range: Option<std::ops::Range<usize>>| range.and_then(|range| text.get(range)).unwrap_or("");
    Ok(match source.contains("\\(") {
        true => slice(found.and(groups.get(1))).to_owned(),
        false => slice(found).chars().count().to_string(),
    })
}
