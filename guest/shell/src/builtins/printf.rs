//! `echo` and `printf`.

use super::{Given, long_double};
use crate::options::XPG_ECHO;
use crate::quoting::{self, Escapes, push_escape, unescape};
use crate::state::{Flow, Shell};
use crate::syntax::is_name;
use crate::text::{Bytes, digits, show};
use sys::clock;
use sys::common::float::{self, Float, Magnitude};
use sys::common::format::Spec;
use sys::locale::Aspect;

pub fn echo(shell: &mut Shell, mut words: &[Bytes]) -> Flow<i32> {
    let (mut ends_line, mut has_escapes) = (true, shell.has(XPG_ECHO));
    while let Some([b'-', letters @ ..]) = words.first().map(|word| &word[..])
        && !letters.is_empty()
        && letters.iter().all(|letter| b"neE".contains(letter))
    {
        ends_line &= !letters.contains(&b'n');
        has_escapes = letters.iter().rfind(|letter| **letter != b'n').map_or(has_escapes, |letter| *letter == b'e');
        words = &words[1..];
    }
    let mut out = Vec::with_capacity(words.iter().map(|word| word.len() + 1).sum());
    for (index, word) in words.iter().enumerate() {
        out.extend((index > 0).then_some(b' '));
        if has_escapes {
            let (text, is_cut) = unescape(word, Escapes::Echo, shell.by_bytes());
            out.extend(text);
            if is_cut {
                return shell.print(&out);
            }
        } else {
            out.extend_from_slice(word);
        }
    }
    out.extend(ends_line.then_some(b'\n'));
    shell.print(&out)
}

struct Printer<'a> {
    shell: &'a mut Shell,
    arguments: &'a [Bytes],
    out: Bytes,
    status: i32,
}

/// Whether the format has `%(...)T`. Up to three words of options can come before it.
pub fn prints_time(words: &[Bytes]) -> bool {
    let has_options = words.first().is_some_and(|word| word.starts_with(b"-"));
    words.iter().take(if has_options { 4 } else { 1 }).any(|word| word.windows(2).any(|pair| pair == b")T"))
}

pub fn printf(shell: &mut Shell, words: &[Bytes]) -> Flow<i32> {
    let given = Given::parse(shell, words, "v:")?;
    let usage = || shell.misuse("usage: printf [-v var] format [arguments]");
    let (format, arguments) = given.operands.split_first().ok_or_else(usage)?;
    if let Some(name) = given.value(b'v').filter(|name| shell.split_argument(name).is_none()) {
        return Err(shell.misuse(format_args!("`{}': not a valid identifier", show(name))));
    }
    let mut printer = Printer { shell, arguments, out: Vec::new(), status: 0 };
    while printer.pass(format)? && (1..arguments.len()).contains(&printer.arguments.len()) {}
    let Printer { mut out, status, .. } = printer;
    match given.value(b'v') {
        Some(name) => {
            out.truncate(memchr::memchr(0, &out).unwrap_or(out.len()));
            shell.set_named(name, out)?;
        }
        None => _ = shell.print(&out)?,
    }
    Ok(status)
}

