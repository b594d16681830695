//! Translates POSIX regular expressions, with GNU's additions, into the regex crates' syntax.

use super::{Flags, Syntax, Translation};
use std::fmt::Write;

type Parsed<T> = Result<T, &'static str>;

/// POSIX's RE_DUP_MAX, as in glibc.
const MOST_REPEATS: u32 = 32767;

/// The byte that an escape such as `\t` or `\x41` stands for, and how much of `rest`, which follows the backslash,
/// it takes. The dialect is awk's or else sed's.
pub fn escaped_byte(rest: &[u8], awk: bool) -> Option<(u8, usize)> {
    let number = |skip: usize, radix: u32, most: usize| {
        let digits = rest[skip..].iter().take(most).map_while(|digit| char::from(*digit).to_digit(radix));
        let (value, count) = digits.fold((0, 0), |(value, count), digit| (value * radix + digit, count + 1));
        (count > 0).then_some((value as u8, skip + count))
    };
    let byte = match (rest.first()?, awk) {
        (b'a', _) => 7,
        (b'b', true) => 8,
        (b'f', _) => 12,
        (b'n', _) => b'\n',
        (b'r', _) => b'\r',
        (b't', _) => b'\t',
        (b'v', _) => 11,
        (b'x', _) => return number(1, 16, 2),
        (b'0'..=b'7', true) => return number(0, 8, 3),
        (b'o', false) => return number(1, 8, 3),
        (b'd', false) => return number(1, 10, 3),
        (b'c', false) => return rest.get(1).map(|letter| (letter.to_ascii_uppercase() ^ 0x40, 2)),
        _ => return None,
    };
    Some((byte, 1))
}

#[derive(Clone, Copy, PartialEq)]
enum Unit {
    /// ASCII that was written as itself, and so may be an operator.
    Bare(u8),
    Char(char),
    /// Not part of any character.
    Byte(u8),
}

impl Unit {
    fn code(self) -> u32 {
        match self {
            Self::Bare(byte) | Self::Byte(byte) => byte.into(),
            Self::Char(character) => character.into(),
        }
    }

    fn write(self, text: &mut String) {
        let _ = match self {
            Self::Bare(byte) if byte.is_ascii_alphanumeric() => text.write_char(byte.into()),
            Self::Char(character) if !character.is_ascii() => text.write_char(character),
            _ => write!(text, r"\x{:02X}", self.code()),
        };
    }
}

/// Resolves the escapes that stand for bytes, and then joins bytes into characters.
fn units(source: &[u8], flags: Flags) -> Vec<Unit> {
    let awk = flags.syntax == Syntax::Awk;
    let (mut bytes, mut bare) = (Vec::new(), Vec::new());
    let mut rest = source;
    while let [first, after @ ..] = rest {
        let escape = *first == b'\\' && (awk || flags.sed);
        if escape && let Some((byte, length)) = escaped_byte(after, awk) {
            bytes.push(byte);
            bare.push(false);
            rest = &after[length..];
        } else {
            let length = if escape { rest.len().min(2) } else { 1 };
            bytes.extend_from_slice(&rest[..length]);
            bare.resize(bytes.len(), flags.syntax != Syntax::Fixed);
            rest = &rest[length..];
        }
    }
    let (mut units, mut at) = (Vec::new(), 0);
    while at < bytes.len() {
        let (unit, length) = match bstr::decode_utf8(&bytes[at..]) {
            (Some(_), 1) if bare[at] => (Unit::Bare(bytes[at]), 1),
            (Some(character), length) if length == 1 || !flags.bytes => (Unit::Char(character), length),
            _ => (Unit::Byte(bytes[at]), 1),
        };
        units.push(unit);
        at += length;
    }
    units
}

pub fn translate(sources: &[&[u8]], flags: Flags) -> Parsed<Translation> {
    let several = sources.len() > 1;
    let literal = (!several).then(Vec::new);
    let mut result = Translation { ambiguous: several, overlaps: several, literal, ..Translation::default() };
    for (index, source) in sources.iter().enumerate() {
        if index > 0 {
            result.text.push('|');
        }
        let earlier_groups = result.groups;
        let units = units(source, flags);
        let (open, leads) = (Vec::new(), vec![vec![lead(&units)]]);
        Translator { rest: &units, flags, result: &mut result, earlier_groups, open, leads, last: Last::Nothing }
            .run()?;
    }
    Ok(result)
}

