//! `--old-line-format`, `--changed-group-format` and their like, with the directives that pick lines.

use super::lines::Comparison;
use std::ops::Range;
use sys::common::{Failure, Options, Output};

/// The directives for lines, and for groups. What they stand for is given in the same order.
const LINE: [&str; 3] = ["L", "l", "dn"];
const GROUP: [&str; 3] = ["<", ">", "="];

enum Piece {
    Text(String),
    Directive(usize),
}

pub struct Templates {
    /// For old, new and unchanged lines.
    lines: [Vec<Piece>; 3],
    /// For old, new, unchanged and changed groups.
    groups: [Vec<Piece>; 4],
}

fn parse(mut template: &str, directives: [&str; 3]) -> Result<Vec<Piece>, Failure> {
    let mut pieces = Vec::new();
    while let Some((text, rest)) = template.split_once('%') {
        pieces.push(Piece::Text(text.to_owned()));
        let (piece, length) = match directives.iter().position(|directive| rest.starts_with(directive)) {
            Some(at) => (Piece::Directive(at), directives[at].len()),
            None if rest.starts_with('%') => (Piece::Text("%".into()), 1),
            None => {
                return Err(Failure::new(format!("unsupported directive '%{rest}'; use %{}", directives.join(", %"))));
            }
        };
        pieces.push(piece);
        template = &rest[length..];
    }
    pieces.push(Piece::Text(template.to_owned()));
    Ok(pieces)
}

impl Templates {
    pub fn new(options: &Options) -> Result<Self, Failure> {
        let line = |key| parse(options.value(key).or(options.value("line-format")).unwrap_or("%l\n"), LINE);
        let changed = options.value("changed-group-format");
        let old = options.value("old-group-format").or(changed).unwrap_or("%<");
        let new = options.value("new-group-format").or(changed).unwrap_or("%>");
        let (unchanged, both) = (options.value("unchanged-group-format").unwrap_or("%="), [old, new].concat());
        Ok(Self {
            lines: [line("old-line-format")?, line("new-line-format")?, line("unchanged-line-format")?],
            groups: [
                parse(old, GROUP)?,
                parse(new, GROUP)?,
                parse(unchanged, GROUP)?,
                parse(changed.unwrap_or(&both), GROUP)?,
            ],
        })
    }

    pub async fn print(&self, comparison: &Comparison<'_>, out: &mut Output) -> Result<(), Failure> {
        for [common, change] in comparison.stretches() {
            if common.iter().any(|range| !range.is_empty()) {
                self.group(2, comparison, &common, &mut out.buffer);
            }
            match change.each_ref().map(Range::is_empty) {
                [true, true] => {}
                [false, true] => self.group(0, comparison, &change, &mut out.buffer),
                [true, false] => self.group(1, comparison, &change, &mut out.buffer),
                [false, false] => self.group(3, comparison, &change, &mut out.buffer),
            }
            out.drain().await?;
        }
        Ok(())
    }

    fn group(&self, kind: usize, comparison: &Comparison, ranges: &[Range<usize>; 2], out: &mut Vec<u8>) {
        fill(&self.groups[kind], out, &|which, out| {
            let side = which % 2;
            for at in ranges[side].clone() {
                let line = comparison.lines[side][at];
                fill(&self.lines[which], out, &|directive, out| match LINE[directive] {
                    "L" => out.extend_from_slice(line),
                    "l" => out.extend_from_slice(line.strip_suffix(b"\n").unwrap_or(line)),
                    _ => out.extend_from_slice((at + 1).to_string().as_bytes()),
                });
            }
        });
    }
}

fn fill(template: &[Piece], out: &mut Vec<u8>, directive: &dyn Fn(usize, &mut Vec<u8>)) {
    for piece in template {
        match piece {
            Piece::Text(text) => out.extend_from_slice(text.as_bytes()),
            Piece::Directive(which) => directive(*which, out),
        }
    }
}
