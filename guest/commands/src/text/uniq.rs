//! `uniq`: drops, counts or shows repeated neighbours.

use super::{chars, lines};
use sys::common::{Failure, Input, Options, Outcome, Output};
use sys::locale::is_c_locale;
use sys::process::Process;

const OPTIONS: &str = "c|count d|repeated D all-repeated=? f|skip-fields= group=? i|ignore-case s|skip-chars= u|unique \
    z|zero-terminated w|check-chars=";

/// Where empty lines go around groups.
#[derive(Default)]
struct Gaps {
    before_first: bool,
    between: bool,
    after_last: bool,
}

#[derive(Default)]
struct Uniq {
    skip_fields: usize,
    skip_chars: usize,
    check_chars: Option<usize>,
    by_bytes: bool,
    ignore_case: bool,
    show_count: bool,
    show_single: bool,
    show_repeated: bool,
    /// Show each line of a group, and not only its first.
    show_all: bool,
    gaps: Gaps,
    line_end: u8,
    /// The group's line that is not printed yet.
    held: Vec<u8>,
    count: u64,
    any_shown: bool,
}

pub async fn run(process: &Process, out: &mut Output) -> Outcome {
    let options = Options::parse(process, OPTIONS)?;
    lines::at_most(&options, 2)?;
    let mut uniq = Uniq { by_bytes: is_c_locale(&process.env), ..Uniq::new(&options)? };
    let mut input = Input::open(process, options.files()[0])?;
    let target = options.operands.get(1).filter(|name| *name != "-");
    let mut file = target.map(|name| Output::create(process, name, false)).transpose()?;
    let out = file.as_mut().unwrap_or(out);
    while let Some(block) = input.block(uniq.line_end).await? {
        lines::split(block, uniq.line_end).for_each(|line| uniq.add(line, &mut out.buffer));
        out.drain().await?;
    }
    uniq.end_group(&mut out.buffer);
    if uniq.any_shown && uniq.gaps.after_last {
        out.push(&[uniq.line_end]);
    }
    out.flush().await.map(|()| 0)
}

impl Uniq {
    fn new(options: &Options) -> Result<Self, Failure> {
        let (all_repeated, group) = (options.has("D") || options.has("all-repeated"), options.has("group"));
        if (all_repeated && options.has("c"))
            || (group && (all_repeated || options.last_of(&["c", "d", "u"]).is_some()))
        {
            return Err(Failure::new("-c cannot go with -D, nor --group with -c, -d, -D or -u"));
        }
        let method = if group { options.value("group").or(Some("separate")) } else { options.value("all-repeated") };
        let (before_first, between, after_last) = match (method, group) {
            (None | Some("none"), false) => (false, false, false),
            (Some("separate"), _) => (false, true, false),
            (Some("prepend"), _) => (true, true, false),
            (Some("append"), true) => (false, true, true),
            (Some("both"), true) => (true, true, true),
            _ => return Err(Failure::new(format!("invalid grouping method '{}'", method.unwrap_or_default()))),
        };
        let count = |key| Ok(options.number::<u64>(key)?.map(|count| usize::try_from(count).unwrap_or(usize::MAX)));
        Ok(Self {
            skip_fields: count("f")?.unwrap_or(0),
            skip_chars: count("s")?.unwrap_or(0),
            check_chars: count("w")?,
            ignore_case: options.has("i"),
            show_count: options.has("c"),
            show_single: !options.has("d") && !all_repeated,
            show_repeated: !options.has("u"),
            show_all: all_repeated || group,
            gaps: Gaps { before_first, between, after_last },
            line_end: lines::delimiter(options),
            ..Self::default()
        })
    }

    fn key<'a>(&self, mut line: &'a [u8]) -> &'a [u8] {
        for _ in 0..self.skip_fields.min(line.len()) {
            line = &line[lines::blank_field(line)..];
        }
        line = &line[chars::offset(line, self.skip_chars, self.by_bytes)..];
        self.check_chars.map_or(line, |count| &line[..chars::offset(line, count, self.by_bytes)])
    }

    #[inline]
    fn repeats(&self, line: &[u8]) -> bool {
        let is_partial = self.skip_fields > 0 || self.skip_chars > 0 || self.check_chars.is_some();
        let (a, b) = if is_partial { (self.key(&self.held), self.key(line)) } else { (&self.held[..], line) };
        if self.ignore_case { a.eq_ignore_ascii_case(b) } else { a == b }
    }

    #[inline]
    fn add(&mut self, line: &[u8], out: &mut Vec<u8>) {
        if self.count == 0 || !self.repeats(line) {
            self.end_group(out);
            line.clone_into(&mut self.held);
        } else if self.show_all {
            self.show(self.count == 1, out);
            line.clone_into(&mut self.held);
        }
        self.count += 1;
    }

    fn end_group(&mut self, out: &mut Vec<u8>) {
        if (self.count == 1 && self.show_single) || (self.count > 1 && self.show_repeated) {
            self.show(self.count == 1, out);
        }
        self.count = 0;
    }

    fn show(&mut self, starts_group: bool, out: &mut Vec<u8>) {
        if starts_group && if self.any_shown { self.gaps.between } else { self.gaps.before_first } {
            out.push(self.line_end);
        }
        self.any_shown = true;
        if self.show_count {
            lines::push_number(out, self.count, 7);
            out.push(b' ');
        }
        out.extend_from_slice(&self.held);
        out.push(self.line_end);
    }
}
