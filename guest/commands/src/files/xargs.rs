//! `xargs`.

use super::launch::{self, COMMAND_SIZE};
use super::stat::unescape;
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use sys::common::{Failure, Input, Options, Outcome, Output};
use sys::process::Process;

const OPTIONS: &str =
    "+0|null a|arg-file= d|delimiter= I= i|replace=? L|max-lines= n|max-args= P|max-procs= r|no-run-if-empty t|verbose";
/// For `-P0`, which leaves the number to us.
const MANY_AT_ONCE: usize = 64;

/// Reads the input, and makes commands of it.
struct Commands<'a> {
    input: Input,
    template: Vec<String>,
    delimiter: Option<u8>,
    placeholder: Option<&'a str>,
    most_items: usize,
    most_lines: usize,
    /// The rest of the current line, last item first.
    items: Vec<String>,
    line_continues: bool,
    /// A command is run even without input.
    owes_one: bool,
}

pub async fn run(process: &Process, _: &mut Output) -> Outcome {
    let options = Options::parse(process, OPTIONS)?;
    let mut commands = Commands::new(process, &options)?;
    let at_once = Some(options.number("P")?.unwrap_or(1)).filter(|count| *count > 0).unwrap_or(MANY_AT_ONCE);
    let (mut running, mut status, mut ended) = (FuturesUnordered::new(), 0, None);
    loop {
        while ended.is_none() && running.len() < at_once {
            match commands.next().await {
                Ok(Some(words)) => {
                    if options.has("t") {
                        let _ = process.stderr.write(format!("{}\n", words.join(" ")).as_bytes()).await;
                    }
                    let shares_input = options.has("a");
                    running.push(async move { launch::run(process, &words, &process.cwd, shares_input).await });
                }
                last => ended = Some(last.map(|_| None)),
            }
        }
        let Some(done) = running.next().await else { break };
        match done {
            0 => {}
            fatal @ (126 | 127) => ended = Some(Ok(Some(fatal))),
            255 => ended = Some(Err(Failure::Status(124, "a command exited with status 255; aborting".to_owned()))),
            // SIGPIPE ended it, and would end every further one.
            141 => ended = Some(Ok(Some(125))),
            _ => status = 123,
        }
    }
    Ok(ended.transpose()?.flatten().unwrap_or(status))
}

impl<'a> Commands<'a> {
    fn new(process: &Process, options: &'a Options) -> Result<Self, Failure> {
        let delimiter = match options.value("d").map(str::as_bytes) {
            None => options.has("0").then_some(0),
            Some(&[byte]) => Some(byte),
            Some(text) => {
                let escape = text.strip_prefix(b"\\").and_then(unescape).filter(|(_, length)| length + 1 == text.len());
                Some(escape.ok_or_else(|| Failure::new("the delimiter must be one character or an escape"))?.0)
            }
        };
        let count = |key| Ok::<_, Failure>(options.number(key)?.map_or(usize::MAX, std::num::NonZero::get));
        // These exclude each other and the last one wins, except that `-n1` leaves `-I` alone.
        let keys: &[&str] = if count("n")? == 1 && (options.has("I") || options.has("i")) {
            &["I", "i"]
        } else {
            &["I", "i", "L", "n"]
        };
        let (placeholder, most_items, most_lines) = match options.last_of(keys) {
            Some(key @ ("I" | "i")) => (Some(options.value(key).unwrap_or("{}")), 1, usize::MAX),
            Some("L") => (None, usize::MAX, count("L")?),
            _ => (None, count("n")?, usize::MAX),
        };
        Ok(Self {
            input: Input::open(process, options.value("a").unwrap_or("-"))?,
            template: if options.operands.is_empty() { vec!["echo".to_owned()] } else { options.operands.clone() },
            delimiter,
            placeholder,
            most_items,
            most_lines,
            items: Vec::new(),
            line_continues: false,
            owes_one: !options.has("r") && placeholder.is_none(),
        })
    }

    async fn next(&mut self) -> Result<Option<Vec<String>>, Failure> {
        let (mut batch, mut lines) = (Vec::new(), 0);
        let mut size: usize = self.template.iter().map(|word| word.len() + 1).sum();
        while batch.len() < self.most_items && lines < self.most_lines {
            let Some(next) = self.items.last() else { if self.read_line().await? { continue } else { break } };
            size += next.len() + 1;
            if size > COMMAND_SIZE && !batch.is_empty() {
                break;
            }
            batch.extend(self.items.pop());
            lines += usize::from(self.items.is_empty() && !self.line_continues);
        }
        let owed = std::mem::take(&mut self.owes_one);
        Ok(match (self.placeholder, batch.first()) {
            (Some(placeholder), Some(item)) => {
                Some(self.template.iter().map(|word| word.replace(placeholder, item)).collect())
            }
            (_, first) => (owed || first.is_some()).then(|| [&self.template[..], &batch].concat()),
        })
    }

    async fn read_line(&mut self) -> Result<bool, Failure> {
        let end = self.delimiter.unwrap_or(b'\n');
        let Some(line) = self.input.line(end).await? else { return Ok(false) };
        let line = str::from_utf8(line.strip_suffix(&[end]).unwrap_or(line)).ok().filter(|line| !line.contains('\0'));
        let line = line.ok_or_else(|| Failure::new("an argument must be UTF-8 text without NUL; is -0 missing?"))?;
        self.line_continues = self.delimiter.is_none() && line.ends_with([' ', '\t']);
        self.items =
            if self.delimiter.is_some() { vec![line.to_owned()] } else { split(line, self.placeholder.is_some())? };
        self.items.reverse();
        Ok(true)
    }
}

fn split(line: &str, is_one_item: bool) -> Result<Vec<String>, Failure> {
    let (mut items, mut item, mut quote) = (Vec::new(), None::<String>, None);
    let mut chars = line.chars();
    while let Some(c) = chars.next() {
        match (c, quote) {
            ('\'' | '"', None) => (quote, item) = (Some(c), item.or(Some(String::new()))),
            _ if Some(c) == quote => quote = None,
            (' ' | '\t', None) if !is_one_item || item.is_none() => items.extend(item.take()),
            ('\\', None) => item.get_or_insert_default().extend(chars.next()),
            _ => item.get_or_insert_default().push(c),
        }
    }
    items.extend(item);
    quote
        .map_or(Ok(items), |quote| Err(Failure::new(format!("unmatched {quote}; quotes are special without -0 or -d"))))
}
