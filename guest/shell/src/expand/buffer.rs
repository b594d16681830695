//! A word while it is being expanded: its bytes, and how each stretch of them was quoted.

use crate::quoting::push_guarded;
use crate::text::{Bytes, characters};

pub const PATTERN_BYTES: &[u8] = b"\\*?[]!^-+@()|:/";

#[derive(Clone, Copy, PartialEq)]
pub enum Mark {
    /// Stands for itself. Even an empty stretch makes a field.
    Quoted,
    /// Written in the script: it can be a pattern, but is not split.
    Bare,
    /// The result of an unquoted expansion.
    Split,
    /// An empty stretch that ends a field, between the items of `"$@"`.
    Break,
}

/// What a word is expanded for, where that changes how its lists are joined.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Purpose {
    #[default]
    Other,
    /// The value of an assignment, or a here-string.
    Value,
    /// The word of `"${name=word}"`.
    QuotedValue,
    /// The value in `([index]=value)`, unless the array is associative.
    Item,
    /// A pattern of `case` or of `${name^pattern}`, where the items of a `"$@"` stay apart.
    Pattern,
    Document,
}

#[derive(Default)]
pub struct Buffer {
    bytes: Bytes,
    /// Where each stretch ends.
    stretches: Vec<(usize, Mark)>,
    /// The word may become several fields.
    pub splits: bool,
    /// A `$@` with no items stood in the double quotes at hand, which then make no field by themselves.
    pub has_vanished: bool,
    pub purpose: Purpose,
    /// A `$@` or a `${name[@]}` has been expanded.
    pub has_list: bool,
    /// Such a list has had an empty item among others, in double quotes.
    pub has_gap: bool,
    /// How many operators have made a new value for it.
    pub changes: u32,
}

#[derive(Default)]
pub struct Field {
    pub text: Bytes,
    /// The same with what was quoted escaped, if the word may be a pattern.
    pub pattern: Bytes,
}

/// `$IFS`.
pub struct Separators<'a> {
    pub text: &'a [u8],
    pub by_bytes: bool,
}

impl Separators<'_> {
    pub fn is_blank(character: &[u8]) -> bool {
        matches!(character, [b' ' | b'\t'..=b'\r'])
    }

    #[inline]
    pub fn holds(&self, character: &[u8]) -> bool {
        match character {
            [byte] if byte.is_ascii() => self.text.contains(byte),
            _ => characters(self.text, self.by_bytes).any(|separator| separator == character),
        }
    }
}

impl Buffer {
    pub fn for_fields() -> Self {
        Self { splits: true, ..Self::default() }
    }

    pub fn with_purpose(purpose: Purpose) -> Self {
        Self { purpose, ..Self::default() }
    }

    pub fn push(&mut self, bytes: &[u8], mark: Mark) {
        // Room for a short word at once saves growing it several times.
        self.bytes.reserve(if self.bytes.capacity() == 0 { bytes.len().max(32) } else { 0 });
        self.bytes.extend_from_slice(bytes);
        match self.stretches.last_mut() {
            Some((end, last)) if *last == mark => *end = self.bytes.len(),
            _ => self.stretches.push((self.bytes.len(), mark)),
        }
    }

    /// As `push`, but nothing makes no field.
    pub fn add(&mut self, bytes: &[u8], mark: Mark) {
        if !bytes.is_empty() {
            self.push(bytes, mark);
        }
    }

    /// Drops all but the first item of a `"$@"`.
    pub fn keep_first_field(&mut self) {
        if let Some(at) = self.stretches.iter().position(|(_, mark)| *mark == Mark::Break) {
            self.bytes.truncate(self.stretches[at].0);
            self.stretches.truncate(at);
        }
    }

    pub fn len(&self) -> usize {
        self.bytes.len()
    }

    pub fn into_text(self) -> Bytes {
        self.bytes
    }

    pub fn stretches(&self) -> impl Iterator<Item = (&[u8], Mark)> {
        let mut start = 0;
        self.stretches.iter().map(move |(end, mark)| (&self.bytes[std::mem::replace(&mut start, *end)..*end], *mark))
    }

    /// With a backslash before each quoted byte of `special`.
    pub fn escaped(&self, special: &[u8]) -> Bytes {
        let mut out = Vec::with_capacity(self.bytes.len());
        for (bytes, mark) in self.stretches() {
            push_guarded(&mut out, bytes, if mark == Mark::Quoted { special } else { b"" });
        }
        out
    }

    /// Whether it has not even an empty quotation.
    pub fn is_empty(&self) -> bool {
        self.stretches.is_empty()
    }

    pub fn may_be_pattern(&self) -> bool {
        let is_wild = |bytes: &[u8]| bytes.iter().any(|byte| matches!(byte, b'*' | b'?' | b'[' | b'('));
        self.stretches().any(|(bytes, mark)| mark != Mark::Quoted && is_wild(bytes))
    }

    /// Whether it is one field as it stands, whatever the separators are.
    pub fn is_whole(&self) -> bool {
        !self.stretches.is_empty() && self.stretches.iter().all(|(_, mark)| matches!(mark, Mark::Quoted | Mark::Bare))
    }

    pub fn fields(&self, separators: &Separators<'_>, with_patterns: bool) -> Vec<Field> {
        // Blanks that have ended a field are one separator together with a following character such as `:`.
        let (mut fields, mut field, mut after_blanks) = (Vec::new(), None::<Field>, false);
        let extend = |field: &mut Option<Field>, bytes: &[u8], special: &[u8]| {
            let field = field.get_or_insert_default();
            field.text.extend_from_slice(bytes);
            if with_patterns {
                push_guarded(&mut field.pattern, bytes, special);
            }
        };
        for (bytes, mark) in self.stretches() {
            match mark {
                Mark::Quoted => extend(&mut field, bytes, PATTERN_BYTES),
                Mark::Bare => extend(&mut field, bytes, b""),
                Mark::Break => {
                    fields.extend(field.take());
                    after_blanks = false;
                }
                Mark::Split => {
                    for character in characters(bytes, separators.by_bytes) {
                        if !separators.holds(character) {
                            extend(&mut field, character, b"");
                        } else if let Some(ended) = field.take() {
                            fields.push(ended);
                            after_blanks = Separators::is_blank(character);
                        } else if !Separators::is_blank(character) && !std::mem::take(&mut after_blanks) {
                            fields.push(Field::default());
                        }
                    }
                }
            }
        }
        fields.extend(field);
        fields
    }
}
