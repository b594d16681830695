//! What `-k` says: which part of a line, ordered how.

use crate::text::lines;
use sys::common::{Failure, Options};

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Kind {
    #[default]
    Text,
    Number,
    General,
    Human,
    Month,
    Version,
    Random,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub struct Style {
    pub kind: Kind,
    pub dictionary: bool,
    pub printable: bool,
    pub fold_case: bool,
    pub reverse: bool,
    skip_blanks_at_start: bool,
    skip_blanks_at_end: bool,
    /// Two kinds were asked for. That is an error only if a key has this style.
    conflict: bool,
}

impl Style {
    /// The style that the options outside `-k` give.
    pub fn of(options: &Options) -> Result<Self, Failure> {
        let mut style = Self::default();
        for (name, value) in &options.given {
            let letter = match (*name, value.as_deref()) {
                ("sort", Some("general-numeric")) => "g",
                ("sort", Some("human-numeric")) => "h",
                ("sort", Some("month")) => "M",
                ("sort", Some("numeric")) => "n",
                ("sort", Some("random")) => "R",
                ("sort", Some("version")) => "V",
                ("sort", Some(other)) => return Err(Failure::new(format!("invalid argument '{other}' for --sort"))),
                _ => name,
            };
            if let [letter] = letter.as_bytes() {
                style.add(*letter);
            }
        }
        style.skip_blanks_at_end = style.skip_blanks_at_start;
        Ok(style)
    }

    /// False if `letter` is no ordering option.
    fn add(&mut self, letter: u8) -> bool {
        match letter {
            b'b' => self.skip_blanks_at_start = true,
            b'd' => self.dictionary = true,
            b'f' => self.fold_case = true,
            b'i' => self.printable = true,
            b'r' => self.reverse = true,
            b'g' => self.set_kind(Kind::General),
            b'h' => self.set_kind(Kind::Human),
            b'M' => self.set_kind(Kind::Month),
            b'n' => self.set_kind(Kind::Number),
            b'R' => self.set_kind(Kind::Random),
            b'V' => self.set_kind(Kind::Version),
            _ => return false,
        }
        true
    }

    fn set_kind(&mut self, kind: Kind) {
        self.conflict |= self.kind != Kind::Text && self.kind != kind;
        self.kind = kind;
    }

    pub fn is_plain(self) -> bool {
        self == Self { reverse: self.reverse, ..Self::default() }
    }

    fn checked(self) -> Result<Self, Failure> {
        let is_textual = matches!(self.kind, Kind::Text | Kind::Version | Kind::Random);
        if self.conflict || (!is_textual && (self.dictionary || self.printable)) {
            return Err(Failure::new("the ordering options are incompatible"));
        }
        Ok(self)
    }
}

#[derive(Clone, Copy, Default)]
struct Position {
    /// Counted from 0.
    field: usize,
    /// Bytes into the field. At a key's end, 0 means all of it.
    offset: usize,
}

pub struct Key {
    start: Position,
    end: Option<Position>,
    pub style: Style,
}

impl Key {
    pub fn whole_line(style: Style) -> Result<Self, Failure> {
        Ok(Self { start: Position::default(), end: None, style: style.checked()? })
    }

    /// Reads `F[.C][OPTS][,F[.C][OPTS]]`. A key with no options of its own takes the `inherited` ones.
    pub fn parse(text: &str, inherited: Style) -> Result<Self, Failure> {
        let invalid =
            || Failure::new(format!("invalid key '{text}': expected F[.C][OPTS][,F[.C][OPTS]], counted from 1"));
        let (first, second) = text.split_once(',').map_or((text, None), |(first, second)| (first, Some(second)));
        let mut style = Style::default();
        let (field, character, letters) = position(first).ok_or_else(invalid)?;
        let start = Position { field, offset: character.unwrap_or(1).checked_sub(1).ok_or_else(invalid)? };
        let mut known = letters.bytes().all(|letter| style.add(letter));
        let mut end = None;
        if let Some(second) = second {
            let (field, character, letters) = position(second).ok_or_else(invalid)?;
            end = Some(Position { field, offset: character.unwrap_or(0) });
            style.skip_blanks_at_end = letters.contains('b');
            known &= letters.bytes().all(|letter| letter == b'b' || style.add(letter));
        }
        if !known {
            return Err(invalid());
        }
        Ok(Self { start, end, style: if style == Style::default() { inherited } else { style }.checked()? })
    }

    #[inline]
    pub fn find<'a>(&self, line: &'a [u8], separator: Option<u8>) -> &'a [u8] {
        let field_end = |at: usize| match separator {
            Some(byte) => lines::find_near(byte, &line[at..]).map_or(line.len(), |length| at + length),
            None => at + lines::blank_field(&line[at..]),
        };
        let skip_fields = |mut at: usize, count: usize| {
            for _ in 0..count {
                at = field_end(at) + usize::from(separator.is_some());
                if at >= line.len() {
                    return line.len();
                }
            }
            at
        };
        let within = |at: usize, skip_blanks: bool, offset: usize| {
            let blanks = if skip_blanks { lines::span(&line[at..], lines::is_blank) } else { 0 };
            (at + blanks).saturating_add(offset).min(line.len())
        };
        let first_field = skip_fields(0, self.start.field);
        let end = self.end.map_or(line.len(), |end| {
            let last_field = match end.field.checked_sub(self.start.field) {
                Some(further) => skip_fields(first_field, further),
                None => skip_fields(0, end.field),
            };
            if end.offset == 0 {
                field_end(last_field)
            } else {
                within(last_field, self.style.skip_blanks_at_end, end.offset)
            }
        });
        line.get(within(first_field, self.style.skip_blanks_at_start, self.start.offset)..end).unwrap_or_default()
    }
}

/// The field from 0, the character if there is one, and the letters that follow.
fn position(text: &str) -> Option<(usize, Option<usize>, &str)> {
    let (field, rest) = number(text)?;
    let field = field.checked_sub(1)?;
    let Some(rest) = rest.strip_prefix('.') else { return Some((field, None, rest)) };
    number(rest).map(|(character, letters)| (field, Some(character), letters))
}

fn number(text: &str) -> Option<(usize, &str)> {
    let (digits, rest) = text.split_at(lines::span(text.as_bytes(), |byte| byte.is_ascii_digit()));
    (!digits.is_empty()).then(|| (digits.parse().unwrap_or(usize::MAX), rest))
}
