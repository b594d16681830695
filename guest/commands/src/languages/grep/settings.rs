//! grep's command line.

use super::invalid;
use sys::common::pattern::{Extent, Flags, Pattern, Syntax};
use sys::common::{Failure, Input, Options};
use sys::locale::is_c_locale;
use sys::process::Process;

// `-U` matters only where text and binary files differ.
const OPTIONS: &str = "E|extended-regexp F|fixed-strings G|basic-regexp P|perl-regexp e|regexp= f|file= \
    i|y|ignore-case no-ignore-case w|word-regexp x|line-regexp z|null-data s|no-messages v|invert-match \
    m|max-count= b|byte-offset n|line-number line-buffered H|with-filename h|no-filename label= o|only-matching \
    q|quiet|silent binary-files= a|text I d|directories= D|devices= r|recursive R|dereference-recursive include= \
    exclude= exclude-from= exclude-dir= L|files-without-match l|files-with-matches c|count T|initial-tab Z|null \
    B|before-context= A|after-context= C|context= group-separator= no-group-separator color|colour=? U|binary";

#[derive(Clone, Copy, PartialEq)]
pub enum Report {
    Lines,
    Count,
    /// The names of the files that do, or do not, have a selected line.
    Names(bool),
    Nothing,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Binary {
    Summarise,
    Text,
    Skip,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Folders {
    Read,
    Skip,
    Recurse,
}

pub struct Settings {
    pub pattern: Pattern,
    pub ignore_case: bool,
    pub bytes: bool,
    pub line_end: u8,
    pub invert: bool,
    pub most: u64,
    pub report: Report,
    pub binary: Binary,
    pub folders: Folders,
    /// In order: whether it includes, and the glob.
    pub filters: Vec<(bool, String)>,
    pub label: String,
    pub before: usize,
    pub after: usize,
    pub group_separator: Option<String>,
    pub only_matching: bool,
    pub line_numbers: bool,
    pub byte_offsets: bool,
    pub initial_tab: bool,
    pub null_after_name: bool,
    pub color: bool,
    pub line_buffered: bool,
}

impl Settings {
    /// Without the last line break.
    #[inline]
    pub fn content<'t>(&self, text: &'t [u8]) -> &'t [u8] {
        if text.last() == Some(&self.line_end) { &text[..text.len() - 1] } else { text }
    }
}

pub async fn read(process: &Process) -> Result<(Options, Settings), Failure> {
    let mut options = Options::parse_words(&process.name, &spell_out_context(&process.args), OPTIONS)?;
    let (line_end, bytes) = (if options.has("z") { 0 } else { b'\n' }, is_c_locale(&process.env));
    let ignore_case = options.last_of(&["i", "no-ignore-case"]) == Some("i");
    let flags = Flags { ignore_case, line_end: Some(line_end), bytes, ..Flags::default() };
    let pattern = pattern(process, &mut options, flags).await?;
    let choice = |key: &'static str, allowed: &[&str]| match options.value(key) {
        Some(value) if !allowed.contains(&value) => Err(invalid(key, value)),
        value => Ok(value),
    };
    choice("D", &["read", "skip"])?;
    let context = options.number("C")?;
    let (before, after) = (options.number("B")?.or(context), options.number("A")?.or(context));
    let separated = before.or(after).is_some()
        && options.last_of(&["group-separator", "no-group-separator"]) != Some("no-group-separator");
    let binary_files = choice("binary-files", &["binary", "text", "without-match"])?;
    let directories = choice("d", &["read", "skip", "recurse"])?;
    let color = choice("color", &["always", "yes", "force", "never", "no", "none", "auto", "tty", "if-tty"])?;
    let color = matches!(color, Some("always" | "yes" | "force"));
    if color && process.env.keys().any(|name| name.starts_with("GREP_COLOR")) {
        sys::notice::give(format_args!("grep does not read GREP_COLORS"));
    }
    let settings = Settings {
        pattern,
        ignore_case,
        bytes,
        line_end,
        invert: options.has("v"),
        most: options.number::<i64>("m")?.and_then(|most| most.try_into().ok()).unwrap_or(u64::MAX),
        report: match options.last_of(&["l", "L"]) {
            _ if options.has("q") => Report::Nothing,
            Some(option) => Report::Names(option == "l"),
            None if options.has("c") => Report::Count,
            None => Report::Lines,
        },
        binary: match (options.last_of(&["a", "I", "binary-files"]), binary_files) {
            (Some("a"), _) | (Some("binary-files"), Some("text")) => Binary::Text,
            (Some("I"), _) | (_, Some("without-match")) => Binary::Skip,
            _ => Binary::Summarise,
        },
        folders: match (options.last_of(&["r", "R", "d"]), directories) {
            (Some("r" | "R"), _) | (_, Some("recurse")) => Folders::Recurse,
            (_, Some("skip")) => Folders::Skip,
            _ => Folders::Read,
        },
        filters: filters(process, &options).await?,
        label: options.value("label").unwrap_or("(standard input)").to_owned(),
        before: before.unwrap_or(0),
        after: after.unwrap_or(0),
        group_separator: separated.then(|| options.value("group-separator").unwrap_or("--").to_owned()),
        only_matching: options.has("o"),
        line_numbers: options.has("n"),
        byte_offsets: options.has("b"),
        initial_tab: options.has("T"),
        null_after_name: options.has("Z"),
        line_buffered: options.has("line-buffered"),
        // No stream here is a terminal.
        color,
    };
    Ok((options, settings))
}

