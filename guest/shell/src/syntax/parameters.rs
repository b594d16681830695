//! The grammar of `${...}`.

use super::parser::{Parsed, Parser};
use super::words::{End, Mode, name_length, subscript_end};
use super::{Operator, Parameter, Part};
use crate::text::show;

/// The length of the variable's name, the number or the special character that `text` starts with.
fn parameter_length(text: &[u8]) -> usize {
    match text {
        [b'0'..=b'9', ..] => text.iter().take_while(|byte| byte.is_ascii_digit()).count(),
        [b'$', b'{' | b'(' | b'\'', ..] => 0,
        [b'@' | b'*' | b'#' | b'?' | b'-' | b'$' | b'!', ..] => 1,
        _ => name_length(text),
    }
}

fn holds(text: &[u8], piece: &str) -> bool {
    memchr::memmem::find(text, piece.as_bytes()).is_some()
}

/// The fault that bash has with this as an offset, a length or a subscript.
pub(super) fn fault_in_number(text: &[u8]) -> Option<&'static str> {
    (holds(text, "<(") || holds(text, ">(")).then_some("`<(` and `>(` in an offset or a subscript")
}

/// The fault that bash has with this as the word of a quoted `${name-word}`.
fn fault_in_default(word: &[u8]) -> Option<&'static str> {
    let runs_on = |at: usize| {
        let (name, rest) = word[at + 1..].split_at(name_length(&word[at + 1..]));
        let next = rest.iter().find(|byte| **byte != b'"');
        !name.is_empty()
            && rest.starts_with(b"\"")
            && next.is_some_and(|byte| byte.is_ascii_alphanumeric() || *byte == b'_')
    };
    if memchr::memchr_iter(b'$', word).any(runs_on) {
        return Some("a name that only quotes end, in a quoted default");
    }
    (holds(word, "\\ ") && (holds(word, "$@") || holds(word, "@]") || holds(word, "{@")))
        .then_some("an escaped space beside a list, in a quoted default")
}

impl Parser {
    /// Reads from the `{` to the `}`.
    pub(super) fn parameter(&mut self, mode: Mode) -> Parsed<Part> {
        let start = self.at;
        self.at += 1;
        let splices = std::mem::take(&mut self.splices);
        let parameter = self.parameter_body(mode);
        self.splices = splices;
        let parameter = parameter?;
        let is_whole = self.peek() == Some(b'}');
        self.parts(Mode::Plain, End::Operand(b'}'))?;
        self.at += 1;
        Ok(match parameter.filter(|_| is_whole) {
            Some(Parameter { name, subscript: None, indirect: false, operator: Operator::None, .. }) => {
                Part::Variable(name)
            }
            Some(parameter) => Part::Parameter(Box::new(parameter)),
            None => Part::Bad(format!("${}: bad substitution", show(&self.text[start..self.at]))),
        })
    }

    fn parameter_body(&mut self, mode: Mode) -> Parsed<Option<Parameter>> {
        // `#` and `!` are parameters themselves, unless another follows.
        let after = self.rest().get(1..).unwrap_or_default();
        let following = parameter_length(after);
        let is_length =
            following > 0 && (name_length(after) > 0 || after.get(following) == Some(&b'}')) && self.eat("#");
        let names_one = following > 0 && !matches!(self.rest(), [_, b'-' | b'$' | b'!', ..]);
        let indirect = !is_length && names_one && self.eat("!");
        let (length, is_variable) = (parameter_length(self.rest()), name_length(self.rest()) > 0);
        if length == 0 || matches!(self.rest(), [b'#', b'/' | b'%' | b'=' | b'+', b'}', ..]) {
            return Ok(None);
        }
        let name = self.rest()[..length].to_vec();
        self.at += length;
        let has_subscript = is_variable && subscript_end(self.rest()).is_some_and(|end| end > 2);
        let subscript = if has_subscript { Some(self.subscript()?) } else { None };
        let is_all = subscript.as_ref().is_some_and(|word| matches!(&word.raw[..], b"@" | b"*"));
        if matches!(name[..], [b'#' | b'?' | b'-']) && matches!(self.peek(), Some(b'^' | b',' | b'~')) {
            return Ok(None);
        }
        let start = self.at;
        let mut operator = match self.rest() {
            _ if is_length => Some(Operator::Length),
            [b'}', ..] if indirect && is_all => Some(Operator::Keys),
            [b'@' | b'*', b'}', ..] if indirect && is_variable && !has_subscript => {
                Some(Operator::Names { star: !self.eat("@") && self.eat("*") })
            }
            _ => self.parameter_operator(mode)?,
        };
        if let (Some(Operator::Default { kind: b'=', word, .. }), Some(subscript)) = (&mut operator, &subscript)
            && ["++", "--", "=", "RANDOM"].iter().any(|sign| holds(&subscript.raw, sign))
        {
            word.push(Part::Fault("a subscript that changes something, in `${name[subscript]=word}`"));
        }
        let indirect = indirect && !matches!(operator, Some(Operator::Keys | Operator::Names { .. }));
        let is_slice = matches!(operator, Some(Operator::Slice { .. }));
        let text = &self.text[start..self.at];
        let is_default = matches!(operator, Some(Operator::Default { .. }));
        let in_subscript = subscript.as_ref().is_some_and(|word| word.raw.starts_with(b"$'"));
        let is_misread = ((is_default || holds(text, "${")) && self.misreads_quotes(text, mode))
            || (mode == Mode::Arithmetic
                && (in_subscript || (is_default && holds(text, "$'") && !holds(text, "${") && !holds(text, "$("))));
        let fault = is_misread.then_some("quotes inside quotes in a default, or `$'…'` in arithmetic");
        let fault = fault.or_else(|| is_slice.then(|| fault_in_number(text)).flatten());
        Ok(operator.map(|operator| Parameter { name, subscript, indirect, operator, fault }))
    }

