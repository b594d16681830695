//! The tokens of a date as `date -d` reads it.

use crate::time::{MONTHS, WEEKDAYS};

#[derive(Clone, Copy)]
pub struct Number {
    pub value: i64,
    pub digits: usize,
    pub negative: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Unit {
    Months(i64),
    Days(i64),
    Seconds(i64),
}

#[derive(Clone, Copy)]
pub enum Token {
    Unsigned(Number),
    Signed(Number),
    /// With a fraction. The nanoseconds are never negative.
    Fractional {
        seconds: i64,
        nanoseconds: i64,
    },
    Month(i64),
    Weekday(i64),
    Ordinal(i64),
    Unit(Unit),
    /// `yesterday`, `now` and their like, in days.
    Shift(i64),
    /// `ago` is -1, `hence` 1.
    Direction(i64),
    /// The hours that `am` or `pm` adds.
    Meridian(i64),
    /// Seconds east of Greenwich.
    Zone(i64),
    Daylight,
    Mark(char),
}

const ORDINALS: [&str; 13] = [
    "this", "first", "", "third", "fourth", "fifth", "sixth", "seventh", "eighth", "ninth", "tenth", "eleventh",
    "twelfth",
];

/// Minutes east of Greenwich, and the abbreviations that GNU date takes to mean that.
const ZONES: [(i64, &str); 23] = [
    (0, "gmt ut utc wet z"),
    (60, "west bst wat cet met mez"),
    (120, "cest mest mesz eet cat sast"),
    (180, "eest eat msk"),
    (240, "msd"),
    (330, "ist"),
    (480, "sgt"),
    (540, "kst jst"),
    (600, "gst"),
    (720, "nzst"),
    (780, "nzdt"),
    (-120, "brst"),
    (-150, "ndt"),
    (-180, "art brt adt clst"),
    (-210, "nst"),
    (-240, "ast clt edt"),
    (-300, "est cdt"),
    (-360, "cst mdt"),
    (-420, "mst pdt"),
    (-480, "pst akdt"),
    (-540, "akst hadt"),
    (-600, "hst hast"),
    (-720, "sst"),
];

/// `local` gives the offset for an abbreviation of the user's own zone, which comes before the usual meaning.
pub fn split(mut text: &str, local: &dyn Fn(&str) -> Option<i64>) -> Option<Vec<Token>> {
    let mut tokens = Vec::new();
    loop {
        text = text.trim_ascii_start();
        let Some(first) = text.chars().next() else { return Some(tokens) };
        let after = &text[first.len_utf8()..];
        match first {
            '0'..='9' if matches!(tokens.last(), Some(Token::Mark('.'))) => {
                tokens.push(number(&mut take(&mut text, |c| c.is_ascii_digit()), None)?);
            }
            '0'..='9' => tokens.push(number(&mut text, None)?),
            '+' | '-' => {
                // A sign before anything but a number is only a separator.
                text = after.trim_ascii_start();
                if text.starts_with(|c: char| c.is_ascii_digit()) {
                    tokens.push(number(&mut text, Some(first))?);
                }
            }
            'a'..='z' | 'A'..='Z' => {
                let letters = take(&mut text, |c| c.is_ascii_alphabetic() || c == '.');
                tokens.push(word(&letters.to_ascii_lowercase(), local)?);
            }
            '(' => {
                let mut depth = 0;
                take(&mut text, |c| {
                    depth += i32::from(c == '(') - i32::from(c == ')');
                    depth > 0
                });
                text = text.strip_prefix(')').unwrap_or(text);
            }
            _ => {
                tokens.push(Token::Mark(first));
                text = after;
            }
        }
    }
}

fn take<'a>(text: &mut &'a str, mut wanted: impl FnMut(char) -> bool) -> &'a str {
    let (taken, rest) = text.split_at(text.find(|c| !wanted(c)).unwrap_or(text.len()));
    *text = rest;
    taken
}

fn number(text: &mut &str, sign: Option<char>) -> Option<Token> {
    let (digits, negative) = (take(text, |c| c.is_ascii_digit()), sign == Some('-'));
    let value = digits.parse::<i64>().ok()? * if negative { -1 } else { 1 };
    let mut rest = text.strip_prefix(['.', ',']).unwrap_or_default();
    let fraction = take(&mut rest, |c| c.is_ascii_digit());
    // A second point makes it a date, such as 24.12.2024.
    if fraction.is_empty() || rest.starts_with('.') {
        let number = Number { value, digits: digits.len(), negative };
        return Some(if sign.is_some() { Token::Signed(number) } else { Token::Unsigned(number) });
    }
    *text = rest;
    let nanoseconds: i64 = format!("{fraction:0<9.9}").parse().ok()?;
    Some(match negative && nanoseconds > 0 {
        true => Token::Fractional { seconds: value - 1, nanoseconds: 1_000_000_000 - nanoseconds },
        false => Token::Fractional { seconds: value, nanoseconds },
    })
}

fn word(word: &str, local: &dyn Fn(&str) -> Option<i64>) -> Option<Token> {
    let short = word.strip_suffix('.').unwrap_or(word);
    let among = |names: &[&str]| {
        let fits = |name: &&str| name.eq_ignore_ascii_case(word) || name[..3].eq_ignore_ascii_case(short);
        names.iter().position(fits).map(|at| at as i64)
    };
    Some(match word {
        "am" | "a.m." => Token::Meridian(0),
        "pm" | "p.m." => Token::Meridian(12),
        "sept" => Token::Month(9),
        "tues" => Token::Weekday(2),
        "wednes" => Token::Weekday(3),
        "thur" | "thurs" => Token::Weekday(4),
        "yesterday" => Token::Shift(-1),
        "today" | "now" => Token::Shift(0),
        "tomorrow" => Token::Shift(1),
        "last" => Token::Ordinal(-1),
        "next" => Token::Ordinal(1),
        "ago" => Token::Direction(-1),
        "hence" => Token::Direction(1),
        "dst" => Token::Daylight,
        "t" => Token::Mark('T'),
        _ => (among(&MONTHS).map(|at| Token::Month(at + 1)))
            .or_else(|| among(&WEEKDAYS).map(Token::Weekday))
            .or_else(|| unit(word.strip_suffix('s').unwrap_or(word)).map(Token::Unit))
            .or_else(|| ORDINALS.iter().position(|name| *name == word).map(|at| Token::Ordinal(at as i64)))
            .or_else(|| local(word).or_else(|| zone(&word.replace('.', ""))).map(Token::Zone))?,
    })
}

fn unit(singular: &str) -> Option<Unit> {
    Some(match singular {
        "year" => Unit::Months(12),
        "month" => Unit::Months(1),
        "fortnight" => Unit::Days(14),
        "week" => Unit::Days(7),
        "day" => Unit::Days(1),
        "hour" => Unit::Seconds(3600),
        "minute" | "min" => Unit::Seconds(60),
        "second" | "sec" => Unit::Seconds(1),
        _ => return None,
    })
}

fn zone(name: &str) -> Option<i64> {
    ZONES.iter().find(|(_, names)| names.split(' ').any(|known| known == name)).map(|(minutes, _)| minutes * 60)
}
