//! `basename`, `dirname`, `readlink` and `realpath`.

use super::paths::{self, MayLack};
use super::{Tally, required};
use sys::common::{Failure, Options, Outcome, Output};
use sys::process::Process;
use sys::vfs;

fn print(out: &mut Output, options: &Options, name: &str) {
    out.push(name.as_bytes());
    if !options.has("n") {
        out.push(if options.has("z") { b"\0" } else { b"\n" });
    }
}

pub async fn basename(process: &Process, out: &mut Output) -> Outcome {
    let options = Options::parse(process, "+a|multiple s|suffix= z|zero")?;
    let (names, suffix) = match required(&options)? {
        names if options.has("a") || options.has("s") => (names, options.value("s")),
        [_, _, extra, ..] => return Err(Failure::new(format!("extra operand '{extra}'"))),
        words => (&words[..1], words.get(1).map(String::as_str)),
    };
    for name in names.iter().map(|name| paths::base(name)) {
        let stem = suffix.and_then(|suffix| name.strip_suffix(suffix)).filter(|stem| !stem.is_empty());
        print(out, &options, stem.unwrap_or(name));
    }
    Ok(0)
}

pub async fn dirname(process: &Process, out: &mut Output) -> Outcome {
    let options = Options::parse(process, "z|zero")?;
    required(&options)?.iter().for_each(|name| print(out, &options, paths::parent(name)));
    Ok(0)
}

fn may_lack(options: &Options) -> Option<MayLack> {
    options.last_of(&["e", "f", "m"]).map(|key| match key {
        "e" => MayLack::Nothing,
        "f" => MayLack::LastPart,
        _ => MayLack::Anything,
    })
}

pub async fn readlink(process: &Process, out: &mut Output) -> Outcome {
    let spec = "f|canonicalize e|canonicalize-existing m|canonicalize-missing n|no-newline q|quiet|s|silent z|zero";
    let (options, mut status) = (Options::parse(process, spec)?, 0);
    for path in required(&options)?.iter().map(|name| process.path(name)) {
        match may_lack(&options).map_or_else(|| vfs::read_link(&path), |may| paths::canonical(&path, may, true)) {
            Ok(target) => print(out, &options, &target),
            Err(_) => status = 1,
        }
    }
    Ok(status)
}

pub async fn realpath(process: &Process, out: &mut Output) -> Outcome {
    let spec = "e|canonicalize-existing m|canonicalize-missing s|strip|no-symlinks P|physical relative-to= z|zero";
    let (options, mut tally) = (Options::parse(process, spec)?, Tally::new(process));
    let resolve = |name: &str| {
        paths::canonical(&process.path(name), may_lack(&options).unwrap_or(MayLack::LastPart), !options.has("s"))
            .map_err(|errno| Failure::file(name, errno))
    };
    let folder = options.value("relative-to").map(resolve).transpose()?;
    for name in required(&options)? {
        if let Some(path) = tally.check(resolve(name)).await {
            print(out, &options, &folder.as_ref().map_or(path.clone(), |folder| paths::relative(&path, folder)));
        }
    }
    Ok(tally.status)
}
