//! Searches a file a block at a time, and prints what it finds.

use super::matcher::Matcher;
use super::settings::{Binary, Report, Settings};
use memchr::{memchr, memchr_iter};
use std::collections::VecDeque;
use sys::common::{Failure, Input, Output, warn};
use sys::process::Process;

type Run<T = ()> = Result<T, Failure>;

// GNU's default colours.
const MATCH: &str = "01;31";
const NAME: &str = "35";
const NUMBER: &str = "32";
const SEPARATOR: &str = "36";

#[derive(Clone, Copy, Default)]
struct Position {
    /// How many lines come before. It is kept only if it is shown.
    lines: u64,
    offset: u64,
}

/// The state of the search in one file.
#[derive(Default)]
struct File {
    /// To put before each line.
    name: Option<String>,
    number_width: usize,
    position: Position,
    selected: u64,
    /// The unprinted lines just before `position`, for `-B`.
    recent: VecDeque<(Position, Vec<u8>)>,
    /// How many more lines `-A` wants.
    trailing: usize,
    /// The offset after the last printed line.
    printed_to: Option<u64>,
    has_nul: bool,
    /// A selected line was not printed, because it is binary.
    withheld: bool,
    /// Nothing more can be selected.
    satisfied: bool,
    /// The address at which the last line that `-m` allows ends, until its block has been dealt with.
    last_end: Option<usize>,
    /// What has been read after that line.
    unused: Vec<u8>,
}

pub struct Search<'a> {
    process: &'a Process,
    settings: &'a Settings,
    pub out: &'a mut Output,
    matcher: Matcher<'a>,
    printed_any: bool,
    file: File,
}

impl<'a> Search<'a> {
    pub fn new(process: &'a Process, settings: &'a Settings, out: &'a mut Output) -> Self {
        Self { process, settings, out, matcher: Matcher::new(settings), printed_any: false, file: File::default() }
    }

    /// Whether a line was selected.
    pub async fn file(&mut self, mut input: Input, size: Option<u64>, name: &str, named: bool) -> Run<bool> {
        let settings = self.settings;
        let widest = size.map_or(i64::MAX as u64, |size| size + u64::from(settings.line_numbers));
        self.file = File {
            name: named.then(|| name.to_owned()),
            number_width: if settings.initial_tab { widest.to_string().len() } else { 0 },
            satisfied: settings.most == 0,
            ..File::default()
        };
        while !self.is_done()
            && let Some(block) = input.block(settings.line_end).await?
        {
            self.file.has_nul |=
                settings.binary != Binary::Text && settings.line_end != 0 && memchr(0, block).is_some();
            if !self.file.has_nul {
                self.block(block)?;
            } else if settings.binary == Binary::Skip {
                self.file.selected = 0;
                break;
            } else {
                // GNU grep takes each NUL of a binary file for a line break.
                self.block(&bstr::ByteSlice::replace(block, "\0", "\n"))?;
            }
            if settings.line_buffered { self.out.flush().await? } else { self.out.drain().await? }
        }
        // GNU grep sets the position for `-m` only if it reports lines or their number.
        if input.is_shared_file() && matches!(settings.report, Report::Lines | Report::Count) {
            input.put_back(&self.file.unused);
        }
        if self.file.withheld && settings.binary == Binary::Summarise {
            self.out.flush().await?;
            warn(self.process, format!("{name}: binary file matches")).await;
        }
        self.summarise(name);
        self.out.drain().await.map(|()| self.file.selected > 0)
    }

    fn is_done(&self) -> bool {
        self.file.satisfied && self.file.trailing == 0
    }

    fn summarise(&mut self, name: &str) {
        match self.settings.report {
            Report::Count if self.settings.most > 0 => {
                self.name(b':');
                self.out.push(format!("{}\n", self.file.selected).as_bytes());
            }
            Report::Names(with_match) if with_match == (self.file.selected > 0) => {
                paint(self.out, self.settings, NAME, name.as_bytes());
                self.out.push(if self.settings.null_after_name { b"\0" } else { b"\n" });
            }
            _ => {}
        }
    }

    /// Whole lines.
    fn block(&mut self, block: &[u8]) -> Run {
        self.matcher.start(block);
        let (mut from, was_satisfied) = (0, self.file.satisfied);
        while from < block.len() && !self.is_done() {
            let line = if self.file.satisfied { None } else { self.matcher.next(block, from)? };
            let line = line.unwrap_or(block.len()..block.len());
            let (others, matching) = (&block[from..line.start], &block[line.clone()]);
            if self.settings.invert {
                self.select(others)?;
                self.pass(matching)?;
            } else {
                self.pass(others)?;
                if !matching.is_empty() {
                    self.select_line(matching)?;
                }
            }
            from = line.end;
        }
        let used = self.file.last_end.take().map(|end| end - block.as_ptr().addr());
        self.file.unused.extend_from_slice(&block[used.unwrap_or(if was_satisfied { 0 } else { block.len() })..]);
        Ok(())
    }

