//! `split`: one input into many files.

use super::lines;
use sys::common::{Failure, Input, Options, Outcome, Output, size};
use sys::process::Process;
use sys::vfs;

const OPTIONS: &str = "a|suffix-length= additional-suffix= b|bytes= C|line-bytes= d numeric-suffixes=? x hex-suffixes=? \
    e|elide-empty-files filter= l|lines= n|number= t|separator= verbose";

/// The files that are written, and their names.
struct Pieces<'a> {
    process: &'a Process,
    options: &'a Options,
    alphabet: &'static [u8],
    prefix: String,
    length: u32,
    /// The next suffix, as a number.
    next: u64,
    /// Whether suffixes grow before they run out, in a way that keeps the names sorted: `xyz` is followed by `xzaaa`.
    widen: bool,
}

pub async fn run(process: &Process, out: &mut Output) -> Outcome {
    let options = lines::parse_with_count(process, OPTIONS, "-l")?;
    lines::at_most(&options, 2)?;
    let line_end = match options.value("t").unwrap_or("\n").as_bytes() {
        b"\\0" => 0,
        &[byte] => byte,
        _ => return Err(Failure::new("the separator of -t must be one byte")),
    };
    let mut ways = options.given.iter().filter(|(name, _)| ["b", "C", "l", "n"].contains(name));
    let (way, amount) = match (ways.next(), ways.next()) {
        (Some((way, Some(amount))), None) => (*way, amount.as_str()),
        (None, _) => ("l", "1000"),
        _ => return Err(Failure::new("cannot split in more than one way")),
    };
    let mut input = Input::open(process, options.files()[0])?;
    if way == "n" {
        return by_number(process, &options, amount, &input.read_all().await?, line_end, out).await;
    }
    let amount = positive(amount)?;
    let mut pieces = Pieces::new(process, &options, None)?;
    loop {
        let length = if way == "l" {
            gather_lines(&mut input, amount, line_end).await?
        } else {
            gather_bytes(&mut input, amount).await?
        };
        let piece = &input.buffered()[..length];
        let is_last = length == input.buffered().len() && length < amount;
        let length =
            if way == "C" && !is_last { memchr::memrchr(line_end, piece).map_or(length, |at| at + 1) } else { length };
        if length == 0 {
            return Ok(0);
        }
        pieces.write(input.consume(length), out).await?;
    }
}

fn positive(text: &str) -> Result<usize, Failure> {
    let amount =
        size::parse(text).filter(|amount| *amount > 0).map(|amount| usize::try_from(amount).unwrap_or(usize::MAX));
    amount.ok_or_else(|| Failure::new(format!("invalid amount '{text}'")))
}

/// Reads until `count` lines are buffered, and says how long they are.
async fn gather_lines(input: &mut Input, mut count: usize, line_end: u8) -> Result<usize, Failure> {
    let mut searched = 0;
    loop {
        for at in memchr::memchr_iter(line_end, &input.buffered()[searched..]) {
            count -= 1;
            if count == 0 {
                return Ok(searched + at + 1);
            }
        }
        searched = input.buffered().len();
        if !input.fill().await? {
            return Ok(searched);
        }
    }
}

async fn gather_bytes(input: &mut Input, count: usize) -> Result<usize, Failure> {
    while input.buffered().len() < count && input.fill().await? {}
    Ok(input.buffered().len().min(count))
}

