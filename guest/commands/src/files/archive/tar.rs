//! `tar`: creates, lists and extracts.

use super::tar_format::{self, Entry};
use super::{Member, Unpacker, gzip};
use crate::files::walk::{Follow, Walk};
use crate::files::{Tally, cannot, facts, paths};
use sys::common::{Failure, Input, Options, Outcome, Output, glob};
use sys::process::Process;
use sys::vfs::{self, Errno, Kind};

const OPTIONS: &str = "c|create t|list x|extract|get f|file= z|gzip|gunzip v|verbose C|directory= O|to-stdout \
    T|files-from= h|dereference p|preserve-permissions no-same-owner no-same-permissions strip-components= exclude= wildcards";

/// A name, and the folder that the `-C` before it has set.
type Operand = (String, String);

pub async fn run(process: &Process, out: &mut Output) -> Outcome {
    let words = modernised(&process.args);
    let options = Options::parse_words(&process.name, &words, OPTIONS)?;
    let (mut operands, mut folder) = (Vec::new(), process.cwd.clone());
    // `-C` holds for the names after it, so each stretch of the line is read by itself as well.
    for stretch in words.chunk_by(|_, next| !next.starts_with("-C") && !next.starts_with("--directory")) {
        let options = Options::parse_words(&process.name, stretch, OPTIONS)?;
        for name in options.values("C") {
            folder = vfs::join(&folder, name);
            paths::is_dir(&folder).then_some(()).ok_or_else(|| cannot("enter", name)(Errno::NoEntry))?;
        }
        operands.extend(options.operands.iter().map(|name| (name.clone(), folder.clone())));
        for list in options.values("T") {
            let names = String::from_utf8_lossy(&Input::open(process, list)?.read_all().await?).into_owned();
            operands.extend(names.lines().map(|name| (name.to_owned(), folder.clone())));
        }
    }
    let status = match ["c", "t", "x"].map(|key| options.has(key)) {
        [true, false, false] => create(process, &options, &operands, out).await?,
        [false, lists, extracts] if lists != extracts => read(process, &options, &operands, &folder, out).await?,
        _ => return Err(Failure::new("give one of -c, -t and -x")),
    };
    Ok(status * 2)
}

/// Rewrites a first word of the old kind, as in `tar czf a.tgz`.
fn modernised(words: &[String]) -> Vec<String> {
    let Some((letters, rest)) = words.split_first().filter(|(first, _)| !first.starts_with('-')) else {
        return words.to_vec();
    };
    let (mut modern, mut rest) = (Vec::new(), rest.iter().cloned());
    for letter in letters.chars() {
        modern.push(format!("-{letter}"));
        if "fCT".contains(letter) {
            modern.extend(rest.next());
        }
    }
    modern.into_iter().chain(rest).collect()
}

async fn create(process: &Process, options: &Options, operands: &[Operand], out: &mut Output) -> Outcome {
    if operands.is_empty() && !options.has("T") {
        return Err(Failure::new("refusing to create an empty archive"));
    }
    let file = options.value("f").filter(|file| *file != "-");
    let mut output = file.map_or(Ok(Output::stdout(process)), |file| Output::create(process, file, false))?;
    let itself = file.and_then(|file| vfs::real_path(&process.path(file)).ok());
    let (mut archive, mut tally) = (Vec::new(), Tally::new(process));
    for (operand, folder) in operands {
        let start = vfs::join(folder, operand);
        let mut walk = Walk::new(process, &start, if options.has("h") { Follow::Always } else { Follow::Never });
        while let Some(visit) = walk.next() {
            let Some(visit) = tally.check(visit).await.filter(|visit| !visit.leaving) else { continue };
            let name = format!("{operand}{}", &visit.name[start.len()..]);
            let is_itself = itself.is_some() && vfs::real_path(&visit.path).ok() == itself;
            if is_itself || facts::is_excluded(options.values("exclude"), &name) {
                walk.prune();
            } else if let Some((member, content)) =
                tally.check(Member::of(&visit, name.trim_start_matches("../"))).await
            {
                tar_format::append(&mut archive, &member, &content);
                if options.has("v") && file.is_some() {
                    out.write(format!("{}\n", member.name).as_bytes()).await?;
                }
            }
        }
    }
    tar_format::finish(&mut archive);
    output.write(&if options.has("z") { gzip::compress_whole(&archive)? } else { archive }).await?;
    output.flush().await.map(|()| tally.status)
}