/// Rewrites `-3` as `-C3`, also among other letters.
fn spell_out_context(words: &[String]) -> Vec<String> {
    const WITH_VALUE: [char; 8] = ['e', 'f', 'm', 'd', 'D', 'A', 'B', 'C'];
    let (mut result, mut words) = (Vec::new(), words.iter());
    while let Some(word) = words.next() {
        let short = word.starts_with('-') && !word.starts_with("--");
        let value_at = word.find(WITH_VALUE).filter(|_| short);
        match word[..value_at.unwrap_or(word.len())].find(|letter: char| letter.is_ascii_digit()).filter(|_| short) {
            Some(start) => {
                let end = start + word[start..].bytes().take_while(u8::is_ascii_digit).count();
                result.push(format!("-C{}", &word[start..end]));
                result.extend(Some([&word[..start], &word[end..]].concat()).filter(|rest| rest != "-"));
            }
            None => result.push(word.clone()),
        }
        let long_with_value = word
            .strip_prefix("--")
            .is_some_and(|name| OPTIONS.split([' ', '|']).any(|known| known.strip_suffix('=') == Some(name)));
        if word == "--" {
            result.extend(words.by_ref().cloned());
        } else if long_with_value || value_at.is_some_and(|at| at + 1 == word.len()) {
            result.extend(words.next().cloned());
        }
    }
    result
}

async fn pattern(process: &Process, options: &mut Options, flags: Flags) -> Result<Pattern, Failure> {
    let mut text = Vec::new();
    if !options.has("e") && !options.has("f") {
        if options.operands.is_empty() {
            return Err(Failure::new("no pattern given; usage: grep [OPTION]... PATTERN [FILE]..."));
        }
        options.given.push(("e", Some(options.operands.remove(0))));
    }
    for source in options.values("e") {
        text.extend(source.bytes().chain([b'\n']));
    }
    for file in options.values("f") {
        text.extend(Input::open(process, file)?.read_all().await?);
        text.extend(text.last().is_some_and(|last| *last != b'\n').then_some(b'\n'));
    }
    let sources: Vec<_> = text.split_inclusive(|byte| *byte == b'\n').map(|line| &line[..line.len() - 1]).collect();
    let syntaxes = [
        ("E", "egrep", Syntax::Extended),
        ("F", "fgrep", Syntax::Fixed),
        ("G", "", Syntax::Basic),
        ("P", "", Syntax::Perl),
    ];
    let mut chosen = syntaxes.iter().filter(|(option, name, _)| options.has(option) || process.name == *name);
    let syntax = chosen.next().map_or(Syntax::Basic, |(.., syntax)| *syntax);
    if chosen.next().is_some() {
        return Err(Failure::new("conflicting matchers specified"));
    }
    let extent = match (options.has("x"), options.has("w")) {
        (true, _) => Extent::Everything,
        (_, true) => Extent::Words,
        _ => Extent::Anything,
    };
    Pattern::any_of(&sources, Flags { syntax, extent, ..flags })
}

async fn filters(process: &Process, options: &Options) -> Result<Vec<(bool, String)>, Failure> {
    let mut filters = Vec::new();
    for (option, value) in &options.given {
        match (*option, value) {
            ("include" | "exclude", Some(glob)) => filters.push((*option == "include", glob.clone())),
            ("exclude-from", Some(file)) => {
                let globs = Input::open(process, file)?.read_all().await?;
                filters.extend(String::from_utf8_lossy(&globs).lines().map(|glob| (false, glob.to_owned())));
            }
            _ => {}
        }
    }
    Ok(filters)
}
