//! diff's options.

use super::templates::Templates;
use sys::common::pattern::{Flags, Pattern};
use sys::common::{Failure, Input, Options};
use sys::process::Process;

const OPTIONS: &str = "normal u unified=? U= c context=? C= e|ed n|rcs y|side-by-side W|width= left-column \
    suppress-common-lines q|brief s|report-identical-files r|recursive N|new-file unidirectional-new-file x|exclude= \
    X|exclude-from= from-file= to-file= a|text i|ignore-case w|ignore-all-space b|ignore-space-change \
    Z|ignore-trailing-space B|ignore-blank-lines I|ignore-matching-lines= strip-trailing-cr L|label= t|expand-tabs \
    p|show-c-function F|show-function-line= T|initial-tab tabsize= d|minimal color=? speed-large-files line-format= \
    old-line-format= new-line-format= unchanged-line-format= old-group-format= new-group-format= \
    changed-group-format= unchanged-group-format=";

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Normal,
    Unified,
    Context,
    Ed,
    Rcs,
    Columns,
    Templates,
}

/// What white space is ignored.
#[derive(Clone, Copy, PartialEq)]
pub enum Space {
    None,
    Trailing,
    Amount,
    All,
}

pub struct Settings {
    pub pairs: Vec<[String; 2]>,
    /// The options as given, for the line that announces each pair of files in a folder.
    pub switches: String,
    pub format: Format,
    pub context: usize,
    pub templates: Templates,
    /// Finds the line to name each hunk after.
    pub section: Option<Pattern>,
    pub labels: Vec<String>,
    pub width: usize,
    pub left_column: bool,
    pub suppress_common: bool,
    pub tab_size: usize,
    pub expand_tabs: bool,
    pub initial_tab: bool,
    pub brief: bool,
    pub report_identical: bool,
    pub recursive: bool,
    pub may_be_absent: [bool; 2],
    pub excluded: Vec<String>,
    pub as_text: bool,
    pub minimal: bool,
    pub space: Space,
    pub ignore_case: bool,
    pub ignore_blank: bool,
    pub ignore_matching: Option<Pattern>,
    pub strip_carriage_returns: bool,
}

impl Settings {
    pub async fn parse(process: &Process) -> Result<Self, Failure> {
        let options = Options::parse(process, OPTIONS)?;
        if let Some(when) = options.value("color").filter(|when| !matches!(*when, "never" | "auto")) {
            return Err(Failure::new(format!("--color={when} is not supported")));
        }
        let positive = |key, usual| {
            Ok::<_, Failure>(options.number::<std::num::NonZeroU16>(key)?.map_or(usual, |n| n.get().into()))
        };
        let spaces = [("w", Space::All), ("b", Space::Amount), ("Z", Space::Trailing)];
        let format = format(&options)?;
        Ok(Self {
            pairs: pairs(&options)?,
            switches: switches(&process.args, &options.operands),
            format,
            context: if matches!(format, Format::Unified | Format::Context) { context(&options)? } else { 0 },
            templates: Templates::new(&options)?,
            section: any_of(options.values("F").chain(options.has("p").then_some("^[[:alpha:]$_]")))?,
            labels: options.values("L").map(String::from).collect(),
            width: positive("W", 130)?,
            left_column: options.has("left-column"),
            suppress_common: options.has("suppress-common-lines"),
            tab_size: positive("tabsize", 8)?,
            expand_tabs: options.has("t"),
            initial_tab: options.has("T"),
            brief: options.has("q"),
            report_identical: options.has("s"),
            recursive: options.has("r"),
            may_be_absent: [options.has("N") || options.has("unidirectional-new-file"), options.has("N")],
            excluded: excluded(process, &options).await?,
            as_text: options.has("a"),
            minimal: options.has("d"),
            space: spaces.into_iter().find(|(key, _)| options.has(key)).map_or(Space::None, |(_, space)| space),
            ignore_case: options.has("i"),
            ignore_blank: options.has("B"),
            ignore_matching: any_of(options.values("I"))?,
            strip_carriage_returns: options.has("strip-trailing-cr"),
        })
    }

    pub fn ignores_something(&self) -> bool {
        self.space != Space::None || self.ignore_case || self.ignore_blank || self.ignore_matching.is_some()
    }

    pub fn shows_common_lines(&self) -> bool {
        self.format == Format::Templates || (self.format == Format::Columns && !self.suppress_common)
    }
}

fn any_of<'a>(sources: impl Iterator<Item = &'a str>) -> Result<Option<Pattern>, Failure> {
    let sources: Vec<_> = sources.map(str::as_bytes).collect();
    (!sources.is_empty()).then(|| Pattern::any_of(&sources, Flags::default())).transpose()
}

fn format(options: &Options) -> Result<Format, Failure> {
    let mut chosen = options.given.iter().filter_map(|(name, _)| match *name {
        "normal" => Some(Format::Normal),
        "u" | "U" | "unified" => Some(Format::Unified),
        "c" | "C" | "context" => Some(Format::Context),
        "e" => Some(Format::Ed),
        "n" => Some(Format::Rcs),
        "y" => Some(Format::Columns),
        _ => name.ends_with("-format").then_some(Format::Templates),
    });
    let first = chosen.next().unwrap_or(if options.has("p") { Format::Context } else { Format::Normal });
    if chosen.all(|other| other == first) { Ok(first) } else { Err(Failure::new("conflicting output style options")) }
}

fn context(options: &Options) -> Result<usize, Failure> {
    let mut most = None;
    for key in ["U", "unified", "C", "context"] {
        most = most.max(options.number::<u64>(key)?);
    }
    // More than any file's lines, and still safe to double.
    Ok(most.unwrap_or(3).min(1 << 29) as usize)
}

fn pairs(options: &Options) -> Result<Vec<[String; 2]>, Failure> {
    match (options.value("from-file"), options.value("to-file"), &options.operands[..]) {
        (Some(_), Some(_), _) => Err(Failure::new("--from-file and --to-file both specified")),
        (Some(old), None, all) => Ok(all.iter().map(|new| [old.to_owned(), new.clone()]).collect()),
        (None, Some(new), all) => Ok(all.iter().map(|old| [old.clone(), new.to_owned()]).collect()),
        (None, None, [old, new]) => Ok(vec![[old.clone(), new.clone()]]),
        (None, None, [_, _, extra, ..]) => Err(Failure::new(format!("extra operand '{extra}'"))),
        (None, None, _) => Err(Failure::new("missing operand")),
    }
}

fn switches(words: &[String], operands: &[String]) -> String {
    let mut words = words.to_vec();
    for operand in operands {
        if let Some(at) = words.iter().rposition(|word| word == operand) {
            words.remove(at);
        }
    }
    words.iter().map(|word| format!(" {}", super::shown(word))).collect()
}

async fn excluded(process: &Process, options: &Options) -> Result<Vec<String>, Failure> {
    let mut patterns: Vec<_> = options.values("x").map(String::from).collect();
    for file in options.values("X") {
        let text = Input::open(process, file)?.read_all().await?;
        patterns.extend(String::from_utf8_lossy(&text).lines().map(String::from));
    }
    Ok(patterns)
}
