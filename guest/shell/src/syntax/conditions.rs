//! The grammar between `[[` and `]]`.

use super::parser::{Parsed, Parser};
use super::words::End;
use super::{Condition, Word};
use crate::text::is_one_of;

pub fn is_unary_test(word: &[u8]) -> bool {
    matches!(word, [b'-', letter] if b"abcdefghknoprstuvwxzGLNORS".contains(letter))
}

pub fn is_binary_test(word: &[u8]) -> bool {
    matches!(word, b"=" | b"==" | b"!=" | b"<" | b">" | b"-nt" | b"-ot" | b"-ef")
        || matches!(word, b"-eq" | b"-ne" | b"-lt" | b"-le" | b"-gt" | b"-ge")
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
            return Ok(Condition::Unary(left.raw[1], self.operand(End::Word)?));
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
        Ok(Condition::Binary(left, operator, right))
    }
}
