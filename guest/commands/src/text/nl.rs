//! `nl`: numbers lines.

use super::lines::{self, Files};
use sys::common::format::Spec;
use sys::common::pattern::{Flags, Pattern, Syntax};
use sys::common::{Failure, Options, Outcome, Output};
use sys::process::Process;

const OPTIONS: &str = "b|body-numbering= d|section-delimiter= f|footer-numbering= h|header-numbering= i|line-increment= \
    l|join-blank-lines= n|number-format= p|no-renumber s|number-separator= v|starting-line-number= w|number-width=";

enum Style {
    All,
    NonEmpty,
    None,
    Matching(Box<Pattern>),
}

impl Style {
    fn parse(text: &str) -> Result<Self, Failure> {
        let flags = Flags { syntax: Syntax::Basic, ..Flags::default() };
        match text.as_bytes() {
            b"a" => Ok(Self::All),
            b"t" => Ok(Self::NonEmpty),
            b"n" => Ok(Self::None),
            [b'p', source @ ..] => Ok(Self::Matching(Box::new(Pattern::new(source, flags)?))),
            _ => Err(Failure::new(format!("invalid numbering style '{text}'"))),
        }
    }
}

pub async fn run(process: &Process, out: &mut Output) -> Outcome {
    let options = Options::parse(process, OPTIONS)?;
    let style = |key, usual| Style::parse(options.value(key).unwrap_or(usual));
    // A line that is the delimiter once, twice or three times starts the footer, the body or the header.
    let styles = [style("f", "n")?, style("b", "t")?, style("h", "n")?];
    let delimiter = match options.value("d").unwrap_or("\\:") {
        one if one.chars().count() == 1 => format!("{one}:"),
        whole => whole.to_owned(),
    };
    let markers = [1, 2, 3].map(|times| delimiter.repeat(times));
    let spec = number_format(&options)?;
    let separator = options.value("s").unwrap_or("\t").as_bytes();
    let (first, step) = (options.number::<i64>("v")?.unwrap_or(1), options.number::<i64>("i")?.unwrap_or(1));
    let blanks_a_number = options.number::<u64>("l")?.unwrap_or(1);

    let (mut style, mut number, mut blanks) = (&styles[1], i128::from(first), 0);
    let mut files = Files::new(process, &options);
    while let Some(mut input) = files.next(out).await? {
        while let Some(block) = input.block(b'\n').await? {
            for line in lines::split(block, b'\n') {
                if let Some(section) = markers.iter().position(|marker| !line.is_empty() && marker.as_bytes() == line) {
                    style = &styles[section];
                    number = if options.has("p") { number } else { first.into() };
                    out.push(b"\n");
                    continue;
                }
                let is_numbered = match style {
                    Style::All => {
                        blanks = if line.is_empty() && blanks + 1 < blanks_a_number { blanks + 1 } else { 0 };
                        blanks == 0
                    }
                    Style::NonEmpty => !line.is_empty(),
                    Style::None => false,
                    Style::Matching(pattern) => pattern.is_match(line)?,
                };
                if is_numbered {
                    spec.decimal(&mut out.buffer, number < 0, itoa::Buffer::new().format(number.unsigned_abs()));
                    out.push(separator);
                    number += i128::from(step);
                } else {
                    lines::pad(&mut out.buffer, b' ', spec.width + separator.len());
                }
                out.push(line);
                out.push(b"\n");
            }
            out.drain().await?;
        }
    }
    Ok(files.status)
}

fn number_format(options: &Options) -> Result<Spec, Failure> {
    let width = usize::try_from(options.number::<i32>("w")?.unwrap_or(6)).ok().filter(|width| *width > 0);
    let width = width.ok_or_else(|| Failure::new("the width of -w must be above 0"))?;
    match options.value("n").unwrap_or("rn") {
        format @ ("ln" | "rn" | "rz") => {
            Ok(Spec { left: format == "ln", zero: format == "rz", width, ..Spec::default() })
        }
        other => Err(Failure::new(format!("invalid line numbering format '{other}'"))),
    }
}