    /// Whether bash loses its way in the quotations of this operator's default.
    fn misreads_quotes(&self, text: &[u8], mode: Mode) -> bool {
        let is_nested_key = holds(text, "['\"") || holds(text, "[\"'") || holds(text, "[\\\"");
        (holds(text, "$'") && holds(text, "\\'") && (!mode.is_plain() || self.is_quoted))
            || (self.is_in_document() && holds(text, "$\""))
            || (mode == Mode::Arithmetic && is_nested_key)
    }

    fn parameter_operator(&mut self, mode: Mode) -> Parsed<Option<Operator>> {
        let brace = End::Operand(b'}');
        let colon = matches!(self.rest(), [b':', b'-' | b'=' | b'?' | b'+', ..]) && self.eat(":");
        let kind = match self.peek() {
            Some(b'}') => return Ok(Some(Operator::None)),
            Some(kind) if b"-=?+#%/^,~:@".contains(&kind) => kind,
            _ => return Ok(None),
        };
        self.at += 1;
        let is_doubled = b"#%/^,~".contains(&kind) && self.peek() == Some(kind);
        self.at += usize::from(is_doubled);
        let start = self.at;
        Ok(Some(match kind {
            b'#' | b'%' => {
                Operator::Remove { suffix: kind == b'%', longest: is_doubled, pattern: self.parts(Mode::Plain, brace)? }
            }
            b'^' | b',' | b'~' => Operator::Case { kind, all: is_doubled, pattern: self.parts(Mode::Plain, brace)? },
            b'/' => {
                let anchor = self.peek().filter(|anchor| !is_doubled && b"#%".contains(anchor));
                self.at += usize::from(anchor.is_some());
                let mut pattern = Vec::new();
                if is_doubled && self.eat("/") {
                    pattern.push(Part::Text(b"/".to_vec()));
                }
                pattern.extend(self.parts(Mode::Plain, End::Operand(b'/'))?);
                self.eat("/");
                let kind = anchor.unwrap_or(if is_doubled { b'/' } else { 0 });
                Operator::Replace { kind, pattern, with: self.parts(Mode::Plain, brace)? }
            }
            b':' if self.peek() == Some(b'}') => return Ok(None),
            b':' => {
                let offset = self.expression(End::Operand(b':'))?;
                let length = if self.eat(":") { Some(self.expression(brace)?) } else { None };
                Operator::Slice { offset, length }
            }
            b'@' => {
                let Some(letter) = self.peek().filter(|letter| b"QEPAaUuLKk".contains(letter)) else { return Ok(None) };
                self.at += 1;
                Operator::Transform(letter)
            }
            _ => {
                let is_quoted = !mode.is_plain();
                // In arithmetic, a subscript in the word is guarded like any other.
                let mode = if is_quoted && mode != Mode::Arithmetic { Mode::QuotedOperand } else { mode };
                self.splices = self.is_quoted || (is_quoted && !self.is_in_document());
                let mut word = self.parts(mode, brace)?;
                let text = &self.text[start..self.at];
                word.extend(is_quoted.then(|| fault_in_default(text)).flatten().map(Part::Fault));
                Operator::Default { kind, colon, word }
            }
        }))
    }
}
