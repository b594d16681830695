//! Going through a command's files, and through their lines.

use sys::common::{Failure, Input, Options, Outcome, Output};
use sys::process::Process;
use sys::vfs::{self, Kind};

/// The byte that ends a line: NUL under `-z`.
pub fn delimiter(options: &Options) -> u8 {
    if options.has("z") { 0 } else { b'\n' }
}

/// The lines of `block`, each with its delimiter if it has one.
pub fn inclusive(mut block: &[u8], delimiter: u8) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let (line, rest) = block.split_at(memchr::memchr(delimiter, block).map_or(block.len(), |at| at + 1));
        block = rest;
        (!line.is_empty()).then_some(line)
    })
}

/// The lines of `block`, without delimiters.
pub fn split(block: &[u8], delimiter: u8) -> impl Iterator<Item = &[u8]> {
    inclusive(block, delimiter).map(move |line| strip(line, delimiter))
}

#[inline]
pub fn strip(line: &[u8], delimiter: u8) -> &[u8] {
    line.strip_suffix(&[delimiter]).unwrap_or(line)
}

pub fn count(block: &[u8], delimiter: u8) -> usize {
    bytecount::count(block, delimiter)
}

/// `memchr` for a byte that is probably a few bytes away, where a word at a time beats setting up vectors.
#[inline]
pub fn find_near(byte: u8, text: &[u8]) -> Option<usize> {
    const ONES: u64 = u64::from_le_bytes([1; 8]);
    let (words, rest) = text.as_chunks::<8>();
    for (index, word) in words.iter().enumerate() {
        let differences = u64::from_le_bytes(*word) ^ (ONES * u64::from(byte));
        let zero_bytes = differences.wrapping_sub(ONES) & !differences & (ONES << 7);
        if zero_bytes != 0 {
            return Some(index * 8 + zero_bytes.trailing_zeros() as usize / 8);
        }
    }
    rest.iter().position(|&other| other == byte).map(|at| words.len() * 8 + at)
}

/// What parts fields. A line break can only be met under `-z`.
#[inline]
pub fn is_blank(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t' | b'\n')
}

/// How many bytes at the start of `text` pass `test`.
#[inline]
pub fn span(text: &[u8], test: impl Fn(u8) -> bool) -> usize {
    text.iter().position(|&byte| !test(byte)).unwrap_or(text.len())
}

/// The length of the first field, with the blanks before it.
#[inline]
pub fn blank_field(text: &[u8]) -> usize {
    let blanks = span(text, is_blank);
    blanks + span(&text[blanks..], |byte| !is_blank(byte))
}

/// Options in which a word such as `-20` is short for `option` with that value.
pub fn parse_with_count(process: &Process, spec: &'static str, option: &str) -> Result<Options, Failure> {
    let mut words = process.args.clone();
    for word in words.iter_mut().take_while(|word| *word != "--") {
        if let [b'-', b'0'..=b'9', ..] = word.as_bytes() {
            word.replace_range(..1, option);
        }
    }
    Options::parse_words(&process.name, &words, spec)
}

/// The names in the file that `--files0-from` gives, or else the operands.
pub async fn listed_files(process: &Process, options: &Options) -> Result<Vec<String>, Failure> {
    let Some(list) = options.value("files0-from") else {
        return Ok(options.files().into_iter().map(str::to_owned).collect());
    };
    at_most(options, 0)?;
    let names = Input::open(process, list)?.read_all().await?;
    Ok(split(&names, 0).map(|name| String::from_utf8_lossy(name).into_owned()).collect())
}

/// The size of the ordinary file that an operand names, if it names one.
pub fn file_size(process: &Process, operand: &str) -> Option<u64> {
    let is_stream = operand == "-" || operand.starts_with("/dev/");
    vfs::stat(&process.path(operand)).ok().filter(|stat| stat.kind == Kind::File && !is_stream).map(|stat| stat.size)
}

pub fn at_most(options: &Options, operands: usize) -> Result<(), Failure> {
    options.operands.get(operands).map_or(Ok(()), |extra| Err(Failure::new(format!("extra operand '{extra}'"))))
}

/// A command's files in turn. One that cannot be opened is reported and passed over.
pub struct Files<'a> {
    process: &'a Process,
    names: std::vec::IntoIter<&'a str>,
    pub status: i32,
}

impl<'a> Files<'a> {
    pub fn new(process: &'a Process, options: &'a Options) -> Self {
        Self { process, names: options.files().into_iter(), status: 0 }
    }

    pub async fn next(&mut self, out: &mut Output) -> Result<Option<Input>, Failure> {
        for name in self.names.by_ref() {
            match Input::open(self.process, name) {
                Ok(input) => return Ok(Some(input)),
                Err(failure) => {
                    out.flush().await?;
                    self.status = failure.report(self.process, 1).await;
                }
            }
        }
        Ok(None)
    }
}

/// Appends to the output what a block of whole lines becomes.
pub type Convert<'a> = dyn FnMut(&[u8], &mut Vec<u8>) + 'a;

/// Passes all the files through `convert`.
pub async fn filter(process: &Process, options: &Options, out: &mut Output, convert: &mut Convert<'_>) -> Outcome {
    let (mut files, delimiter) = (Files::new(process, options), delimiter(options));
    while let Some(mut input) = files.next(out).await? {
        while let Some(block) = input.block(delimiter).await? {
            convert(block, &mut out.buffer);
            out.drain().await?;
        }
    }
    Ok(files.status)
}

/// Passes over up to `count` bytes, and says how many there were.
pub async fn skip(input: &mut Input, count: u64) -> Result<u64, Failure> {
    let mut left = count;
    while left > 0 && (!input.buffered().is_empty() || input.fill().await?) {
        left -= input.consume(left.min(input.buffered().len() as u64) as usize).len() as u64;
    }
    Ok(count - left)
}

pub fn pad(out: &mut Vec<u8>, byte: u8, count: usize) {
    // More than a `Vec` can hold would be a crash. This way the run ends at its memory limit, and says so.
    out.resize(out.len().saturating_add(count).min(isize::MAX.unsigned_abs()), byte);
}

/// Appends `number`, right-aligned.
pub fn push_number(out: &mut Vec<u8>, number: u64, width: usize) {
    let mut digits = itoa::Buffer::new();
    let digits = digits.format(number);
    pad(out, b' ', width.saturating_sub(digits.len()));
    out.extend_from_slice(digits.as_bytes());
}
