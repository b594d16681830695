//! `join`: pairs the lines of two sorted files by a field.

use super::lines;
use super::sorted::{self, OrderCheck};
use std::cmp::Ordering;
use std::ops::Range;
use sys::common::{Failure, Input, Options, Outcome, Output};
use sys::process::Process;

const OPTIONS: &str = "a= e= i|ignore-case j= o= t= v= 1= 2= check-order nocheck-order header z|zero-terminated";

#[derive(Default)]
struct Line {
    text: Vec<u8>,
    fields: Vec<Range<usize>>,
}

/// A column of `-o`.
enum Column {
    Key,
    Field { side: usize, index: usize },
}

struct Format<'a> {
    /// `None` stands for any run of blanks.
    separator: Option<&'a [u8]>,
    joiner: &'a [u8],
    missing: &'a [u8],
    keys: [usize; 2],
    ignore_case: bool,
    /// Empty for the key and then all other fields.
    columns: Vec<Column>,
    line_end: u8,
}

struct Side {
    index: usize,
    input: Input,
    line: Option<Line>,
    number: u64,
    /// Lines that are done with, kept for their buffers.
    spare: Vec<Line>,
}

pub async fn run(process: &Process, out: &mut Output) -> Outcome {
    let options = Options::parse(process, OPTIONS)?;
    let (mut format, mut check) = (Format::new(&options)?, OrderCheck::new(&options));
    let mut show_unpaired = [false; 2];
    for number in options.values("a").chain(options.values("v")) {
        show_unpaired[side_index(number)?] = true;
    }
    let show_pairs = !options.has("v");
    let [first, second] = sorted::open_both(process, &options)?;
    let mut sides =
        [(0, first), (1, second)].map(|(index, input)| Side { index, input, line: None, number: 0, spare: Vec::new() });
    for side in &mut sides {
        side.advance(&format, &mut check).await?;
    }
    if options.value("o") == Some("auto") {
        format.fix_columns(&sides);
    }
    if options.has("header") && sides.iter().any(|side| side.line.is_some()) {
        format.print([sides[0].line.take().as_ref(), sides[1].line.take().as_ref()], out);
        for side in &mut sides {
            side.advance(&format, &mut check).await?;
        }
    }
    let mut groups: [Vec<Line>; 2] = Default::default();
    loop {
        let (ordering, both_go_on) = match (&sides[0].line, &sides[1].line) {
            (None, None) => return check.outcome(),
            (Some(_), None) => (Ordering::Less, false),
            (None, Some(_)) => (Ordering::Greater, false),
            (Some(a), Some(b)) => (format.compare(format.key(0, a), format.key(1, b)), true),
        };
        if ordering.is_ne() {
            let side = &mut sides[usize::from(ordering.is_gt())];
            if show_unpaired[side.index] {
                format.print([0, 1].map(|index| side.line.as_ref().filter(|_| index == side.index)), out);
                out.drain().await?;
            }
            let passed = side.advance(&format, &mut check).await?;
            side.spare.extend(passed);
            check.seen_unpaired |= both_go_on;
            continue;
        }
        for (side, group) in sides.iter_mut().zip(&mut groups) {
            side.take_group(group, &format, &mut check).await?;
        }
        for a in groups[0].iter().filter(|_| show_pairs) {
            groups[1].iter().for_each(|b| format.print([Some(a), Some(b)], out));
            out.drain().await?;
        }
    }
}

fn side_index(number: &str) -> Result<usize, Failure> {
    ["1", "2"]
        .iter()
        .position(|known| *known == number)
        .ok_or_else(|| Failure::new(format!("invalid file number '{number}'")))
}

fn field_index(number: &str) -> Result<usize, Failure> {
    let index = number.parse::<usize>().ok().and_then(|number| number.checked_sub(1));
    index.ok_or_else(|| Failure::new(format!("invalid field number '{number}'")))
}

impl Side {
    /// Moves on, and gives the line that was current.
    async fn advance(&mut self, format: &Format<'_>, check: &mut OrderCheck) -> Result<Option<Line>, Failure> {
        let Some(text) = self.input.line(format.line_end).await? else { return Ok(self.line.take()) };
        let mut line = self.spare.pop().unwrap_or_default();
        line.load(lines::strip(text, format.line_end), format.separator);
        self.number += 1;
        if let Some(previous) = self.line.as_ref().filter(|_| check.is_on())
            && format.compare(format.key(self.index, previous), format.key(self.index, &line)).is_gt()
        {
            check.found_disorder(self.input.name(), self.number)?;
        }
        Ok(self.line.replace(line))
    }