/// The letter, in lower case, with which every match of the alternative at hand must start, if that is plain to see.
fn lead(units: &[Unit]) -> Option<u8> {
    let is_optional = |next: &u8| b"*?{".contains(next);
    match units {
        [_, Unit::Bare(b'\\'), Unit::Bare(next), ..] | [_, Unit::Bare(next), ..] if is_optional(next) => None,
        [Unit::Bare(first), ..] if !br"\.[^$(){|*+?".contains(first) => Some(first.to_ascii_lowercase()),
        _ => None,
    }
}

/// What a repetition operator would apply to, with where that starts in the translation.
#[derive(Clone, Copy, PartialEq)]
enum Last {
    Nothing,
    Anchor,
    Single(usize),
    Compound(usize),
}

struct Translator<'a> {
    rest: &'a [Unit],
    flags: Flags,
    result: &'a mut Translation,
    earlier_groups: usize,
    /// Where each unclosed group starts.
    open: Vec<usize>,
    /// For the whole pattern and for each unclosed group, the `lead` of each alternative so far.
    leads: Vec<Vec<Option<u8>>>,
    last: Last,
}

impl Translator<'_> {
    fn next(&mut self) -> Option<Unit> {
        self.rest.split_off_first().copied()
    }

    fn sees(&self, text: &str) -> bool {
        self.rest.iter().copied().take(text.len()).eq(text.bytes().map(Unit::Bare))
    }

    fn eat(&mut self, text: &str) -> bool {
        let found = self.sees(text);
        if found {
            self.rest = &self.rest[text.len()..];
        }
        found
    }

    fn basic(&self) -> bool {
        self.flags.syntax == Syntax::Basic
    }

    fn run(mut self) -> Parsed<()> {
        const SWAPPED: &[u8] = b"(){|+?";
        let basic = self.basic();
        while let Some(unit) = self.next() {
            match unit {
                Unit::Bare(b'\\') => match self.next().ok_or("trailing backslash")? {
                    Unit::Bare(operator) if basic && SWAPPED.contains(&operator) => self.operator(operator)?,
                    Unit::Bare(letter) => self.escape(letter)?,
                    other => self.literal(other),
                },
                Unit::Bare(operator) if operator == b'*' || !basic && SWAPPED.contains(&operator) => {
                    self.operator(operator)?;
                }
                Unit::Bare(b'^') if !basic || self.last == Last::Nothing => self.line_anchor(r"\A", "(?m:^)"),
                Unit::Bare(b'$') if !basic || self.rest.is_empty() || self.sees(r"\)") || self.sees(r"\|") => {
                    self.line_anchor(r"\z", "(?m:$)");
                }
                Unit::Bare(b'.') if self.flags.line_end.is_none() => self.single("(?s:.)"),
                Unit::Bare(b'.') => self.class(true, ""),
                Unit::Bare(b'[') => self.bracket()?,
                _ => self.literal(unit),
            }
        }
        if self.open.is_empty() { Ok(()) } else { Err(r"unmatched ( or \(") }
    }

    fn push(&mut self, text: &str, last: Last) {
        self.result.literal = None;
        self.result.text += text;
        self.last = last;
    }

    fn single(&mut self, text: &str) {
        self.push(text, Last::Single(self.result.text.len()));
    }

    fn line_anchor(&mut self, of_text: &str, of_line: &str) {
        // The backtracking engine knows no other line end than a line feed.
        let lines = self.flags.line_end.is_some() && !self.result.backtracks || self.flags.line_end == Some(b'\n');
        self.push(if lines { of_line } else { of_text }, Last::Anchor);
    }

    fn literal(&mut self, unit: Unit) {
        let Translation { text, literal, .. } = self.result;
        self.last = Last::Single(text.len());
        let raw = matches!(unit, Unit::Byte(_)) && !self.flags.bytes;
        *text += if raw { "(?-u:" } else { "" };
        unit.write(text);
        *text += if raw { ")" } else { "" };
        match (literal, unit) {
            (Some(literal), Unit::Char(character)) => literal.extend(character.encode_utf8(&mut [0; 4]).bytes()),
            (Some(literal), Unit::Bare(byte) | Unit::Byte(byte)) => literal.push(byte),
            (None, _) => {}
        }
    }

    fn escape(&mut self, letter: u8) -> Parsed<()> {
        match letter {
            b'w' | b'W' => self.class(letter == b'W', r"\w"),
            b's' | b'S' => self.class(letter == b'S', self.named_class("space")?),
            b'b' => self.push(r"\b", Last::Anchor),
            b'y' if self.flags.syntax == Syntax::Awk => self.push(r"\b", Last::Anchor),
            b'B' => self.push(r"\B", Last::Anchor),
            b'<' => self.push(r"\<", Last::Anchor),
            b'>' => self.push(r"\>", Last::Anchor),
            b'`' if self.flags.sed => self.push(r"\A", Last::Anchor),
            b'\'' if self.flags.sed => self.push(r"\z", Last::Anchor),
            b'`' => self.line_anchor(r"\A", "(?m:^)"),
            b'\'' => self.line_anchor(r"\z", "(?m:$)"),
            b'1'..=b'9' if self.flags.syntax != Syntax::Awk => {
                let group = self.earlier_groups + usize::from(letter - b'0');
                if group > self.result.groups {
                    return Err("a back-reference names no group");
                }
                self.result.backtracks = true;
                self.single(&format!(r"(?:\{group})"));
            }
            _ => self.literal(Unit::Bare(letter)),
        }
        Ok(())
    }

    fn operator(&mut self, operator: u8) -> Parsed<()> {
        match operator {
            b'(' => {
                self.open.push(self.result.text.len());
                self.leads.push(vec![lead(self.rest)]);
                self.result.groups += 1;
                self.push("(", Last::Nothing);
            }
            b')' => match self.open.pop() {
                Some(start) => {
                    self.leads.pop();
                    self.push(")", Last::Compound(start));
                }
                None if self.basic() || self.flags.sed => return Err(r"unmatched ) or \)"),
                None => self.literal(Unit::Bare(operator)),
            },
            b'|' => {
                self.result.ambiguous = true;
                if let Some(leads) = self.leads.last_mut().filter(|_| !self.result.overlaps) {
                    let next = lead(self.rest);
                    self.result.overlaps = next.is_none() || leads.contains(&None) || leads.contains(&next);
                    leads.push(next);
                }
                self.push("|", Last::Nothing);
            }
            _ => self.repetition(operator)?,
        }
        Ok(())
    }

    fn repetition(&mut self, operator: u8) -> Parsed<()> {
        let misplaced = matches!(self.last, Last::Nothing | Last::Anchor);
        if misplaced && self.flags.sed && (!self.basic() || operator == b'{') {
            return Err("nothing to repeat");
        }
        let repeat = match operator {
            _ if misplaced && self.flags.syntax != Syntax::Extended => None,
            b'{' => self.interval()?,
            _ => Some(char::from(operator).to_string()),
        };
        match (repeat, self.last) {
            (None, _) => self.literal(Unit::Bare(operator)),
            (Some(repeat), Last::Single(start)) => self.push(&repeat, Last::Compound(start)),
            (Some(repeat), Last::Compound(start)) => {
                // Without the parentheses, `a+?` would be a lazy repetition.
                (self.result.ambiguous, self.result.overlaps) = (true, true);
                self.result.text.insert_str(start, "(?:");
                self.push(&format!("){repeat}"), Last::Compound(start));
            }
            (Some(_), Last::Nothing | Last::Anchor) => {}
        }
        Ok(())
    }

    /// None if the brace is an ordinary character.
    fn interval(&mut self) -> Parsed<Option<String>> {
        let before = self.rest;
        let least = self.number();
        let comma = self.eat(",");
        let most = if comma { self.number() } else { least };
        if !self.eat(if self.basic() { r"\}" } else { "}" }) || least.is_none() && !comma {
            self.rest = before;
            return if self.basic() || self.flags.sed { Err(r"invalid content of \{\}") } else { Ok(None) };
        }
        match (least.unwrap_or(0), most) {
            (least, most) if most.unwrap_or(least) > MOST_REPEATS => Err("too many repetitions"),
            (least, Some(most)) if least > most => Err(r"invalid content of \{\}"),
            (least, Some(most)) => Ok(Some(format!("{{{least},{most}}}"))),
            (least, None) => Ok(Some(format!("{{{least},}}"))),
        }
    }

    fn number(&mut self) -> Option<u32> {
        let mut value = None;
        while let [Unit::Bare(digit @ b'0'..=b'9'), rest @ ..] = self.rest {
            value = Some(value.unwrap_or(0u32).saturating_mul(10).saturating_add((digit - b'0').into()));
            self.rest = rest;
        }
        value
    }

    fn class(&mut self, negated: bool, members: &str) {
        let text = match (negated, self.flags.line_end) {
            (true, Some(end)) => format!(r"[^{members}\x{end:02X}]"),
            (true, None) => format!("[^{members}]"),
            (false, Some(end)) if !self.flags.sed => format!(r"[{members}&&[^\x{end:02X}]]"),
            (false, _) => format!("[{members}]"),
        };
        self.single(&text);
    }

    fn bracket(&mut self) -> Parsed<()> {
        let negated = self.eat("^");
        let length = self.rest.iter().position(|unit| *unit == Unit::Bare(b']')).unwrap_or(0);
        let bare_name = length > 2 && self.sees(":") && self.rest[length - 1] == Unit::Bare(b':');
        if bare_name && self.flags.syntax != Syntax::Awk {
            return Err("a character class is written [[:space:]], not [:space:]");
        }
        let mut members = String::new();
        while members.is_empty() || !self.eat("]") {
            if self.eat("[:") {
                let mut name = String::new();
                while !self.eat(":]") {
                    name.extend(char::from_u32(self.next().ok_or("unmatched [")?.code()));
                }
                members += self.named_class(&name)?;
                continue;
            }
            let low = self.member()?;
            low.write(&mut members);
            if !self.sees("-]") && self.eat("-") {
                let high = self.member()?;
                if high.code() < low.code() {
                    return Err("invalid range end");
                }
                members.push('-');
                high.write(&mut members);
            }
        }
        self.class(negated, &members);
        Ok(())
    }

    fn member(&mut self) -> Parsed<Unit> {
        let closing = [("[.", ".]"), ("[=", "=]")].into_iter().find(|(open, _)| self.eat(open)).map(|(_, close)| close);
        if self.flags.syntax == Syntax::Awk {
            self.eat("\\");
        }
        match self.next().ok_or("unmatched [")? {
            _ if closing.is_some_and(|closing| !self.eat(closing)) => Err("invalid collation character"),
            Unit::Byte(_) if !self.flags.bytes => Err("a bracket holds a byte that is not UTF-8; set LC_ALL=C"),
            unit => Ok(unit),
        }
    }

    fn named_class(&self, name: &str) -> Parsed<&'static str> {
        let (ascii, unicode) = match name {
            "upper" | "lower" if self.flags.ignore_case => return self.named_class("alpha"),
            "alpha" => ("[:alpha:]", r"\p{Alphabetic}[\d--0-9]"),
            "digit" => ("0-9", "0-9"),
            "xdigit" => ("0-9A-Fa-f", "0-9A-Fa-f"),
            "alnum" => ("[:alnum:]", r"\p{Alphabetic}\d"),
            "upper" => ("A-Z", r"\p{Uppercase}"),
            "lower" => ("a-z", r"\p{Lowercase}"),
            "space" => ("[:space:]", r"[\s&&[^\x{85}\x{A0}\x{2007}\x{202F}]]"),
            "blank" => ("[:blank:]", r"\t[\p{Zs}&&[^\x{A0}\x{2007}\x{202F}]]"),
            "punct" => ("[:punct:]", r"[^\p{Alphabetic}\d\s\p{Cc}]\x{A0}"),
            "print" => ("[:print:]", r"[^\p{Cc}\x{2028}\x{2029}]"),
            "graph" => ("[:graph:]", r"[^\p{Cc}\s]\x{A0}"),
            "cntrl" => ("[:cntrl:]", r"\p{Cc}\x{2028}\x{2029}"),
            _ => return Err("unknown character class"),
        };
        Ok(if self.flags.bytes { ascii } else { unicode })
    }
}
