//! `sort`.
//!
//! Each line's keys are encoded once, as bytes that compare the way the keys should. Sorting, merging, checking and
//! `-u` then only ever compare bytes.

mod encode;
mod key;
mod radix;

use super::lines;
use key::{Key, Style};
use radix::Entry;
use std::cmp::Ordering;
use sys::common::{Failure, Input, Options, Outcome, Output};
use sys::process::Process;
use sys::random;

// The last five only tune how the real one uses memory and cores.
const OPTIONS: &str = "b|ignore-leading-blanks d|dictionary-order f|ignore-case g|general-numeric-sort \
    i|ignore-nonprinting M|month-sort h|human-numeric-sort n|numeric-sort R|random-sort random-source= r|reverse sort= \
    V|version-sort c check=? C files0-from= k|key= m|merge o|output= s|stable t|field-separator= u|unique \
    z|zero-terminated S|buffer-size= T|temporary-directory= parallel= batch-size= compress-program=";
const WORD: usize = size_of::<usize>();

struct Order {
    /// Empty if whole lines are compared as they are.
    keys: Vec<Key>,
    separator: Option<u8>,
    salt: Vec<u8>,
    /// Whether lines whose keys are equal are then compared whole.
    by_whole_line: bool,
    reverse: bool,
    unique: bool,
    line_end: u8,
}

/// A line and its encoded keys.
#[derive(Default)]
struct Keyed {
    key: Vec<u8>,
    line: Vec<u8>,
}

pub async fn run(process: &Process, out: &mut Output) -> Outcome {
    let options = Options::parse(process, OPTIONS)?;
    let order = Order::new(&options, salt(process, &options).await?)?;
    let files = lines::listed_files(process, &options).await?;
    if options.last_of(&["c", "C", "check"]).is_some() {
        return check(process, &options, &files, &order).await;
    }
    // Everything is read before the output is opened, which may be one of the inputs.
    let mut texts = Vec::new();
    for file in &files {
        let mut text = Input::open(process, file)?.read_all().await?;
        if text.last().is_some_and(|last| *last != order.line_end) {
            text.reserve_exact(1);
            text.push(order.line_end);
        }
        texts.push(text);
    }
    let mut file = options.value("o").map(|name| Output::create(process, name, false)).transpose()?;
    let out = file.as_mut().unwrap_or(out);
    if options.has("m") {
        merge(&texts, &order, out).await?;
    } else {
        let text = if texts.len() == 1 { texts.remove(0) } else { std::mem::take(&mut texts).concat() };
        for entry in order.sort(&text) {
            out.push(&text[entry.start..=entry.end]);
            if out.is_full() {
                out.flush().await?;
            }
        }
    }
    out.flush().await.map(|()| 0)
}

async fn salt(process: &Process, options: &Options) -> Result<Vec<u8>, Failure> {
    let Some(name) = options.value("random-source") else { return Ok(random::next_u64().to_le_bytes().to_vec()) };
    let mut source = Input::open(process, name)?;
    while source.buffered().len() < 16 {
        if !source.fill().await? {
            return Err(Failure::new(format!("{name}: end of file")));
        }
    }
    Ok(source.consume(16).to_vec())
}

impl Order {
    fn new(options: &Options, salt: Vec<u8>) -> Result<Self, Failure> {
        let style = Style::of(options)?;
        let mut keys = options.values("k").map(|text| Key::parse(text, style)).collect::<Result<Vec<_>, _>>()?;
        if keys.is_empty() && !style.is_plain() {
            keys.push(Key::whole_line(style)?);
        }
        let separator = match options.value("t").map(str::as_bytes) {
            None => None,
            Some(b"\\0") => Some(0),
            Some(&[byte]) => Some(byte),
            Some(_) => return Err(Failure::new("the separator of -t must be one byte; write a tab as $'\\t'")),
        };
        let unique = options.has("u");
        Ok(Self {
            by_whole_line: keys.is_empty() || !(unique || options.has("s")),
            keys,
            separator,
            salt,
            reverse: style.reverse,
            unique,
            line_end: lines::delimiter(options),
        })
    }

    fn encode(&self, line: &[u8], out: &mut Vec<u8>) {
        for key in &self.keys {
            encode::append(key.find(line, self.separator), key.style, &self.salt, out);
        }
    }

