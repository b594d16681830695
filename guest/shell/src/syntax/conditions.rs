//! The grammar between `[[` and `]]`.

use super::parser::{Parsed, Parser};
use super::words::{End, push_text};
use super::{Condition, Part, Word};
use crate::text::is_one_of;

pub fn is_unary_test(word: &[u8]) -> bool {
    matches!(word, [b'-', letter] if b"abcdefghknoprstuvwxzGLNORS".contains(letter))
}

pub fn is_binary_test(word: &[u8]) -> bool {
    matches!(word, b"=" | b"==" | b"!=" | b"<" | b">" | b"-nt" | b"-ot" | b"-ef")
        || matches!(word, b"-eq" | b"-ne" | b"-lt" | b"-le" | b"-gt" | b"-ge")
}

/// For an operand that is a name or an expression: a subscript in it is to be expanded only once.
fn with_subscripts(word: Word) -> Word {
    let is_nested = !word.raw.starts_with(b"$") && (word.raw.ends_with(b"]]") || word.raw.ends_with(b"]]\""));
    let mut parts = gather_subscripts(word.parts, false);
    parts.extend(is_nested.then_some(Part::Fault("a subscript inside another in `[[`")));
    Word { parts, ..word }
}

fn gather_subscripts(parts: Vec<Part>, is_quoted: bool) -> Vec<Part> {
    // `start` is where the outermost bracket that is open stands in `out`.
    let (mut out, mut start, mut open) = (Vec::new(), 0, 0u32);
    for part in parts {
        let text = match part {
            Part::Text(text) => text,
            Part::Double(inner) if open == 0 => {
                out.push(Part::Double(gather_subscripts(inner, true)));
                continue;
            }
            // In `"m[\"$key\"]"`, these quotes are the subscript's own.
            Part::Quoted(text) if is_quoted && open > 0 && text == b"\"" => continue,
            other => {
                out.push(other);
                continue;
            }
        };
        for byte in text {
            match (byte, open) {
                (b'[', 0) => {
                    start = out.len();
                    out.push(Part::Quoted(vec![byte]));
                }
                (b']', 1) => {
                    let inner = out.drain(start..).skip(1).collect();
                    out.push(Part::Subscript(inner));
                }
                _ => push_text(&mut out, &[byte]),
            }
            open = (open + u32::from(byte == b'[')).saturating_sub((byte == b']').into());
        }
    }
    out
}

impl Parser {
    pub(super) fn test(&mut self) -> Parsed<Condition> {
        let condition = self.any()?;
        self.expect("]]").map(|()| condition)
    }

    fn any(&mut self) -> Parsed<Condition> {
        self.joined("||", Condition::Any, |parser| {
            parser.joined("&&", Condition::All, |parser| parser.nested(Self::term))
        })
    }

    fn joined(
        &mut self,
        operator: &str,
        join: fn(Vec<Condition>) -> Condition,
        operand: fn(&mut Self) -> Parsed<Condition>,
    ) -> Parsed<Condition> {
        let mut operands = Vec::new();
        while operands.is_empty() || self.eat_operator(operator) {
            operands.push(operand(self)?);
            self.skip_lines();
        }
        Ok(if operands.len() == 1 { operands.remove(0) } else { join(operands) })
    }

    fn operand(&mut self, end: End) -> Parsed<Word> {
        self.skip_blanks();
        let word = if self.token() == b"]]" { None } else { self.word(end)? };
        word.ok_or_else(|| self.unexpected())
    }

    fn term(&mut self) -> Parsed<Condition> {
        self.skip_lines();
        if self.eat_operator("(") {
            let inner = self.any()?;
            return self.expect(")").map(|()| Condition::Group(Box::new(inner)));
        } else if self.eat_word("!") {
            return Ok(Condition::Not(Box::new(self.nested(Self::term)?)));
        }
        let left = self.operand(End::Word)?;
        if is_unary_test(&left.raw) {
            let (letter, operand) = (left.raw[1], self.operand(End::Word)?);
            return Ok(Condition::Unary(letter, if letter == b'v' { with_subscripts(operand) } else { operand }));
        }
        self.skip_blanks();
        let operator = self.operator().map_or(self.token(), str::as_bytes).to_vec();
        if is_one_of(&operator, "]] && || )") {
            return Ok(Condition::Unary(b'n', left));
        } else if !is_binary_test(&operator) && operator != b"=~" {
            return Err(self.error("syntax error: conditional binary operator expected".to_owned()));
        }
        self.at += operator.len();
        let end = match &operator[..] {
            b"=~" => End::Regex,
            b"=" | b"==" | b"!=" => End::Pattern,
            _ => End::Word,
        };
        let right = self.operand(end)?;
        if is_one_of(&operator, "-eq -ne -lt -le -gt -ge") {
            return Ok(Condition::Binary(with_subscripts(left), operator, with_subscripts(right)));
        }
        Ok(Condition::Binary(left, operator, right))
    }
}
