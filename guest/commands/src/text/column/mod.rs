//! `column`: a list in columns, or with `-t`, a table.

mod table;

use super::chars;
use super::lines::{self, Files};
use sys::common::{Failure, Options, Outcome, Output};
use sys::locale::is_c_locale;
use sys::process::Process;

const OPTIONS: &str = "t|table n|table-name= O|table-order= N|table-columns= l|table-columns-limit= d|table-noheadings \
    K|table-header-as-columns H|table-hide= R|table-right= L|keep-empty-lines|table-empty-lines J|json c|output-width|columns= \
    o|output-separator= s|input-separator|separator= x|fillrows S|use-spaces=";

pub async fn run(process: &Process, out: &mut Output) -> Outcome {
    let options = Options::parse(process, OPTIONS)?;
    let is_table = options.has("t") || options.has("J");
    if (is_table && options.has("x")) || (!is_table && options.last_of(&["n", "O", "N", "H", "R"]).is_some()) {
        return Err(Failure::new("the --table-* options need -t, and -x excludes it"));
    }
    let (mut files, mut text) = (Files::new(process, &options), String::new());
    let by_bytes = is_c_locale(&process.env);
    while let Some(mut input) = files.next(out).await? {
        while let Some(block) = input.block(b'\n').await? {
            lines::split(block, b'\n').for_each(|line| add_line(line, options.has("L"), by_bytes, &mut text));
        }
    }
    let entries: Vec<_> = text.split_terminator('\n').collect();
    if is_table {
        table::print(&entries, &options, out).await?;
    } else {
        list(&entries, &options, process, out).await?;
    }
    Ok(files.status)
}

/// A byte that is not UTF-8 has no width, so it is spelled out, as in the real one.
fn add_line(line: &[u8], keep_empty: bool, by_bytes: bool, text: &mut String) {
    if line.iter().any(|byte| !matches!(byte, b' ' | b'\t'..=b'\r')) {
        for chunk in line.chunks(if by_bytes { 1 } else { line.len() }).flat_map(<[u8]>::utf8_chunks) {
            text.push_str(chunk.valid());
            text.extend(chunk.invalid().iter().map(|byte| format!("\\x{byte:02x}")));
        }
    } else if !keep_empty {
        return;
    }
    text.push('\n');
}

/// Colour sequences take no room.
fn width(text: &str) -> usize {
    let plain = |text: &str| text.chars().map(|character| chars::width(Some(character)).unwrap_or(0)).sum::<usize>();
    let mut pieces = text.split('\x1b');
    let first = pieces.next().map_or(0, plain);
    let after_sequence = |piece: &str| {
        let sequence = piece.strip_prefix('[').and_then(|rest| rest.split_once(|c| ('@'..='~').contains(&c)));
        plain(sequence.map_or(piece, |(_, rest)| rest))
    };
    first + pieces.map(after_sequence).sum::<usize>()
}

async fn list(entries: &[&str], options: &Options, process: &Process, out: &mut Output) -> Result<(), Failure> {
    let screen = match options.value("c") {
        Some("unlimited" | "0") => 0,
        _ => options.number("c")?.or_else(|| process.env.get("COLUMNS")?.parse().ok()).unwrap_or(80),
    };
    let spaces = options.number::<usize>("S")?;
    let widest = entries.iter().map(|entry| width(entry)).max().unwrap_or(0);
    let cell = spaces.map_or(widest + 8 - widest % 8, |spaces| widest.saturating_add(spaces)).max(1);
    // With spaces, the last column needs no gap after it.
    let columns = if widest >= screen { 1 } else { (screen.saturating_add(spaces.unwrap_or(0)) / cell).max(1) };
    let rows = entries.len().div_ceil(columns);
    for row in 0..rows {
        let (first, step) = if options.has("x") { (row * columns, 1) } else { (row, rows) };
        let mut gap = 0;
        for entry in entries[first..].iter().step_by(step).take(columns) {
            lines::pad(&mut out.buffer, if spaces.is_some() { b' ' } else { b'\t' }, gap);
            out.push(entry.as_bytes());
            gap = if spaces.is_some() { cell - width(entry) } else { (cell - width(entry)).div_ceil(8) };
        }
        out.write(b"\n").await?;
    }
    Ok(())
}