async fn read(process: &Process, options: &Options, operands: &[Operand], folder: &str, out: &mut Output) -> Outcome {
    let mut archive = Input::open(process, options.value("f").unwrap_or("-"))?.read_all().await?;
    if archive.starts_with(gzip::SIGNATURE) || options.has("z") {
        archive = gzip::expand_whole(&archive)?;
    }
    let (entries, mut tally) = (tar_format::read(&archive)?, Tally::new(process));
    let stripped = options.number("strip-components")?.unwrap_or(0);
    let selects = |operand: &str, name: &str| {
        let operand = operand.trim_end_matches('/');
        folders_of(name).any(|part| part == operand || (options.has("wildcards") && glob::matches(operand, part)))
    };
    let (mut width, mut unpacker) = (19, Unpacker::new(if options.has("p") { 0 } else { vfs::umask() }));
    for entry in &entries {
        let Member { name, stat } = &entry.member;
        let chosen = operands.iter().find(|(operand, _)| selects(operand, name));
        let is_excluded = folders_of(name).any(|part| facts::is_excluded(options.values("exclude"), part));
        if is_excluded || (chosen.is_none() && !operands.is_empty()) {
            continue;
        } else if options.has("t") && options.has("v") {
            out.push(long_line(process, entry, &mut width)?.as_bytes());
        } else if options.has("t") || (options.has("v") && !options.has("O")) {
            out.push(format!("{name}\n").as_bytes());
        }
        let original = entries.iter().find(|other| entry.is_copy && other.member.name.as_bytes() == &*entry.content);
        let content = &original.unwrap_or(entry).content;
        let kept = name.splitn(stripped + 1, '/').nth(stripped).filter(|kept| !kept.is_empty());
        if options.has("O") && options.has("x") && stat.kind == Kind::File {
            out.write(content).await?;
        } else if let Some(kept) = kept.filter(|_| options.has("x") && !options.has("O")) {
            tally
                .check(unpacker.extract(
                    &entry.member,
                    chosen.map_or(folder, |(_, folder)| folder),
                    kept,
                    content.to_vec(),
                ))
                .await;
        }
        out.drain().await?;
    }
    tally.check(unpacker.finish()).await;
    for (operand, _) in operands {
        let found = entries.iter().find(|entry| selects(operand, &entry.member.name));
        tally.check(found.ok_or_else(|| Failure::new(format!("{operand}: Not found in archive")))).await;
    }
    Ok(tally.status)
}

/// `a`, `a/b` and `a/b/c`.
fn folders_of(name: &str) -> impl Iterator<Item = &str> {
    name.match_indices('/').map(|(at, _)| &name[..at]).chain([name])
}

/// The owner and the size share a column, which only ever widens.
fn long_line(process: &Process, entry: &Entry<'_>, width: &mut usize) -> Result<String, Failure> {
    let Entry { member: Member { name, stat }, owner, .. } = entry;
    let size = stat.size.to_string();
    *width = (*width).max(owner.len() + 1 + size.len());
    let time = facts::format_time(process, stat.mtime, "%Y-%m-%d %H:%M")?;
    let target = if stat.kind == Kind::Link {
        format!(" -> {}", String::from_utf8_lossy(&entry.content))
    } else {
        String::new()
    };
    Ok(format!("{} {owner}{size:>1$} {time} {name}{target}\n", facts::mode_text(stat), *width - owner.len()))
}