/// `-n [l/|r/][K/]N`: N pieces, by bytes, by whole lines or dealt out in turn. With K, only that one, to stdout.
async fn by_number(
    process: &Process,
    options: &Options,
    spec: &str,
    text: &[u8],
    line_end: u8,
    out: &mut Output,
) -> Outcome {
    let (way, numbers) = spec.split_once('/').filter(|(way, _)| matches!(*way, "l" | "r")).unwrap_or(("", spec));
    let (only, count) = match numbers.split_once('/') {
        Some((only, count)) => (Some(positive(only)? - 1), positive(count)?),
        None => (None, positive(numbers)?),
    };
    if only.is_some_and(|only| only >= count) {
        return Err(Failure::new(format!("invalid chunk number in '{spec}'")));
    }
    let boundary = |index: usize| {
        let at = index * (text.len() / count) + index.min(text.len() % count);
        if way == "l" && at > 0 {
            memchr::memchr(line_end, &text[at - 1..]).map_or(text.len(), |more| at + more)
        } else {
            at
        }
    };
    let dealt: Vec<_> = if way == "r" { lines::inclusive(text, line_end).collect() } else { Vec::new() };
    let piece = |index: usize| match way {
        "r" => dealt.iter().skip(index).step_by(count).copied().collect::<Vec<_>>().concat(),
        _ => text[boundary(index)..boundary(index + 1)].to_vec(),
    };
    if let Some(only) = only {
        return out.write(&piece(only)).await.map(|()| 0);
    }
    let mut pieces = Pieces::new(process, options, Some(count as u64))?;
    for piece in (0..count).map(piece).filter(|piece| !(piece.is_empty() && options.has("e"))) {
        pieces.write(&piece, out).await?;
    }
    Ok(0)
}

impl<'a> Pieces<'a> {
    fn new(process: &'a Process, options: &'a Options, count: Option<u64>) -> Result<Self, Failure> {
        let (alphabet, start): (&[u8], _) = match options.last_of(&["d", "numeric-suffixes", "x", "hex-suffixes"]) {
            Some("d" | "numeric-suffixes") => (b"0123456789", options.value("numeric-suffixes")),
            Some(_) => (b"0123456789abcdef", options.value("hex-suffixes")),
            None => (b"abcdefghijklmnopqrstuvwxyz", None),
        };
        let base = alphabet.len() as u64;
        let next = start.map_or(Ok(0), |start| u64::from_str_radix(start, base as u32));
        let next = next.map_err(|_| Failure::new("invalid start value for the suffixes"))?;
        let last = count.map_or(0, |count| count - 1 + if next < count { next } else { 0 });
        let needed = last.max(1).ilog(base) + 1;
        let given = options.number::<u8>("a")?.filter(|length| *length > 0).map(u32::from);
        if given.is_some_and(|given| given < needed) {
            return Err(Failure::new(format!("the suffix length needs to be at least {needed}")));
        }
        Ok(Self {
            process,
            options,
            alphabet,
            prefix: options.operands.get(1).map_or("x", String::as_str).to_owned(),
            length: given.unwrap_or(needed.max(2)),
            next,
            widen: given.is_none() && start.is_none() && count.is_none(),
        })
    }

    fn next_name(&mut self) -> Result<String, Failure> {
        let base = self.alphabet.len() as u64;
        if self.widen && self.next / base.saturating_pow(self.length - 1) == base - 1 {
            self.prefix.extend(self.alphabet.last().copied().map(char::from));
            (self.length, self.next) = (self.length + 1, 0);
        }
        if self.next >= base.saturating_pow(self.length) {
            return Err(Failure::new("output file suffixes exhausted"));
        }
        let letter = |place| char::from(self.alphabet[(self.next / base.saturating_pow(place) % base) as usize]);
        let suffix: String = (0..self.length).rev().map(letter).collect();
        self.next += 1;
        Ok(format!("{}{suffix}{}", self.prefix, self.options.value("additional-suffix").unwrap_or_default()))
    }

    async fn write(&mut self, piece: &[u8], out: &mut Output) -> Result<(), Failure> {
        let (name, filter) = (self.next_name()?, self.options.value("filter"));
        if self.options.has("verbose") {
            let news = if filter.is_some() {
                format!("executing with FILE={name}\n")
            } else {
                format!("creating file '{name}'\n")
            };
            out.write(news.as_bytes()).await?;
        }
        let Some(filter) = filter else {
            return vfs::write(&self.process.path(&name), piece.to_vec()).map_err(|errno| Failure::file(&name, errno));
        };
        let mut env = self.process.env.clone();
        env.insert("FILE".to_owned(), name.clone());
        let ran = sys::process::capture(filter, &env, &self.process.cwd, piece.to_vec()).await;
        out.write(&ran.stdout).await?;
        // A closed stderr is no reason to stop.
        let _ = self.process.stderr.write(&ran.stderr).await;
        match ran.status {
            0 => Ok(()),
            status => Err(Failure::Status(status, format!("with FILE={name}, exit {status} from command: {filter}"))),
        }
    }
}
