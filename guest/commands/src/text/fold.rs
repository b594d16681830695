//! `fold`: breaks long lines.

use super::{chars, lines};
use sys::common::{Failure, Outcome, Output};
use sys::locale::is_c_locale;
use sys::process::Process;

#[derive(Clone, Copy, PartialEq)]
enum Unit {
    Columns,
    Characters,
    Bytes,
}

struct Fold {
    width: usize,
    unit: Unit,
    at_blanks: bool,
    by_bytes: bool,
    /// How far a backspace goes back.
    last_width: usize,
}

pub async fn run(process: &Process, out: &mut Output) -> Outcome {
    let options = lines::parse_with_count(process, "b|bytes c|characters s|spaces w|width=", "-w")?;
    let width = options.number("w")?.unwrap_or(80);
    if width == 0 {
        return Err(Failure::new("invalid number of columns: '0'"));
    }
    let unit = match options.last_of(&["b", "c"]) {
        Some("b") => Unit::Bytes,
        Some(_) => Unit::Characters,
        None => Unit::Columns,
    };
    let mut fold =
        Fold { width, unit, at_blanks: options.has("s"), by_bytes: is_c_locale(&process.env), last_width: 0 };
    lines::filter(process, &options, out, &mut |block, out| {
        for line in lines::inclusive(block, b'\n') {
            let mut rest = lines::strip(line, b'\n');
            let line_end = &line[rest.len()..];
            while let Some(end) = fold.first_break(rest) {
                out.extend_from_slice(&rest[..end]);
                out.push(b'\n');
                rest = &rest[end..];
            }
            out.extend_from_slice(rest);
            out.extend_from_slice(line_end);
        }
    })
    .await
}

impl Fold {
    fn first_break(&mut self, text: &[u8]) -> Option<usize> {
        let (mut column, mut end, mut after_blank) = (0, 0, None);
        for (character, bytes) in chars::split(text, self.by_bytes) {
            column = self.advance(column, character, bytes.len());
            if column > self.width && end > 0 {
                return after_blank.or(Some(end));
            }
            end += bytes.len();
            if self.at_blanks && chars::is_blank(character) {
                after_blank = Some(end);
            }
        }
        None
    }

    #[inline]
    fn advance(&mut self, column: usize, character: Option<char>, length: usize) -> usize {
        match character {
            _ if self.unit == Unit::Bytes => return column + length,
            Some('\x08') => return column.saturating_sub(self.last_width),
            Some('\r') => return 0,
            Some('\t') => return column + 8 - column % 8,
            _ if self.unit == Unit::Characters => self.last_width = 1,
            Some('\0') => self.last_width = 0,
            _ => self.last_width = chars::width(character).unwrap_or(1),
        }
        column + self.last_width
    }
}