    fn first_line<'t>(&self, text: &'t [u8]) -> (&'t [u8], &'t [u8]) {
        text.split_at(memchr(self.settings.line_end, text).map_or(text.len(), |end| end + 1))
    }

    fn advance(&mut self, lines: &[u8]) {
        self.file.position.offset += lines.len() as u64;
        if self.settings.line_numbers {
            self.file.position.lines += memchr_iter(self.settings.line_end, lines).count() as u64;
        }
    }

    fn select(&mut self, mut lines: &[u8]) -> Run {
        while !lines.is_empty() && !self.file.satisfied {
            let line;
            (line, lines) = self.first_line(lines);
            self.select_line(line)?;
        }
        self.pass(lines)
    }

    fn select_line(&mut self, line: &[u8]) -> Run {
        self.file.selected += 1;
        self.file.satisfied = self.file.selected == self.settings.most;
        self.file.last_end = self.file.satisfied.then(|| line.as_ptr_range().end.addr());
        match self.settings.report {
            Report::Count => {}
            Report::Names(_) | Report::Nothing => self.file.satisfied = true,
            Report::Lines if self.file.has_nul => {
                (self.file.withheld, self.file.satisfied, self.file.trailing) = (true, true, 0);
            }
            Report::Lines => {
                while let Some((position, earlier)) = self.file.recent.pop_front() {
                    self.print(&earlier, position, false)?;
                }
                self.print(line, self.file.position, true)?;
                self.file.trailing = self.settings.after;
                self.advance(line);
            }
        }
        Ok(())
    }

    /// Lines that are not selected, but may be context.
    fn pass(&mut self, mut lines: &[u8]) -> Run {
        if self.settings.report != Report::Lines {
            return Ok(());
        }
        while self.file.trailing > 0 && !lines.is_empty() {
            let line;
            (line, lines) = self.first_line(lines);
            self.print(line, self.file.position, false)?;
            self.advance(line);
            self.file.trailing -= 1;
        }
        let wanted = self.settings.before;
        let start = match wanted.checked_sub(1) {
            Some(skipped) => memchr_iter(self.settings.line_end, self.settings.content(lines))
                .nth_back(skipped)
                .map_or(0, |at| at + 1),
            None => lines.len(),
        };
        self.advance(&lines[..start]);
        lines = &lines[start..];
        while !lines.is_empty() {
            let line;
            (line, lines) = self.first_line(lines);
            if self.file.recent.len() == wanted {
                self.file.recent.pop_front();
            }
            self.file.recent.push_back((self.file.position, line.to_vec()));
            self.advance(line);
        }
        Ok(())
    }

    fn print(&mut self, line: &[u8], position: Position, selected: bool) -> Run {
        let settings = self.settings;
        if let Some(separator) = &settings.group_separator {
            if self.printed_any && self.file.printed_to != Some(position.offset) {
                paint(self.out, settings, SEPARATOR, separator.as_bytes());
                self.out.push(b"\n");
            }
            (self.printed_any, self.file.printed_to) = (true, Some(position.offset + line.len() as u64));
        }
        let (line, mark) = (self.settings.content(line), if selected { b':' } else { b'-' });
        if !settings.only_matching && !self.begin_line(line, position, mark) {
            return Ok(());
        }
        let mut shown = 0;
        if (settings.only_matching || settings.color) && selected != settings.invert {
            let mut matches = settings.pattern.matches(line);
            while let Some(found) = matches.next(None)? {
                let (part, offset) = (&line[found.clone()], position.offset + found.start as u64);
                if part.is_empty() {
                    continue;
                } else if !settings.only_matching {
                    self.out.push(&line[shown..found.start]);
                    paint(self.out, settings, MATCH, part);
                    shown = found.end;
                } else if self.begin_line(part, Position { offset, ..position }, mark) {
                    paint(self.out, settings, MATCH, part);
                    self.out.buffer.push(settings.line_end);
                }
            }
        }
        if !settings.only_matching {
            self.out.push(&line[shown..]);
            self.out.buffer.push(settings.line_end);
        }
        Ok(())
    }

    /// Prints what comes before `text`. False if that is to be withheld as binary.
    fn begin_line(&mut self, text: &[u8], position: Position, mark: u8) -> bool {
        let settings = self.settings;
        if settings.binary != Binary::Text && !settings.bytes && !text.is_ascii() && str::from_utf8(text).is_err() {
            self.file.withheld = true;
            return false;
        }
        let start = self.out.buffer.len();
        self.name(mark);
        for (shown, number) in [(settings.line_numbers, position.lines + 1), (settings.byte_offsets, position.offset)] {
            if shown {
                let mut buffer = itoa::Buffer::new();
                match (buffer.format(number), self.file.number_width) {
                    (digits, 0) => paint(self.out, settings, NUMBER, digits.as_bytes()),
                    (digits, width) => paint(self.out, settings, NUMBER, format!("{digits:>width$}").as_bytes()),
                }
                paint(self.out, settings, SEPARATOR, &[mark]);
            }
        }
        if settings.initial_tab && self.out.buffer.len() > start && !text.is_empty() {
            self.out.push(b"\t");
        }
        true
    }

    fn name(&mut self, mark: u8) {
        let Some(name) = &self.file.name else { return };
        paint(self.out, self.settings, NAME, name.as_bytes());
        if self.settings.null_after_name {
            self.out.push(b"\0")
        } else {
            paint(self.out, self.settings, SEPARATOR, &[mark])
        }
    }
}

#[inline]
fn paint(out: &mut Output, settings: &Settings, color: &str, text: &[u8]) {
    if settings.color {
        out.push(&[b"\x1b[", color.as_bytes(), b"m\x1b[K", text, b"\x1b[m\x1b[K"].concat());
    } else {
        out.push(text);
    }
}
