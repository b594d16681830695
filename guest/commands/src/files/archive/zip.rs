//! `zip`: creates an archive or adds to one.

use super::Member;
use super::zip_format::{self, Entry};
use crate::files::walk::{Follow, Walk};
use crate::files::{Tally, paths};
use flate2::Compression;
use std::collections::BTreeMap;
use sys::common::{Failure, Options, Outcome, Output, glob};
use sys::process::Process;
use sys::vfs::{self, Kind};

/// The options and operands, and the patterns that follow `-x`.
pub fn parse(process: &Process, spec: &'static str) -> Result<(Options, Vec<String>), Failure> {
    let (mut words, mut excluded, mut excluding) = (Vec::new(), Vec::new(), false);
    for word in &process.args {
        excluding = word == "-x" || (excluding && !word.starts_with('-'));
        if word != "-x" {
            if excluding { &mut excluded } else { &mut words }.push(word.clone());
        }
    }
    Ok((Options::parse_words(&process.name, &words, spec)?, excluded))
}

pub async fn run(process: &Process, out: &mut Output) -> Outcome {
    let (options, excluded) = parse(process, "r|recurse-paths q|quiet j|junk-paths D X 0 1 2 3 4 5 6 7 8 9")?;
    let (file, operands) = options.operands.split_first().ok_or_else(|| Failure::new("missing operand"))?;
    let file = match paths::base(file) {
        "-" => "/dev/stdout".to_owned(),
        name => format!("{file}{}", if name.contains('.') { "" } else { ".zip" }),
    };
    let level = options
        .given
        .iter()
        .rev()
        .find_map(|(key, _)| key.parse().ok())
        .map_or(Compression::default(), Compression::new);
    let (old, itself) = (vfs::read(&process.path(&file)).ok(), vfs::real_path(&process.path(&file)).ok());
    let mut entries = old.as_deref().map_or(Ok(Vec::new()), zip_format::read)?;
    let mut places: BTreeMap<String, usize> = entries.iter().map(|entry| entry.member.name.clone()).zip(0..).collect();
    let (mut tally, mut added) = (Tally::new(process), false);
    for operand in operands {
        for visit in Walk::new(process, operand, Follow::Always).take(if options.has("r") { usize::MAX } else { 1 }) {
            let Some(visit) = tally.check(visit).await.filter(|visit| !visit.leaving) else { continue };
            let name = if options.has("j") { paths::base(&visit.name) } else { visit.name.trim_start_matches("./") };
            let is_dropped =
                visit.stat.kind == Kind::Dir && (options.has("j") || options.has("D") || matches!(name, "" | "."));
            if is_dropped || (itself.is_some() && vfs::real_path(&visit.path).ok() == itself) {
                continue;
            }
            let (member, content) = Member::of(&visit, name)?;
            if excluded.iter().any(|pattern| glob::matches(pattern.trim_start_matches("./"), &member.name)) {
                continue;
            }
            let entry = Entry::new(member, content, level)?;
            let place = *places.entry(entry.member.name.clone()).or_insert(entries.len());
            if !options.has("q") && file != "/dev/stdout" {
                out.write(progress(&entry, place < entries.len()).as_bytes()).await?;
            }
            entries.splice(place..entries.len().min(place + 1), [entry]);
            added = true;
        }
    }
    if !added {
        return Err(Failure::Status(12, "nothing to do".to_owned()));
    }
    let archive = zip_format::write(&entries)?;
    let mut output = Output::share(process, &file, false)?;
    output.write(&archive).await?;
    output.flush().await.map(|()| tally.status)
}

fn progress(entry: &Entry<'_>, replaces: bool) -> String {
    let size = entry.member.stat.size;
    let saved = (size.saturating_sub(entry.packed.len() as u64) * 100 + size / 2) / size.max(1);
    let (action, method) =
        (if replaces { "updating" } else { "adding" }, if entry.is_stored() { "stored" } else { "deflated" });
    format!("{action:>8}: {} ({method} {saved}%)\n", entry.member.name)
}
