//! `expand` and `unexpand`: tabs to spaces, and back.

use super::{chars, lines};
use sys::common::{Failure, Options, Outcome, Output};
use sys::locale::is_c_locale;
use sys::process::Process;

struct Stops {
    listed: Vec<usize>,
    /// After the listed ones: a column to count from, and a distance.
    repeating: Option<(usize, usize)>,
}

impl Stops {
    /// A list may end in `/N`, for every multiple of N, or in `+N`, for every Nth column after the last.
    fn new(options: &Options) -> Result<Self, Failure> {
        let mut stops = Self { listed: Vec::new(), repeating: None };
        let lists = options.values("t").chain(options.values("stops"));
        for item in lists.flat_map(|list| list.split([',', ' ', '\t'])).filter(|item| !item.is_empty()) {
            let last = stops.listed.last().copied().unwrap_or(0);
            match (item.as_bytes()[0], item.trim_start_matches(['/', '+']).parse::<usize>(), stops.repeating) {
                (b'/', Ok(distance @ 1..), None) => stops.repeating = Some((0, distance)),
                (b'+', Ok(distance @ 1..), None) => stops.repeating = Some((last, distance)),
                (_, Ok(column), None) if column > last => stops.listed.push(column),
                _ => {
                    return Err(Failure::new(format!(
                        "invalid tab stop '{item}': they must be ascending numbers above 0"
                    )));
                }
            }
        }
        if stops.repeating.is_none() && stops.listed.len() < 2 {
            stops.repeating = Some((0, stops.listed.pop().unwrap_or(8)));
        }
        Ok(stops)
    }

    fn after(&self, column: usize) -> Option<usize> {
        let repeated = |(origin, distance)| column.saturating_add(distance - (column - origin) % distance);
        self.listed.iter().copied().find(|stop| *stop > column).or_else(|| self.repeating.map(repeated))
    }
}

/// The column after a character that is not a tab.
#[inline]
fn advance(column: usize, character: Option<char>) -> usize {
    match character {
        Some('\n') => 0,
        Some('\x08') => column.saturating_sub(1),
        Some('\0') => column,
        _ => column + chars::width(character).unwrap_or(1),
    }
}

pub async fn expand(process: &Process, out: &mut Output) -> Outcome {
    let options = lines::parse_with_count(process, "i|initial t|tabs=", "-t")?;
    let (stops, only_leading) = (Stops::new(&options)?, options.has("i"));
    let (mut column, mut converting, by_bytes) = (0, true, is_c_locale(&process.env));
    lines::filter(process, &options, out, &mut |block, out| {
        for line in lines::inclusive(block, b'\n') {
            if line.ends_with(b"\n") && memchr::memchr(b'\t', line).is_none() {
                out.extend_from_slice(line);
                (column, converting) = (0, true);
                continue;
            }
            for (character, bytes) in chars::split(line, by_bytes) {
                if converting && character == Some('\t') {
                    let stop = stops.after(column).unwrap_or(column + 1);
                    lines::pad(out, b' ', stop - column);
                    column = stop;
                } else {
                    out.extend_from_slice(bytes);
                    column = advance(column, character);
                    converting =
                        character == Some('\n') || (converting && (!only_leading || chars::is_blank(character)));
                }
            }
        }
    })
    .await
}

struct Unexpand {
    stops: Stops,
    only_leading: bool,
    by_bytes: bool,
    column: usize,
    converting: bool,
    after_blank: bool,
    /// Blanks that may yet become a tab.
    pending: Vec<u8>,
    /// `pending` starts with a lone blank that reached a stop. It becomes a tab only if more blanks follow.
    lone_blank: Option<usize>,
}

pub async fn unexpand(process: &Process, out: &mut Output) -> Outcome {
    // Unlike `-t 4`, the old form `-4` does not imply `-a`.
    let options = lines::parse_with_count(process, "a|all first-only t|tabs= stops=", "--stops=")?;
    let everywhere = (options.has("a") || options.has("t")) && !options.has("first-only");
    let mut state = Unexpand {
        stops: Stops::new(&options)?,
        only_leading: !everywhere,
        by_bytes: is_c_locale(&process.env),
        column: 0,
        converting: true,
        after_blank: true,
        pending: Vec::new(),
        lone_blank: None,
    };
    let status = lines::filter(process, &options, out, &mut |block, out| {
        lines::inclusive(block, b'\n').for_each(|line| state.line(line, out));
    })
    .await;
    state.release(&mut out.buffer);
    status
}

impl Unexpand {
    fn line(&mut self, line: &[u8], out: &mut Vec<u8>) {
        let mut done = 0;
        for (character, bytes) in chars::split(line, self.by_bytes) {
            if !self.converting {
                break;
            }
            self.character(character, bytes, out);
            done += bytes.len();
        }
        out.extend_from_slice(&line[done..]);
        if line.ends_with(b"\n") {
            (self.column, self.converting, self.after_blank) = (0, true, true);
        }
    }

    fn character(&mut self, character: Option<char>, bytes: &[u8], out: &mut Vec<u8>) {
        let is_blank = chars::is_blank(character);
        let after_blank = std::mem::replace(&mut self.after_blank, is_blank);
        let Some(stop) = is_blank.then(|| self.stops.after(self.column)).flatten() else {
            self.release(out);
            out.extend_from_slice(bytes);
            self.column = advance(self.column, character);
            self.converting = !is_blank && !self.only_leading;
            return;
        };
        let is_tab = character == Some('\t');
        self.column = if is_tab { stop } else { advance(self.column, character) };
        if is_tab || (after_blank && self.column >= stop) {
            lines::pad(out, b'\t', 1 + usize::from(self.lone_blank.take().is_some()));
            self.pending.clear();
        } else {
            self.pending.extend_from_slice(bytes);
            if self.column == stop {
                self.lone_blank = Some(bytes.len());
            }
        }
    }

    fn release(&mut self, out: &mut Vec<u8>) {
        if let Some(length) = self.lone_blank.take().filter(|length| *length < self.pending.len()) {
            out.push(b'\t');
            self.pending.drain(..length);
        }
        out.append(&mut self.pending);
    }
}