    /// Where each line is in `text`, in order.
    fn sort(&self, text: &[u8]) -> Vec<Entry> {
        let mut entries = Vec::with_capacity(lines::count(text, self.line_end));
        let (mut start, mut keys) = (0, Vec::new());
        for end in memchr::memchr_iter(self.line_end, text) {
            if self.keys.is_empty() {
                entries.push(Entry::new(start, end));
            } else {
                // The line's place is kept behind its keys, so that the entries which are moved about stay small.
                let key_start = keys.len();
                self.encode(&text[start..end], &mut keys);
                entries.push(Entry::new(key_start, keys.len()));
                keys.extend_from_slice(&start.to_le_bytes());
                keys.extend_from_slice(&end.to_le_bytes());
            }
            start = end + 1;
        }
        if self.keys.is_empty() {
            self.sort_whole_lines(&mut entries, text);
        } else {
            radix::sort(&mut entries, &keys, &mut |equal| self.break_tie(equal, &keys, text));
        }
        entries.retain(|entry| !entry.is_discarded());
        entries
    }

    /// Turns entries for equal keys into entries for their lines, in order.
    fn break_tie(&self, equal: &mut [Entry], keys: &[u8], text: &[u8]) {
        let number = |at: usize| keys[at..].first_chunk().map_or(0, |bytes| usize::from_le_bytes(*bytes));
        for entry in equal.iter_mut() {
            *entry = Entry::new(number(entry.end), number(entry.end + WORD));
        }
        if self.by_whole_line {
            self.sort_whole_lines(equal, text);
        } else {
            radix::sort_by_place(equal);
            self.mark_repeats(equal);
        }
    }

    fn sort_whole_lines(&self, entries: &mut [Entry], text: &[u8]) {
        radix::sort(entries, text, &mut |equal| self.mark_repeats(equal));
        if self.reverse {
            entries.reverse();
        }
    }

    fn mark_repeats(&self, equal: &mut [Entry]) {
        if self.unique {
            equal.iter_mut().skip(1).for_each(Entry::discard);
        }
    }

    fn load(&self, keyed: &mut Keyed, line: &[u8]) {
        line.clone_into(&mut keyed.line);
        keyed.key.clear();
        self.encode(line, &mut keyed.key);
    }

    fn compare(&self, a: &Keyed, b: &Keyed) -> Ordering {
        a.key.cmp(&b.key).then_with(|| match (self.by_whole_line, self.reverse) {
            (false, _) => Ordering::Equal,
            (true, false) => a.line.cmp(&b.line),
            (true, true) => b.line.cmp(&a.line),
        })
    }
}

async fn check(process: &Process, options: &Options, files: &[String], order: &Order) -> Outcome {
    let quiet = match options.value("check") {
        None | Some("diagnose-first") => options.has("C"),
        Some("quiet" | "silent") => true,
        Some(other) => return Err(Failure::new(format!("invalid argument '{other}' for --check"))),
    };
    let ([name], false) = (files, options.has("o")) else {
        return Err(Failure::new("-c checks one file, and takes no -o"));
    };
    let mut input = Input::open(process, name)?;
    let (mut previous, mut current, mut number) = (Keyed::default(), Keyed::default(), 0u64);
    while let Some(block) = input.block(order.line_end).await? {
        for line in lines::split(block, order.line_end) {
            number += 1;
            order.load(&mut current, line);
            let ordering = order.compare(&previous, &current);
            if number > 1 && (ordering.is_gt() || (order.unique && ordering.is_eq())) {
                let message = format!("{name}:{number}: disorder: {}", String::from_utf8_lossy(line));
                return if quiet { Ok(1) } else { Err(Failure::Status(1, message)) };
            }
            std::mem::swap(&mut previous, &mut current);
        }
    }
    Ok(0)
}

async fn merge(texts: &[Vec<u8>], order: &Order, out: &mut Output) -> Result<(), Failure> {
    let mut sources: Vec<_> = texts.iter().map(|text| lines::split(text, order.line_end)).collect();
    // The next line of each source, the one to print first at the end.
    let mut heads: Vec<(Keyed, usize)> = Vec::new();
    let mut advance = |heads: &mut Vec<(Keyed, usize)>, mut keyed: Keyed, source: usize| {
        if let Some(line) = sources[source].next() {
            order.load(&mut keyed, line);
            let at =
                heads.partition_point(|(head, other)| order.compare(head, &keyed).then(other.cmp(&source)).is_gt());
            heads.insert(at, (keyed, source));
        }
    };
    for source in 0..texts.len() {
        advance(&mut heads, Keyed::default(), source);
    }
    let mut previous: Option<Keyed> = None;
    while let Some((mut keyed, source)) = heads.pop() {
        if !(order.unique && previous.as_ref().is_some_and(|previous| order.compare(previous, &keyed).is_eq())) {
            out.push(&keyed.line);
            out.write(&[order.line_end]).await?;
            keyed = previous.replace(keyed).unwrap_or_default();
        }
        advance(&mut heads, keyed, source);
    }
    Ok(())
}
