//! The formats that list changes: normal, unified, context, ed and RCS.

use super::columns;
use super::lines::{Change, Comparison};
use super::settings::{Format, Settings};
use std::ops::Range;
use sys::common::{Failure, Output};

const TITLE_LENGTH: usize = 40;

type Printed = Result<(), Failure>;

struct Printer<'a> {
    lines: &'a [Vec<&'a [u8]>; 2],
    settings: &'a Settings,
    out: &'a mut Output,
    /// How many old lines have been searched for the start of a section, and the last one found.
    searched: usize,
    section: Option<&'a [u8]>,
}

pub async fn print(comparison: &Comparison<'_>, settings: &Settings, out: &mut Output) -> Printed {
    let mut hunks = hunks(&comparison.changes, settings.context);
    match settings.format {
        Format::Columns => return columns::print(comparison, settings, out).await,
        Format::Templates => return settings.templates.print(comparison, out).await,
        // From the end, so that the line numbers stay true as ed works.
        Format::Ed => hunks.reverse(),
        _ => {}
    }
    let mut printer = Printer { lines: &comparison.lines, settings, out, searched: 0, section: None };
    for hunk in hunks {
        match settings.format {
            Format::Unified => printer.unified(hunk).await?,
            Format::Context => printer.context(hunk).await?,
            Format::Ed => printer.ed(&hunk[0].ranges).await?,
            Format::Rcs => printer.rcs(&hunk[0].ranges).await?,
            _ => printer.normal(&hunk[0].ranges).await?,
        }
    }
    Ok(())
}

/// Changes whose contexts touch. An ignored change is shown only if it lies in the context of another.
fn hunks(changes: &[Change], context: usize) -> Vec<&[Change]> {
    let near = |a: &Change, b: &Change| {
        b.ranges[0].start - a.ranges[0].end < if b.ignored { context } else { 2 * context + 1 }
    };
    changes.chunk_by(near).filter(|hunk| hunk.iter().any(|change| !change.ignored)).collect()
}

/// The first and last line, or the line before an empty range.
fn span(range: &Range<usize>) -> String {
    if range.len() > 1 { format!("{},{}", range.start + 1, range.end) } else { range.end.to_string() }
}

fn letter([old, new]: &[Range<usize>; 2]) -> char {
    match (old.is_empty(), new.is_empty()) {
        (true, _) => 'a',
        (_, true) => 'd',
        _ => 'c',
    }
}

impl Printer<'_> {
    fn heading(&mut self, text: String) {
        self.out.push((text + "\n").as_bytes());
    }

    /// A hunk's heading, with the section in which the hunk starts.
    fn titled(&mut self, heading: &str, start: usize) -> Printed {
        if let Some(pattern) = &self.settings.section {
            for line in self.lines[0].iter().take(start).skip(self.searched) {
                if pattern.is_match(line.strip_suffix(b"\n").unwrap_or(line))? {
                    self.section = Some(line.trim_ascii_start());
                }
            }
            self.searched = start;
        }
        self.out.push(heading.as_bytes());
        if let Some(line) = self.section {
            self.out.push(b" ");
            self.out.push(line[..line.len().min(TITLE_LENGTH)].trim_ascii_end());
        }
        self.out.push(b"\n");
        Ok(())
    }

    async fn marked(&mut self, mark: &str, side: usize, range: Range<usize>) -> Printed {
        let prefix = match (self.settings.initial_tab, self.settings.format) {
            (false, Format::Unified) => mark.to_owned(),
            (true, Format::Unified) => format!("{}\t", mark.trim()),
            (false, _) => format!("{mark} "),
            (true, _) => format!("{mark}\t"),
        };
        for line in &self.lines[side][range] {
            self.out.push(prefix.as_bytes());
            if self.settings.expand_tabs {
                columns::expand(&mut self.out.buffer, line, self.settings.tab_size);
            } else {
                self.out.push(line);
            }
            if !line.ends_with(b"\n") {
                self.out.push(b"\n\\ No newline at end of file\n");
            }
            self.out.drain().await?;
        }
        Ok(())
    }

    async fn normal(&mut self, ranges: &[Range<usize>; 2]) -> Printed {
        self.heading(format!("{}{}{}", span(&ranges[0]), letter(ranges), span(&ranges[1])));
        self.marked("<", 0, ranges[0].clone()).await?;
        if letter(ranges) == 'c' {
            self.out.push(b"---\n");
        }
        self.marked(">", 1, ranges[1].clone()).await
    }

    /// The hunk's lines on each side, with their context.
    fn extent(&self, hunk: &[Change]) -> [Range<usize>; 2] {
        let (first, last, context) = (&hunk[0].ranges, &hunk[hunk.len() - 1].ranges, self.settings.context);
        [0, 1].map(|side| {
            first[side].start.saturating_sub(context)..(last[side].end + context).min(self.lines[side].len())
        })
    }

    async fn unified(&mut self, hunk: &[Change]) -> Printed {
        let extent = self.extent(hunk);
        let [old, new] = extent.each_ref().map(|range| match range.len() {
            0 => format!("{},0", range.start),
            1 => range.end.to_string(),
            count => format!("{},{count}", range.start + 1),
        });
        self.titled(&format!("@@ -{old} +{new} @@"), extent[0].start)?;
        let mut done = extent[0].start;
        for Change { ranges: [old, new], .. } in hunk {
            self.marked(" ", 0, done..old.start).await?;
            self.marked("-", 0, old.clone()).await?;
            self.marked("+", 1, new.clone()).await?;
            done = old.end;
        }
        self.marked(" ", 0, done..extent[0].end).await
    }

    async fn context(&mut self, hunk: &[Change]) -> Printed {
        self.titled("***************", self.extent(hunk)[0].start)?;
        for (side, extent) in self.extent(hunk).into_iter().enumerate() {
            let (rule, alone) = [("****", "-"), ("----", "+")][side];
            self.heading(format!("{} {} {rule}", &rule[1..], span(&extent)));
            if hunk.iter().all(|change| change.ranges[side].is_empty()) {
                continue;
            }
            let mut done = extent.start;
            for Change { ranges, .. } in hunk {
                self.marked(" ", side, done..ranges[side].start).await?;
                self.marked(if letter(ranges) == 'c' { "!" } else { alone }, side, ranges[side].clone()).await?;
                done = ranges[side].end;
            }
            self.marked(" ", side, done..extent.end).await?;
        }
        Ok(())
    }

    async fn ed(&mut self, ranges: &[Range<usize>; 2]) -> Printed {
        self.heading(format!("{}{}", span(&ranges[0]), letter(ranges)));
        let mut inserting = letter(ranges) != 'd';
        for line in &self.lines[1][ranges[1].clone()] {
            if !line.ends_with(b"\n") {
                return Err(Failure::new("an ed script cannot leave out the last line break"));
            } else if !inserting {
                self.out.push(b"a\n");
            }
            // A point alone would end the text, so it is doubled and then corrected.
            inserting = line != b".\n";
            self.out.write(if inserting { line } else { b"..\n.\ns/.//\n" }).await?;
        }
        self.out.write(if inserting { b".\n" } else { b"" }).await
    }

    async fn rcs(&mut self, [old, new]: &[Range<usize>; 2]) -> Printed {
        if !old.is_empty() {
            self.heading(format!("d{} {}", old.start + 1, old.len()));
        }
        if !new.is_empty() {
            self.heading(format!("a{} {}", old.end, new.len()));
        }
        self.out.write(&self.lines[1][new.clone()].concat()).await
    }
}