impl<'a> Printer<'a> {
    fn next(&mut self) -> &'a [u8] {
        self.arguments.split_off_first().map_or(b"", |word| word)
    }

    fn complain(&mut self, text: &[u8], message: &str) -> bool {
        self.shell.fail_on(text, message);
        self.status = 1;
        false
    }

    /// The code of the character in an argument such as `'a`.
    fn character_code(&self, text: &[u8]) -> Option<u32> {
        let [b'\'' | b'"', rest @ ..] = text else { return None };
        let decoded = bstr::decode_utf8(rest).0.filter(|_| !self.shell.by_bytes());
        Some(decoded.map_or(rest.first().copied().unwrap_or(0).into(), u32::from))
    }

    fn integer(&mut self, is_signed: bool) -> i128 {
        let text = self.next();
        if let Some(code) = self.character_code(text) {
            return code.into();
        }
        let (is_negative, unsigned) = match text.trim_ascii_start() {
            [sign @ (b'-' | b'+'), rest @ ..] => (*sign == b'-', rest),
            rest => (false, rest),
        };
        let (radix, rest) = match unsigned {
            [b'0', b'x' | b'X', rest @ ..] if rest.first().is_some_and(u8::is_ascii_hexdigit) => (16, rest),
            [b'0', ..] => (8, unsigned),
            _ => (10, unsigned),
        };
        let found = rest.iter().map_while(|byte| char::from(*byte).to_digit(radix));
        let add = |(size, count): (i128, usize), digit| {
            ((size * i128::from(radix) + i128::from(digit)).min(1 << 65), count + 1)
        };
        let (size, count) = found.fold((0, 0), add);
        let value = if is_negative { -size } else { size };
        let fitted = match is_signed {
            true => value.clamp(i64::MIN.into(), i64::MAX.into()),
            false if size > u64::MAX.into() => u64::MAX.into(),
            false => value,
        };
        if count < rest.len() || (count == 0 && !text.is_empty()) {
            self.complain(text, "invalid number");
        } else if fitted != value {
            self.shell.warn(format_args!("warning: {}: Numerical result out of range", show(text)));
        }
        fitted
    }

    fn float(&mut self) -> Float {
        let text = self.next();
        let code = self.character_code(text).map(digits);
        let found = float::read(code.as_deref().unwrap_or(text));
        if !text.is_empty() && found.as_ref().is_none_or(|(_, rest)| !rest.is_empty()) {
            self.complain(text, "invalid number");
        }
        let zero = Float { negative: false, magnitude: Magnitude::Finite { digits: Vec::new(), exponent: 0 } };
        found.map_or(zero, |(float, _)| float)
    }

    /// Goes through the format once. False if the output is to end.
    fn pass(&mut self, mut format: &[u8]) -> Flow<bool> {
        let start = self.out.len();
        while let Some(&byte) = format.split_off_first() {
            if byte == b'\\' {
                let by_bytes = matches!(format, [b'u' | b'U', ..]) && self.shell.by_bytes();
                format = &format[push_escape(&mut self.out, format, Escapes::Format, by_bytes)..];
                continue;
            } else if byte != b'%' || format.starts_with(b"%") {
                format = &format[usize::from(byte == b'%')..];
                self.out.push(byte);
                continue;
            }
            let Some((mut spec, length)) = Spec::parse(format) else {
                return Ok(self.complain(b"`%'", "missing format character"));
            };
            format = &format[length..];
            if spec.star_width {
                spec.set_width(self.integer(true) as i64);
            }
            if spec.star_precision {
                spec.set_precision(self.integer(true) as i64);
            }
            if !self.convert(spec, &mut format, start)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn convert(&mut self, mut spec: Spec, format: &mut &[u8], start: usize) -> Flow<bool> {
        if spec.grouped {
            self.shell.note_locale_use(Aspect::Thousands);
        }
        let mut goes_on = true;
        let text = match spec.conversion {
            b's' => self.next().to_vec(),
            b'c' => {
                spec.precision = None;
                vec![self.next().first().copied().unwrap_or(0)]
            }
            b'b' => {
                let (text, is_cut) = unescape(self.next(), Escapes::Argument, self.shell.by_bytes());
                goes_on = !is_cut;
                text
            }
            b'q' => quoting::backslashed(self.next(), self.shell.by_bytes()),
            b'Q' => {
                let text = self.next();
                quoting::backslashed(
                    &text[..text.len().min(spec.precision.take().unwrap_or(usize::MAX))],
                    self.shell.by_bytes(),
                )
            }
            b'(' if let Some(end) = memchr::memmem::find(format, b")T") => {
                let seconds = match if self.arguments.is_empty() { -1 } else { self.integer(true) as i64 } {
                    -1 => clock::now() / 1_000_000,
                    -2 => self.shell.epoch / 1_000_000,
                    seconds => seconds,
                };
                let text =
                    self.shell.format_time(&format[..end], seconds).map_err(|message| self.shell.fail(message))?;
                *format = &format[end + 2..];
                text
            }
            b'n' => {
                return match self.next() {
                    b"" => Ok(true),
                    name if is_name(name) => self.shell.set(name, digits(self.out.len() - start)).map(|()| true),
                    name => Ok(self.complain(name, "not a valid identifier")),
                };
            }
            b'd' | b'i' | b'o' | b'u' | b'x' | b'X' => {
                let value = self.integer(b"di".contains(&spec.conversion));
                spec.integer(&mut self.out, value);
                return Ok(true);
            }
            b'f' | b'F' | b'e' | b'E' | b'g' | b'G' | b'a' | b'A' => {
                self.shell.note_locale_use(Aspect::DecimalPoint);
                let value = self.float();
                long_double::format(&mut self.out, &spec, &value);
                return Ok(true);
            }
            other => return Ok(self.complain(&[b'`', other, b'\''], "invalid format character")),
        };
        spec.text(&mut self.out, &text);
        Ok(goes_on)
    }
}
