//! `ls`, as it writes to a pipe.

use super::facts::{self, FULL_TIME, OWNER, OWNER_ID, SECOND};
use super::{Tally, cannot, paths, walk};
use std::cmp::{Ordering, Reverse};
use sys::clock;
use sys::common::{Failure, Options, Outcome, Output, glob, size};
use sys::process::Process;
use sys::vfs::{self, Kind, Stat};

const OPTIONS: &str = "1 a|all A|almost-all B|ignore-backups d|directory F|classify g G|no-group h|human-readable si \
    I|ignore= k l L|dereference n|numeric-uid-gid o p Q|quote-name r|reverse R|recursive s|size S t U v X block-size= \
    color=? full-time group-directories-first sort= time-style=";
const HALF_A_YEAR: i64 = 15_778_476 * SECOND;

struct Entry {
    name: String,
    path: String,
    stat: Stat,
}

struct Lister<'a> {
    process: &'a Process,
    options: &'a Options,
    is_long: bool,
    order: &'a str,
    /// For an old file and for a recent one.
    time_formats: [&'a str; 2],
    /// With the suffix to print.
    block_size: Option<(u64, &'a str)>,
}

pub async fn run(process: &Process, out: &mut Output) -> Outcome {
    let (options, mut tally) = (Options::parse(process, OPTIONS)?, Tally::new(process));
    let lister = Lister::new(process, &options)?;
    let follows = options.has("L") || !(lister.is_long || options.has("d") || options.has("F"));
    let (here, mut entries) = ([".".to_owned()], Vec::new());
    for name in if options.operands.is_empty() { &here[..] } else { &options.operands } {
        let path = process.path(name);
        let stat = walk::look(&path, follows && (options.has("L") || paths::is_dir(&path)));
        let found = tally.check(stat.map_err(cannot("access", name))).await;
        entries.extend(found.map(|stat| Entry { name: name.clone(), path, stat }));
    }
    lister.sort(&mut entries);
    let is_opened = |entry: &Entry| entry.stat.kind == Kind::Dir && !options.has("d");
    lister.print(&entries, &|entry| !is_opened(entry), out)?;
    let mut gap = if entries.iter().all(is_opened) { "" } else { "\n" };
    let mut folders: Vec<Entry> = entries.into_iter().filter(is_opened).rev().collect();
    while let Some(folder) = folders.pop() {
        let Some(entries) = tally.check(lister.read(&folder)).await else { continue };
        if options.has("R") || options.operands.len() > 1 {
            out.push(format!("{}{}:\n", std::mem::replace(&mut gap, "\n"), folder.name).as_bytes());
        }
        if lister.is_long || options.has("s") {
            let total = entries.iter().map(|entry| facts::disk_size(&entry.stat)).sum();
            out.push(format!("total {}\n", lister.size(total, 1024)).as_bytes());
        }
        lister.print(&entries, &|_| true, out)?;
        out.drain().await?;
        let is_entered = |entry: &Entry| options.has("R") && is_opened(entry) && !matches!(&*entry.name, "." | "..");
        let inside = entries.into_iter().rev().filter(is_entered);
        folders.extend(inside.map(|entry| Entry { name: paths::child(&folder.name, &entry.name), ..entry }));
    }
    Ok(tally.status * 2)
}

impl<'a> Lister<'a> {
    fn new(process: &'a Process, options: &'a Options) -> Result<Self, Failure> {
        let invalid = |key: &str, value: &str| Failure::new(format!("unsupported value '{value}' for --{key}"));
        if let Some(when) = options.value("color").filter(|when| !["auto", "never", "none"].contains(when)) {
            return Err(invalid("color", when));
        }
        let order = match (options.last_of(&["S", "t", "U", "v", "X", "sort"]), options.value("sort")) {
            (Some("sort"), Some(word)) => {
                let orders =
                    [("size", "S"), ("time", "t"), ("none", "U"), ("version", "v"), ("extension", "X"), ("name", "")];
                orders.iter().find(|(name, _)| *name == word).ok_or_else(|| invalid("sort", word))?.1
            }
            (key, _) => key.unwrap_or(""),
        };
        let time_formats = match options.value("time-style").or(options.has("full-time").then_some("full-iso")) {
            None | Some("locale") => ["%b %e  %Y", "%b %e %H:%M"],
            Some("full-iso") => [FULL_TIME; 2],
            Some("long-iso") => ["%Y-%m-%d %H:%M"; 2],
            Some("iso") => ["%Y-%m-%d ", "%m-%d %H:%M"],
            Some(style) => [style.strip_prefix('+').ok_or_else(|| invalid("time-style", style))?; 2],
        };
        let block_size = options.value("block-size").map(|text| {
            let suffix = if text.starts_with(|c: char| c.is_ascii_digit()) { "" } else { text };
            size::parse(text)
                .filter(|size| *size > 0)
                .map(|size| (size, suffix))
                .ok_or_else(|| invalid("block-size", text))
        });
        let is_long = ["l", "g", "n", "o", "full-time"].iter().any(|key| options.has(key));
        Ok(Self { process, options, is_long, order, time_formats, block_size: block_size.transpose()? })
    }

    fn read(&self, folder: &Entry) -> Result<Vec<Entry>, Failure> {
        let hidden = self.options.last_of(&["a", "A"]);
        let dots = [".", ".."].into_iter().filter(|_| hidden == Some("a"));
        let dots = dots.filter_map(|name| Some((name.to_owned(), vfs::stat(&paths::child(&folder.path, name)).ok()?)));
        let listed = vfs::list(&folder.path).map_err(cannot("open directory", &folder.name))?;
        let is_shown = |name: &str| {
            let is_backup = self.options.has("B") && name.ends_with('~');
            let is_ignored = is_backup || self.options.values("I").any(|pattern| glob::matches(pattern, name));
            !is_ignored && (hidden.is_some() || !name.starts_with('.'))
        };
        let entry = |(name, stat): (String, Stat)| {
            let path = paths::child(&folder.path, &name);
            Entry { stat: if self.options.has("L") { vfs::stat(&path).unwrap_or(stat) } else { stat }, name, path }
        };
        let mut entries: Vec<Entry> = dots.chain(listed).filter(|(name, _)| is_shown(name)).map(entry).collect();
        self.sort(&mut entries);
        Ok(entries)
    }

    fn sort(&self, entries: &mut [Entry]) {
        let (reverse, folders_first) = (self.options.has("r"), self.options.has("group-directories-first"));
        let group = |entry: &Entry| folders_first && !paths::is_dir(&entry.path);
        if self.order != "U" {
            entries.sort_by(|a, b| {
                let order = self.compare(a, b).then_with(|| a.name.cmp(&b.name));
                group(a).cmp(&group(b)).then(if reverse { order.reverse() } else { order })
            });
        }
    }

    fn compare(&self, a: &Entry, b: &Entry) -> Ordering {
        fn extension(name: &str) -> &str {
            name.rfind('.').map_or("", |at| &name[at..])
        }
        match self.order {
            "S" => Reverse(a.stat.size).cmp(&Reverse(b.stat.size)),
            "t" => Reverse(a.stat.mtime).cmp(&Reverse(b.stat.mtime)),
            "v" => version_key(&a.name).cmp(&version_key(&b.name)),
            "X" => extension(&a.name).cmp(extension(&b.name)),
            _ => Ordering::Equal,
        }
    }

    fn size(&self, bytes: u64, unit: u64) -> String {
        match self.options.last_of(&["h", "si"]) {
            Some(key) => facts::human(bytes, if key == "h" { 1024 } else { 1000 }),
            None => {
                let (unit, suffix) = self.block_size.unwrap_or((unit, ""));
                format!("{}{suffix}", bytes.div_ceil(unit))
            }
        }
    }

    /// The columns before the name. They are as wide as all of `entries` need, shown or not.
    fn print(&self, entries: &[Entry], is_shown: &dyn Fn(&Entry) -> bool, out: &mut Output) -> Result<(), Failure> {
        let rows = entries.iter().map(|entry| self.columns(entry)).collect::<Vec<_>>();
        let width = |column: usize| rows.iter().map(|row| row[column].len()).max().unwrap_or(0);
        let widths: Vec<usize> = (0..rows.first().map_or(0, Vec::len)).map(width).collect();
        for (entry, row) in entries.iter().zip(&rows).filter(|(entry, _)| is_shown(entry)) {
            let mut line: String = row.iter().zip(&widths).map(|(cell, width)| format!("{cell:>width$} ")).collect();
            if self.is_long {
                let is_recent = (0..HALF_A_YEAR).contains(&clock::now().saturating_sub(entry.stat.mtime));
                line += &facts::format_time(self.process, entry.stat.mtime, self.time_formats[usize::from(is_recent)])?;
                line.push(' ');
            }
            line += &match vfs::read_link(&entry.path).ok().filter(|_| self.is_long && entry.stat.kind == Kind::Link) {
                Some(target) => {
                    format!("{} -> {}", self.name(&entry.name, None), self.name(&target, vfs::stat(&entry.path).ok()))
                }
                None => self.name(&entry.name, Some(entry.stat)),
            };
            out.push((line + "\n").as_bytes());
        }
        Ok(())
    }

    fn columns(&self, Entry { path, stat, .. }: &Entry) -> Vec<String> {
        let has = |key| self.options.has(key);
        let mut columns = Vec::from_iter(has("s").then(|| self.size(facts::disk_size(stat), 1024)));
        if self.is_long {
            let owner = if has("n") { OWNER_ID } else { OWNER };
            columns.extend([facts::mode_text(stat), facts::link_count(path, stat).to_string()]);
            columns
                .extend([has("g"), has("o") || has("G")].iter().filter(|hidden| !**hidden).map(|_| owner.to_owned()));
            columns.push(self.size(stat.size, 1));
        }
        columns
    }

    fn name(&self, name: &str, stat: Option<Stat>) -> String {
        let mark = match (self.options.last_of(&["F", "p"]), stat) {
            (Some(_), Some(Stat { kind: Kind::Dir, .. })) => "/",
            (Some("F"), Some(Stat { kind: Kind::Link, .. })) => "@",
            (Some("F"), Some(Stat { kind: Kind::File, mode, .. })) if mode & 0o111 != 0 => "*",
            _ => "",
        };
        if self.options.has("Q") { format!("{name:?}{mark}") } else { format!("{name}{mark}") }
    }
}

/// Hidden names come first. Then the name counts without its extensions, and then with them.
fn version_key(name: &str) -> impl Ord {
    let is_extension = |part: &str| {
        part.starts_with(|c: char| c.is_ascii_alphabetic()) && part.bytes().all(|byte| byte.is_ascii_alphanumeric())
    };
    let mut stem = name;
    while let Some((before, _)) =
        stem.rsplit_once('.').filter(|(before, last)| !before.is_empty() && is_extension(last))
    {
        stem = before;
    }
    (!name.starts_with('.'), version_parts(stem), version_parts(name))
}

/// Text and numbers in turn. `~` comes before the end of a text, and letters before other characters.
fn version_parts(mut name: &str) -> Vec<(Vec<u16>, usize, &str)> {
    let rank = |byte: u8| match byte {
        b'~' => 0,
        _ if byte.is_ascii_alphabetic() => u16::from(byte),
        _ => 256 + u16::from(byte),
    };
    let mut parts = Vec::new();
    while !name.is_empty() {
        let (text, rest) = name.split_at(name.find(|c: char| c.is_ascii_digit()).unwrap_or(name.len()));
        name = rest.trim_start_matches(|c: char| c.is_ascii_digit());
        let number = rest[..rest.len() - name.len()].trim_start_matches('0');
        parts.push((text.bytes().map(rank).chain([1]).collect(), number.len(), number));
    }
    parts.push((vec![1], 0, ""));
    parts
}
