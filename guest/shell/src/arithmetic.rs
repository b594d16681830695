//! Arithmetic on 64-bit integers. An expression is evaluated as it is read, since its text is known only once expanded.

use crate::options::NOUNSET;
use crate::state::{Flow, Shell, Stop};
use crate::syntax::{name_length, subscript_end};
use crate::text::{digits, show};
use crate::variables::{Key, Target};

/// Parentheses, operators and variables that hold expressions all recurse on the native stack.
pub const MAX_DEPTH: u32 = 400;
const ASSIGNMENTS: [&str; 11] = ["=", "+=", "-=", "*=", "/=", "%=", "<<=", ">>=", "&=", "^=", "|="];

struct Evaluator<'a> {
    shell: &'a mut Shell,
    text: &'a [u8],
    at: usize,
    /// Where the last operand or operator began.
    token: usize,
    /// It is in a branch that is not taken, so it reads and changes nothing.
    is_skipping: bool,
}

/// A variable or an array's item.
struct Place<'a> {
    target: Target<'a>,
    key: Option<Key>,
}

impl Shell {
    pub fn arithmetic(&mut self, text: &[u8]) -> Flow<i64> {
        if matches!(text, [b'1'..=b'9', ..] | b"0") && text.len() < 19 && text.iter().all(u8::is_ascii_digit) {
            return Ok(text.iter().fold(0, |value, digit| value * 10 + i64::from(digit - b'0')));
        }
        let mut evaluator = Evaluator { shell: self, text, at: 0, token: 0, is_skipping: false };
        if evaluator.rest().is_empty() {
            return Ok(0);
        }
        let value = evaluator.sequence()?;
        match evaluator.rest() {
            [] => Ok(value),
            [b'=', ..] | [b'%'..=b'/' | b'^' | b'|', b'=', ..] => {
                Err(evaluator.error_here("attempted assignment to non-variable"))
            }
            [first, ..] if first.is_ascii_alphanumeric() || b"_():!~".contains(first) => {
                Err(evaluator.error_here("syntax error in expression"))
            }
            _ => Err(evaluator.error_here("syntax error: invalid arithmetic operator")),
        }
    }
}

/// The binary operator that `text` starts with, and how tightly it binds.
fn binary_operator(text: &[u8]) -> Option<(&'static str, u8)> {
    Some(match text {
        [b'|', b'|', ..] => ("||", 1),
        [b'&', b'&', ..] => ("&&", 2),
        [b'=', b'=', ..] => ("==", 6),
        [b'!', b'=', ..] => ("!=", 6),
        [b'<', b'=', ..] => ("<=", 7),
        [b'>', b'=', ..] => (">=", 7),
        [_, b'=', ..] => return None,
        [b'<', b'<', ..] => ("<<", 8),
        [b'>', b'>', ..] => (">>", 8),
        [b'*', b'*', ..] => ("**", 11),
        [b'|', ..] => ("|", 3),
        [b'^', ..] => ("^", 4),
        [b'&', ..] => ("&", 5),
        [b'<', ..] => ("<", 7),
        [b'>', ..] => (">", 7),
        [b'+', ..] => ("+", 9),
        [b'-', ..] => ("-", 9),
        [b'*', ..] => ("*", 10),
        [b'/', ..] => ("/", 10),
        [b'%', ..] => ("%", 10),
        _ => return None,
    })
}

fn power(mut base: i64, mut exponent: i64) -> i64 {
    let mut result = 1i64;
    while exponent > 0 {
        result = if exponent & 1 == 1 { result.wrapping_mul(base) } else { result };
        (base, exponent) = (base.wrapping_mul(base), exponent >> 1);
    }
    result
}

/// `10`, `010`, `0x10` or `2#10`.
fn constant(text: &[u8]) -> Result<i64, &'static str> {
    let (base, digits) = match (text, memchr::memchr(b'#', text)) {
        ([b'0', ..], Some(_)) => return Err("invalid number"),
        (_, Some(at)) if at + 1 == text.len() => return Err("invalid integer constant"),
        (_, Some(at)) => (constant(&text[..at])?, &text[at + 1..]),
        ([b'0', b'x' | b'X', rest @ ..], _) => (16, rest),
        ([b'0', rest @ ..], _) => (8, rest),
        _ => (10, text),
    };
    if !(2..=64).contains(&base) {
        return Err("invalid arithmetic base");
    }
    digits.iter().try_fold(0i64, |value, byte| {
        let digit = i64::from(match byte {
            b'0'..=b'9' => byte - b'0',
            b'a'..=b'z' => byte - b'a' + 10,
            b'A'..=b'Z' => byte - b'A' + if base <= 36 { 10 } else { 36 },
            b'@' => 62,
            b'_' => 63,
            _ => return Err("invalid number"),
        });
        if digit < base { Ok(value.wrapping_mul(base).wrapping_add(digit)) } else { Err("value too great for base") }
    })
}