    /// Moves past all lines with the current key, and leaves just those in `group`.
    async fn take_group(
        &mut self,
        group: &mut Vec<Line>,
        format: &Format<'_>,
        check: &mut OrderCheck,
    ) -> Result<(), Failure> {
        self.spare.append(group);
        loop {
            group.extend(self.advance(format, check).await?);
            let key = |line| format.key(self.index, line);
            if !self.line.as_ref().is_some_and(|next| format.compare(key(&group[0]), key(next)).is_eq()) {
                return Ok(());
            }
        }
    }
}

impl Line {
    fn load(&mut self, text: &[u8], separator: Option<&[u8]>) {
        text.clone_into(&mut self.text);
        self.fields.clear();
        let mut start = if separator.is_some() { 0 } else { lines::span(text, lines::is_blank) };
        if start == text.len() {
            return;
        }
        loop {
            let rest = &text[start..];
            let length = match separator {
                Some(&[byte]) => lines::find_near(byte, rest),
                Some(bytes) => memchr::memmem::find(rest, bytes),
                None => rest.iter().position(|&byte| lines::is_blank(byte)),
            };
            let Some(end) = length.map(|length| start + length) else { return self.fields.push(start..text.len()) };
            self.fields.push(start..end);
            start = end + separator.map_or_else(|| lines::span(&text[end..], lines::is_blank), <[u8]>::len);
            if start == text.len() && separator.is_none() {
                return;
            }
        }
    }

    fn field(&self, index: usize) -> &[u8] {
        self.fields.get(index).map_or(&[], |range| &self.text[range.clone()])
    }
}

impl<'a> Format<'a> {
    fn new(options: &'a Options) -> Result<Self, Failure> {
        let (separator, joiner) = match options.value("t") {
            None => (None, " "),
            Some("") => (Some("\n"), " "),
            Some("\\0") => (Some("\0"), "\0"),
            Some(one) if one.chars().count() == 1 => (Some(one), one),
            Some(_) => return Err(Failure::new("the separator of -t must be one character; write a tab as $'\\t'")),
        };
        let key = |side| options.value(side).or(options.value("j")).map_or(Ok(0), field_index);
        let column = |text: &str| match text.split_once('.') {
            Some((side, field)) => Ok(Column::Field { side: side_index(side)?, index: field_index(field)? }),
            None if text == "0" => Ok(Column::Key),
            None => Err(Failure::new(format!("invalid field specifier '{text}'"))),
        };
        let columns = options.values("o").filter(|list| *list != "auto").flat_map(|list| list.split([',', ' ', '\t']));
        Ok(Self {
            separator: separator.map(str::as_bytes),
            joiner: joiner.as_bytes(),
            missing: options.value("e").unwrap_or_default().as_bytes(),
            keys: [key("1")?, key("2")?],
            ignore_case: options.has("i"),
            columns: columns.map(column).collect::<Result<_, _>>()?,
            line_end: lines::delimiter(options),
        })
    }

    /// For `-o auto`: as many fields as the first lines have.
    fn fix_columns(&mut self, sides: &[Side; 2]) {
        self.columns = vec![Column::Key];
        for side in sides {
            let count = side.line.as_ref().map_or(0, |line| line.fields.len());
            let others = (0..count).filter(|index| *index != self.keys[side.index]);
            self.columns.extend(others.map(|index| Column::Field { side: side.index, index }));
        }
    }

    fn key<'l>(&self, side: usize, line: &'l Line) -> &'l [u8] {
        line.field(self.keys[side])
    }

    fn compare(&self, a: &[u8], b: &[u8]) -> Ordering {
        if self.ignore_case {
            a.iter().map(u8::to_ascii_uppercase).cmp(b.iter().map(u8::to_ascii_uppercase))
        } else {
            a.cmp(b)
        }
    }

    fn print(&self, pair: [Option<&Line>; 2], out: &mut Output) {
        let field = |side: usize, index| pair[side].map_or(&[][..], |line| line.field(index));
        let key = if pair[0].is_some() { field(0, self.keys[0]) } else { field(1, self.keys[1]) };
        let mut joiner: &[u8] = &[];
        let mut put = |text: &[u8]| {
            out.push(std::mem::replace(&mut joiner, self.joiner));
            out.push(if text.is_empty() { self.missing } else { text });
        };
        for column in &self.columns {
            put(if let Column::Field { side, index } = *column { field(side, index) } else { key });
        }
        if self.columns.is_empty() {
            put(key);
            for (side, line) in pair.iter().enumerate() {
                let others = (0..line.map_or(0, |line| line.fields.len())).filter(|index| *index != self.keys[side]);
                others.for_each(|index| put(field(side, index)));
            }
        }
        out.push(&[self.line_end]);
    }
}
