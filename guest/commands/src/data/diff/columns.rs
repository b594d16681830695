//! The side-by-side format.

use super::lines::Comparison;
use super::settings::Settings;
use bstr::ByteSlice;
use sys::common::{Failure, Output};
use unicode_width::UnicodeWidthChar;

const GUTTER: usize = 3;

struct Layout<'a> {
    settings: &'a Settings,
    /// The room for each text.
    half: usize,
    /// Where the right text starts.
    right: usize,
}

pub async fn print(comparison: &Comparison<'_>, settings: &Settings, out: &mut Output) -> Result<(), Failure> {
    let stop = if settings.expand_tabs { 1 } else { settings.tab_size };
    let right = (settings.width + stop + GUTTER) / (2 * stop) * stop;
    let half = right.saturating_sub(GUTTER).min(settings.width.saturating_sub(right));
    let layout = Layout { settings, half, right: if half == 0 { settings.width } else { right } };
    for stretches in comparison.stretches() {
        for (is_common, ranges) in [true, false].into_iter().zip(stretches).skip(settings.suppress_common.into()) {
            let [old, new] = [0, 1].map(|side| &comparison.lines[side][ranges[side].clone()]);
            for at in 0..old.len().max(new.len()) {
                let (left, mut right) = (old.get(at).copied(), new.get(at).copied());
                if is_common && settings.left_column && left.is_some() {
                    right = None;
                }
                layout.row(&mut out.buffer, left, mark(left, right, is_common), right);
                out.drain().await?;
            }
        }
    }
    Ok(())
}

fn mark(left: Option<&[u8]>, right: Option<&[u8]>, is_common: bool) -> Option<u8> {
    let [left, right] = [left, right].map(|line| line.map(|line| line.ends_with(b"\n")));
    Some(match (left, right, is_common) {
        (_, None, true) => b'(',
        (None, _, true) => b')',
        (_, _, true) => return None,
        (_, None, _) => b'<',
        (None, ..) => b'>',
        (Some(true), Some(false), _) => b'/',
        (Some(false), Some(true), _) => b'\\',
        _ => b'|',
    })
}

impl Layout<'_> {
    fn row(&self, out: &mut Vec<u8>, left: Option<&[u8]>, mark: Option<u8>, right: Option<&[u8]>) {
        let mut column = left.map_or(0, |line| self.cell(out, line, 0));
        if let Some(mark) = mark {
            let middle = (self.half + self.right - 1) / 2;
            self.advance(out, column, middle);
            out.push(mark);
            column = middle + 1;
        }
        if let Some(line) = right.filter(|line| *line != b"\n") {
            self.advance(out, column, self.right);
            self.cell(out, line, self.right);
        }
        out.extend([left, right].iter().flatten().any(|line| line.ends_with(b"\n")).then_some(b'\n'));
    }

    fn advance(&self, out: &mut Vec<u8>, mut from: usize, to: usize) {
        let size = self.settings.tab_size;
        while !self.settings.expand_tabs && (from + 1).next_multiple_of(size) <= to {
            out.push(b'\t');
            from = (from + 1).next_multiple_of(size);
        }
        out.extend((from..to).map(|_| b' '));
    }

    /// Writes as much of the line as fits, and gives its width.
    fn cell(&self, out: &mut Vec<u8>, line: &[u8], indent: usize) -> usize {
        let (mut wanted, mut written) = (0, 0);
        for (start, end, character) in line.char_indices() {
            match character {
                '\n' => {}
                '\r' => {
                    out.push(b'\r');
                    self.advance(out, 0, indent);
                    (wanted, written) = (0, 0);
                }
                '\t' => {
                    let stop = (wanted + 1usize).next_multiple_of(self.settings.tab_size);
                    if wanted == written && (stop < self.half || self.settings.expand_tabs) {
                        self.advance(out, written, stop.min(self.half));
                        written = stop.min(self.half);
                    }
                    wanted = stop;
                }
                _ => {
                    wanted += character.width().unwrap_or(0);
                    if wanted <= self.half {
                        out.extend_from_slice(&line[start..end]);
                        written = wanted;
                    }
                }
            }
        }
        written
    }
}

/// The line with spaces for its tabs.
pub fn expand(out: &mut Vec<u8>, line: &[u8], tab_size: usize) {
    let mut column = 0;
    for (start, end, character) in line.char_indices() {
        if character == '\t' {
            out.extend((column % tab_size..tab_size).map(|_| b' '));
            column = 0;
        } else {
            out.extend_from_slice(&line[start..end]);
            column += character.width().unwrap_or(0);
        }
    }
}
