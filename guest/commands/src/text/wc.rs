//! `wc`: counts lines, words, characters and bytes.

use super::{chars, lines};
use sys::common::{Failure, Input, Options, Outcome, Output};
use sys::locale::is_c_locale;
use sys::process::Process;
use sys::vfs::{self, Errno, Kind};

const OPTIONS: &str = "c|bytes m|chars l|lines L|max-line-length w|words files0-from= total=";
/// The counts, in the order in which they are printed.
const COLUMNS: [&str; 5] = ["l", "w", "m", "c", "L"];

#[derive(Default)]
struct Counts {
    lines: u64,
    words: u64,
    chars: u64,
    bytes: u64,
    longest: u64,
}

pub async fn run(process: &Process, out: &mut Output) -> Outcome {
    let options = Options::parse(process, OPTIONS)?;
    let files = lines::listed_files(process, &options).await?;
    let shown = match options.last_of(&COLUMNS) {
        Some(_) => COLUMNS.map(|column| options.has(column)),
        None => [true, true, false, true, false],
    };
    let (show_each, show_total) = match options.value("total").unwrap_or("auto") {
        "auto" => (true, files.len() > 1),
        "always" => (true, true),
        "only" => (false, true),
        "never" => (true, false),
        other => return Err(Failure::new(format!("invalid argument '{other}' for --total"))),
    };
    let is_one_number = files.len() == 1 && shown.iter().filter(|shown| **shown).count() == 1;
    let is_padded = show_each && !is_one_number && options.value("files0-from") != Some("-");
    let width = if is_padded { width(process, &files) } else { 1 };
    let is_named = !options.operands.is_empty() || options.has("files0-from");
    let (mut total, mut status) = (Counts::default(), 0);
    for name in &files {
        let mut counts = match Input::try_open(process, name) {
            Ok(mut input) => match lines::file_size(process, name) {
                Some(bytes) if shown == COLUMNS.map(|column| column == "c") => Counts { bytes, ..Counts::default() },
                _ => count(&mut input, shown, is_c_locale(&process.env)).await?,
            },
            Err(errno) => {
                out.flush().await?;
                status = Failure::file(name, errno).report(process, 1).await;
                if errno != Errno::IsDir {
                    continue;
                }
                Counts::default()
            }
        };
        if is_c_locale(&process.env) {
            counts.chars = counts.bytes;
        }
        total.add(&counts);
        if show_each {
            counts.print(shown, width, is_named.then_some(name), &mut out.buffer);
            out.drain().await?;
        }
    }
    if show_total {
        total.print(shown, width, show_each.then_some("total"), &mut out.buffer);
    }
    Ok(status)
}

/// Wide enough for the files' total size, and at least 7 if one of them has no known size.
fn width(process: &Process, files: &[String]) -> usize {
    let (mut size, mut least) = (0u64, 1);
    for name in files {
        let is_stream = name == "-" || name.starts_with("/dev/");
        let redirected =
            process.stream(if name == "-" { "/dev/stdin" } else { name }).and_then(|input| input.ok()?.stat());
        match redirected.map_or_else(|| vfs::stat(&process.path(name)), Ok) {
            Ok(stat) if stat.kind == Kind::File && (!is_stream || redirected.is_some()) => size += stat.size,
            Err(_) if !is_stream => {}
            _ => least = 7,
        }
    }
    size.to_string().len().max(least)
}

async fn count(
    input: &mut Input,
    [lines, words, chars, _, longest]: [bool; 5],
    by_bytes: bool,
) -> Result<Counts, Failure> {
    let mut counts = Counts::default();
    let by_lines = words || chars || longest;
    while let Some(block) = if by_lines { input.block(b'\n').await? } else { input.chunk().await? } {
        counts.bytes += block.len() as u64;
        if lines {
            counts.lines += lines::count(block, b'\n') as u64;
        }
        if words {
            counts.words += count_words(block, by_bytes) as u64;
        }
        if chars {
            counts.chars += block.utf8_chunks().map(|chunk| chunk.valid().chars().count() as u64).sum::<u64>();
        }
        if longest {
            counts.longest = counts.longest.max(longest_line(block, by_bytes) as u64);
        }
    }
    Ok(counts)
}

fn count_words(block: &[u8], by_bytes: bool) -> usize {
    // Only these bytes start a space outside ASCII.
    if block.is_ascii() || !(by_bytes || block.iter().any(|byte| matches!(byte, 0xc2 | 0xe1..=0xe3))) {
        let is_space = |byte: u8| (byte == b' ') | (byte.wrapping_sub(b'\t') < 5);
        let starts = block.iter().zip(block.get(1..).unwrap_or_default()).map(|(a, b)| is_space(*a) & !is_space(*b));
        return starts.map(usize::from).sum::<usize>()
            + usize::from(block.first().is_some_and(|byte| !is_space(*byte)));
    }
    let (mut words, mut in_word) = (0, false);
    for (character, bytes) in chars::split(block, by_bytes) {
        // Byte by byte, GNU wc takes 0xa0 for the no-break space of Latin-1.
        let character = character.or((by_bytes && bytes == [0xa0]).then_some('\u{a0}'));
        let is_space = character.is_some_and(|c| (c.is_whitespace() && c != '\u{85}') || c == '\u{2060}');
        words += usize::from(!is_space && !in_word);
        in_word = !is_space;
    }
    words
}

fn longest_line(block: &[u8], by_bytes: bool) -> usize {
    let (mut longest, mut column) = (0, 0);
    for (character, _) in chars::split(block, by_bytes) {
        column = match character {
            Some('\n' | '\r' | '\x0c') => 0,
            Some('\t') => column + 8 - column % 8,
            _ => column + chars::width(character).unwrap_or(0),
        };
        longest = longest.max(column);
    }
    longest
}

impl Counts {
    fn add(&mut self, other: &Self) {
        self.lines += other.lines;
        self.words += other.words;
        self.chars += other.chars;
        self.bytes += other.bytes;
        self.longest = self.longest.max(other.longest);
    }

    fn print(&self, shown: [bool; 5], width: usize, name: Option<&str>, out: &mut Vec<u8>) {
        let counts = [self.lines, self.words, self.chars, self.bytes, self.longest];
        for (count, _) in counts.into_iter().zip(shown).filter(|(_, shown)| *shown) {
            lines::push_number(out, count, width);
            out.push(b' ');
        }
        match name {
            Some(name) => out.extend_from_slice(name.as_bytes()),
            None => out.truncate(out.len() - 1),
        }
        out.push(b'\n');
    }
}
