//! `comm`: the lines that only one of two sorted files has, and those that both have.

use super::lines;
use super::sorted::{self, OrderCheck};
use std::cmp::Ordering;
use sys::common::{Failure, Input, Options, Outcome, Output};
use sys::process::Process;

const OPTIONS: &str = "1 2 3 check-order nocheck-order output-delimiter= total z|zero-terminated";

struct Side {
    input: Input,
    line: Vec<u8>,
    number: u64,
    is_over: bool,
    /// Whether `line` sorts before the one that it followed.
    stepped_back: bool,
}

pub async fn run(process: &Process, out: &mut Output) -> Outcome {
    let options = Options::parse(process, OPTIONS)?;
    let (line_end, mut check) = (lines::delimiter(&options), OrderCheck::new(&options));
    let gap = options.value("output-delimiter").map_or("\t", |gap| if gap.is_empty() { "\0" } else { gap });
    let shown = ["1", "2", "3"].map(|column| !options.has(column));
    let indents = [0, 1, 2].map(|column| gap.repeat(shown[..column].iter().filter(|shown| **shown).count()));
    let [mut first, mut second] = sorted::open_both(process, &options)?.map(|input| Side {
        input,
        line: Vec::new(),
        number: 0,
        is_over: false,
        stepped_back: false,
    });
    let (mut totals, mut column) = ([0u64; 3], 2);
    loop {
        if column != 1 {
            first.advance(line_end, &mut check).await?;
        }
        if column != 0 {
            second.advance(line_end, &mut check).await?;
        }
        if first.is_over && second.is_over {
            break;
        }
        column = match first.is_over.cmp(&second.is_over).then_with(|| first.line.cmp(&second.line)) {
            Ordering::Less => 0,
            Ordering::Greater => 1,
            Ordering::Equal => 2,
        };
        check.seen_unpaired |= column != 2;
        totals[column] += 1;
        if shown[column] {
            out.push(indents[column].as_bytes());
            out.push(if column == 0 { &first.line } else { &second.line });
            out.write(&[line_end]).await?;
        }
    }
    if options.has("total") {
        let [only_first, only_second, both] = totals;
        out.push(format!("{only_first}{gap}{only_second}{gap}{both}{gap}total{}", char::from(line_end)).as_bytes());
    }
    check.outcome()
}

impl Side {
    async fn advance(&mut self, line_end: u8, check: &mut OrderCheck) -> Result<(), Failure> {
        match self.input.line(line_end).await? {
            Some(line) => {
                let line = lines::strip(line, line_end);
                self.stepped_back = *line < *self.line;
                self.number += 1;
                line.clone_into(&mut self.line);
            }
            // The last step is looked at again, as the check may have come on since.
            None => self.is_over = true,
        }
        if self.stepped_back && check.is_on() { check.found_disorder(self.input.name(), self.number) } else { Ok(()) }
    }
}
