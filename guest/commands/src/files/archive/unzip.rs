//! `unzip`: lists, tests and extracts.

use super::zip_format::{self, Entry};
use super::{Member, Unpacker, zip};
use crate::files::{Tally, paths};
use jiff::tz::TimeZone;
use sys::common::{Failure, Input, Options, Outcome, Output, glob};
use sys::process::Process;
use sys::time::{self, Dialect, Moment};
use sys::vfs::{self, Kind};

pub async fn run(process: &Process, out: &mut Output) -> Outcome {
    let (options, excluded) = zip::parse(process, "l p t o n q j d= Z 1")?;
    let (file, patterns) = options.operands.split_first().ok_or_else(|| Failure::new("missing operand"))?;
    if options.has("Z") != options.has("1") {
        return Err(Failure::new("-Z is supported only as -Z1"));
    }
    let exists = |name: &String| vfs::stat(&process.path(name)).is_ok_and(|stat| stat.kind == Kind::File);
    let file = Some(format!("{file}.zip")).filter(|full| !exists(file) && exists(full)).unwrap_or_else(|| file.clone());
    let archive = Input::open(process, &file)?.read_all().await?;
    let (mut entries, mut tally) = (zip_format::read(&archive)?, Tally::new(process));
    for pattern in patterns {
        let found = entries.iter().find(|entry| glob::matches(pattern, &entry.member.name));
        tally.check(found.ok_or_else(|| Failure::Status(11, format!("filename not matched: {pattern}")))).await;
    }
    entries.retain(|entry| {
        let is_among = |patterns: &[String]| patterns.iter().any(|pattern| glob::matches(pattern, &entry.member.name));
        (patterns.is_empty() || is_among(patterns)) && !is_among(&excluded)
    });
    let talks = !["q", "p", "Z"].iter().any(|key| options.has(key));
    if talks {
        out.push(format!("Archive:  {file}\n").as_bytes());
    }
    if options.has("l") {
        out.write(listing(&entries, options.given.iter().filter(|(key, _)| *key == "q").count() < 2).as_bytes())
            .await?;
        return Ok(tally.status);
    }
    let mut unpacker = Unpacker::new(0);
    for entry in &entries {
        let text = match options.last_of(&["Z", "p", "t"]) {
            Some("Z") => Ok(format!("{}\n", entry.member.name).into_bytes()),
            Some("p") => entry.content(),
            Some(_) => entry.content().map(|_| format!("    testing: {:22}   OK\n", entry.member.name).into_bytes()),
            None => extract(process, &options, entry, &mut unpacker).map(String::into_bytes),
        };
        if let Some(text) = tally.check(text).await.filter(|_| talks || options.has("p") || options.has("Z")) {
            out.write(&text).await?;
        }
    }
    tally.check(unpacker.finish()).await;
    if options.has("t") && tally.status == 0 {
        out.push(format!("No errors detected in compressed data of {file}.\n").as_bytes());
    }
    Ok(tally.status)
}

/// Gives the line that reports it.
fn extract(
    process: &Process,
    options: &Options,
    entry: &Entry<'_>,
    unpacker: &mut Unpacker,
) -> Result<String, Failure> {
    let Member { name, stat } = &entry.member;
    let name = if options.has("j") { paths::base(name) } else { name };
    let shown = options.value("d").map_or(name.to_owned(), |folder| paths::child(folder, name));
    let exists = vfs::lstat(&process.path(&shown)).is_ok();
    let line = match stat.kind {
        Kind::Dir if exists || options.has("j") => return Ok(String::new()),
        Kind::Dir => format!("   creating: {shown}\n"),
        _ if exists && options.has("n") => return Ok(String::new()),
        _ if exists && !options.has("o") => return Err(Failure::new(format!("{shown} exists; -o overwrites it"))),
        _ => format!("{:>11}: {shown:22}  \n", if entry.is_stored() { "extracting" } else { "inflating" }),
    };
    unpacker
        .extract(&entry.member, &process.path(options.value("d").unwrap_or(".")), name, entry.content()?)
        .map(|()| line)
}

fn listing(entries: &[Entry<'_>], framed: bool) -> String {
    let row = |Entry { member: Member { name, stat }, .. }: &Entry<'_>| {
        let moment = Moment::from_microseconds(stat.mtime, &TimeZone::UTC);
        let time = moment.map(|moment| time::format("%Y-%m-%d %H:%M", &moment, Dialect::Date)).unwrap_or_default();
        format!("{:9}  {time}   {name}\n", stat.size)
    };
    let rows: String = entries.iter().map(row).collect();
    if !framed {
        return rows;
    }
    let (total, count): (u64, _) = (entries.iter().map(|entry| entry.member.stat.size).sum(), entries.len());
    format!(
        "  Length      Date    Time    Name\n---------  ---------- -----   ----\n{rows}\
         ---------                     -------\n{total:9}                     {count} file{}\n",
        if count == 1 { "" } else { "s" }
    )
}