impl<'a> Evaluator<'a> {
    /// What is left after any blanks.
    fn rest(&mut self) -> &'a [u8] {
        while matches!(self.text.get(self.at), Some(b' ' | b'\t' | b'\n')) {
            self.at += 1;
        }
        &self.text[self.at..]
    }

    fn eat(&mut self, token: &str) -> bool {
        // Tokens are too short to be worth a call of `memcmp`.
        let mut rest = self.rest().iter();
        let found = token.bytes().all(|byte| rest.next() == Some(&byte));
        if found {
            (self.token, self.at) = (self.at, self.at + token.len());
        }
        found
    }

    fn error(&self, message: &str) -> Stop {
        let token = show(&self.text[self.token..]);
        self.shell.fail_on(self.text.trim_ascii_start(), format_args!("{message} (error token is \"{token}\")"));
        self.shell.miscalculated.set(true);
        Stop::Fail(1)
    }

    fn error_here(&mut self, message: &str) -> Stop {
        if !self.rest().is_empty() {
            self.token = self.at;
        }
        self.error(message)
    }

    /// Evaluates an operand, or only reads it unless it `is_taken`.
    fn deeper(&mut self, is_taken: bool, operand: impl FnOnce(&mut Self) -> Flow<i64>) -> Flow<i64> {
        if self.shell.arithmetic_depth >= MAX_DEPTH {
            return Err(self.error("expression recursion level exceeded"));
        }
        let was_skipping = self.is_skipping;
        self.is_skipping |= !is_taken;
        self.shell.arithmetic_depth += 1;
        let value = operand(self);
        self.shell.arithmetic_depth -= 1;
        self.is_skipping = was_skipping;
        value
    }

    fn sequence(&mut self) -> Flow<i64> {
        loop {
            let value = self.assignment()?;
            if !self.eat(",") {
                return Ok(value);
            }
        }
    }

    fn assignment(&mut self) -> Flow<i64> {
        let rest = self.rest();
        let name = name_length(rest);
        let after = rest[name + subscript_end(&rest[name..]).unwrap_or(0)..].trim_ascii_start();
        let is_candidate = name > 0 && after.iter().take(3).any(|byte| *byte == b'=') && !after.starts_with(b"==");
        let operator = ASSIGNMENTS.iter().filter(|_| is_candidate).find(|known| after.starts_with(known.as_bytes()));
        let Some(operator) = operator else { return self.conditional() };
        let (name, subscript) = self.name()?;
        self.eat(operator);
        if *operator == "=" {
            let value = self.assigned()?;
            let place = self.place(name, subscript)?;
            return self.store(place, value);
        }
        let place = self.place(name, subscript)?;
        let (old, operand) = (self.load(place.as_ref())?, self.assigned()?);
        let value = self.apply(&operator[..operator.len() - 1], old, operand)?;
        self.store(place, value)
    }

    /// An assignment's value. bash reads one token further before it stores that, so an error there leaves the old one.
    fn assigned(&mut self) -> Flow<i64> {
        let value = self.deeper(true, Self::assignment)?;
        let (rest, at) = (self.rest(), self.at);
        match rest.first() {
            Some(next) if next.is_ascii_alphanumeric() || *next == b'_' => drop(self.unary()?),
            Some(next) if !b",:)(=!~+-".contains(next) && binary_operator(&rest[..1]).is_none() => {
                return Err(self.error_here("syntax error: invalid arithmetic operator"));
            }
            _ => {}
        }
        self.at = at;
        Ok(value)
    }

    fn conditional(&mut self) -> Flow<i64> {
        let test = self.binary(1)?;
        if !self.eat("?") {
            return Ok(test);
        }
        let first = self.deeper(test != 0, Self::sequence)?;
        if !self.eat(":") {
            return Err(self.error_here("`:' expected for conditional expression"));
        }
        let second = self.deeper(test == 0, Self::conditional)?;
        Ok(if test != 0 { first } else { second })
    }

    fn binary(&mut self, loosest: u8) -> Flow<i64> {
        let mut left = self.unary()?;
        while let Some((operator, level)) = binary_operator(self.rest()).filter(|(_, level)| *level >= loosest) {
            if let [b'+', b'+', after @ ..] | [b'-', b'-', after @ ..] = self.rest()
                && name_length(after.trim_ascii_start()) > 0
            {
                return Err(self.error_here("syntax error in expression"));
            }
            self.eat(operator);
            let is_taken = !(operator == "&&" && left == 0 || operator == "||" && left != 0);
            let right = self.deeper(is_taken, |this| this.binary(level + u8::from(operator != "**")))?;
            left = self.apply(operator, left, right)?;
        }
        Ok(left)
    }

    fn apply(&self, operator: &str, left: i64, right: i64) -> Flow<i64> {
        Ok(match operator.as_bytes() {
            b"/" | b"%" if right == 0 && self.is_skipping => 0,
            b"/" | b"%" if right == 0 => return Err(self.error("division by 0")),
            b"**" if right < 0 => return Err(self.error("exponent less than 0")),
            b"+" => left.wrapping_add(right),
            b"-" => left.wrapping_sub(right),
            b"*" => left.wrapping_mul(right),
            b"/" => left.wrapping_div(right),
            b"%" => left.wrapping_rem(right),
            b"**" => power(left, right),
            b"<<" => left.wrapping_shl(right as u32),
            b">>" => left.wrapping_shr(right as u32),
            b"&" => left & right,
            b"|" => left | right,
            b"^" => left ^ right,
            b"&&" => (left != 0 && right != 0).into(),
            b"||" => (left != 0 || right != 0).into(),
            b"==" => (left == right).into(),
            b"!=" => (left != right).into(),
            b"<" => (left < right).into(),
            b">" => (left > right).into(),
            b"<=" => (left <= right).into(),
            _ => (left >= right).into(),
        })
    }

    fn unary(&mut self) -> Flow<i64> {
        let rest = self.rest();
        match rest {
            [b'+', b'+', after @ ..] | [b'-', b'-', after @ ..] if name_length(after.trim_ascii_start()) > 0 => {
                self.at += 2;
                let (name, subscript) = self.name()?;
                let place = self.place(name, subscript)?;
                let value = self.load(place.as_ref())?.wrapping_add(if rest[0] == b'+' { 1 } else { -1 });
                let value = self.store(place, value)?;
                if self.eat("++") || self.eat("--") { Err(self.error("assignment requires lvalue")) } else { Ok(value) }
            }
            [sign @ (b'+' | b'-' | b'!' | b'~'), ..] => {
                (self.token, self.at) = (self.at, self.at + 1);
                let value = self.deeper(true, Self::unary)?;
                Ok(match sign {
                    b'-' => value.wrapping_neg(),
                    b'!' => (value == 0).into(),
                    b'~' => !value,
                    _ => value,
                })
            }
            [b'(', ..] => {
                self.eat("(");
                let value = self.deeper(true, Self::sequence)?;
                if self.eat(")") { Ok(value) } else { Err(self.error_here("missing `)'")) }
            }
            [b'0'..=b'9', ..] => {
                let length =
                    rest.iter().take_while(|byte| byte.is_ascii_alphanumeric() || b"#@_".contains(byte)).count();
                (self.token, self.at) = (self.at, self.at + length);
                constant(&rest[..length]).map_err(|message| {
                    self.text = &self.text[..self.at];
                    self.error(message)
                })
            }
            _ if name_length(rest) > 0 => {
                let (name, subscript) = self.name()?;
                let place = self.place(name, subscript)?;
                let value = self.load(place.as_ref())?;
                let step = if self.eat("++") { 1 } else { -i64::from(self.eat("--")) };
                if step != 0 {
                    self.store(place, value.wrapping_add(step))?;
                }
                Ok(value)
            }
            _ => Err(self.error_here("syntax error: operand expected")),
        }
    }

    fn name(&mut self) -> Flow<(&'a [u8], Option<&'a [u8]>)> {
        let rest = self.rest();
        let (name, after) = rest.split_at(name_length(rest));
        (self.token, self.at) = (self.at, self.at + name.len());
        if !after.starts_with(b"[") {
            return Ok((name, None));
        }
        let end = subscript_end(after)
            .or_else(|| Some(memchr::memchr(b']', after)? + 1))
            .ok_or_else(|| self.error("bad array subscript"))?;
        self.at += end;
        Ok((name, Some(&after[1..end - 1])))
    }

    /// Nothing while skipping, or for a subscript that can name no item, after which bash goes on.
    fn place(&mut self, name: &'a [u8], subscript: Option<&[u8]>) -> Flow<Option<Place<'a>>> {
        if self.is_skipping {
            return Ok(None);
        }
        let (target, mut key) = (self.shell.resolve(name), None);
        if let Some(subscript) = subscript.or(target.subscript.as_deref()) {
            self.deeper(true, |this| {
                let find = if this.shell.builtin == "let" { Shell::argument_key } else { Shell::raw_key };
                find(this.shell, &target, subscript).map(|found| key = Some(found)).map(|()| 0)
            })?;
        }
        if subscript == Some(b"") || key.as_ref().is_some_and(|key| self.shell.is_bad_key(&target, key)) {
            self.shell.grave(self.shell.fail_on(name, "bad array subscript"));
            return Ok(None);
        }
        Ok(Some(Place { target: Target { subscript: None, ..target }, key }))
    }

    fn load(&mut self, place: Option<&Place<'_>>) -> Flow<i64> {
        let Some(Place { target, key }) = place else { return Ok(0) };
        match self.shell.item(target, key.as_ref()) {
            Some(text) => self.deeper(true, |this| this.shell.arithmetic(&text)),
            None if self.shell.has(NOUNSET) && matches!(self.shell.value(target), crate::variables::Value::Unset) => {
                Err(self.shell.unbound(&target.name))
            }
            None => Ok(0),
        }
    }

    fn store(&mut self, place: Option<Place<'_>>, value: i64) -> Flow<i64> {
        place.map_or(Ok(()), |place| self.shell.assign(&place.target, place.key, digits(value), false)).map(|()| value)
    }
}
