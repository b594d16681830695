//! `print`, `printf` and `sprintf`.

use super::{Machine, Run};
use crate::languages::awk::number;
use crate::languages::awk::text::Text;
use crate::languages::awk::value::{Value, fatal};
use crate::languages::bytes::push;
use sys::common::format::Spec;

impl Machine<'_> {
    /// Pops `count` arguments.
    pub(super) fn print(&mut self, formatted: bool, count: usize, out: &mut Vec<u8>) -> Run {
        let (start, printed) = (self.stack.len() - count, out.len());
        if formatted {
            self.format(start, out).inspect_err(|_| out.truncate(printed))?;
        } else {
            for (index, value) in self.stack[start..].iter().enumerate() {
                value.write(out, &self.output_format);
                push(out, if index + 1 < count { &self.output_separator } else { &self.output_terminator });
            }
        }
        self.stack.truncate(start);
        Ok(())
    }

    /// The format is on the stack at `start`, and its arguments follow.
    pub(super) fn format(&mut self, start: usize, out: &mut Vec<u8>) -> Run {
        let format = self.text(&self.stack[start]);
        let (mut rest, mut last) = (&*format, start);
        let mut argument = |machine: &Self, position: Option<usize>| {
            last = position.map_or(last + 1, |position| start.saturating_add(position));
            let missing = || fatal(&format!("not enough arguments for the format {:?}", format.lossy()));
            machine.stack.get(last).cloned().ok_or_else(missing)
        };
        while let Some(at) = rest.iter().position(|byte| *byte == b'%') {
            push(out, &rest[..at]);
            rest = &rest[at..];
            let (position, skipped) = position(&rest[1..]);
            let Some((mut spec, length)) = Spec::parse(&rest[1 + skipped..]) else { break };
            let written;
            (written, rest) = rest.split_at(1 + skipped + length);
            if spec.star_width {
                spec.set_width(argument(self, None)?.number() as i64);
            }
            if spec.star_precision {
                spec.set_precision(argument(self, None)?.number() as i64);
            }
            match spec.conversion {
                b'%' => out.push(b'%'),
                b's' => {
                    let text = argument(self, position)?.into_text(&self.convert_format);
                    self.string(out, &spec, text);
                }
                b'c' => {
                    let text = self.character(argument(self, position)?);
                    self.string(out, &Spec { precision: Some(1), ..spec }, text);
                }
                b'd' | b'i' | b'o' | b'u' | b'x' | b'X' | b'e' | b'E' | b'f' | b'F' | b'g' | b'G' | b'a' | b'A' => {
                    number::convert(out, &spec, argument(self, position)?.number());
                }
                _ => push(out, written),
            }
        }
        push(out, rest);
        Ok(())
    }

    fn string(&mut self, out: &mut Vec<u8>, spec: &Spec, mut text: Text) {
        if let Some(precision) = spec.precision {
            text = self.characters.substring(&text, 0, precision);
        }
        spec.pad(out, &text, if spec.width > 0 { self.characters.count(&text) } else { 0 });
    }

    /// A text whose first character is what `%c` prints.
    fn character(&self, value: Value) -> Text {
        let Some(code) = value.numeric() else {
            return Some(value.into_text(&self.convert_format)).filter(|text| !text.is_empty()).unwrap_or("\0".into());
        };
        match char::from_u32(code as i64 as u32).filter(|_| !self.settings.bytes) {
            Some(character) => character.to_string().into_bytes().into(),
            None => vec![code as i64 as u8].into(),
        }
    }
}

/// The `2$` of `%2$s`, and its length.
fn position(text: &[u8]) -> (Option<usize>, usize) {
    let digits = text.iter().take_while(|byte| byte.is_ascii_digit()).count();
    match text.get(digits) {
        Some(b'$') if digits > 0 => (Some(number::leading(&text[..digits]) as usize), digits + 1),
        _ => (None, 0),
    }
}
