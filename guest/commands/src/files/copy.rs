//! `cp`, `mv` and `ln`, which agree on where their operands go.

use super::paths::{self, MayLack};
use super::walk::{Follow, Visit, Walk};
use super::{Tally, cannot, required};
use sys::common::{Failure, Input, Options, Outcome, Output};
use sys::process::Process;
use sys::vfs::{self, Errno, Kind, Stat};

/// Each source with its destination.
fn pairs<'a>(process: &Process, options: &'a Options, enter_links: bool) -> Result<Vec<(&'a str, String)>, Failure> {
    let is_dir = |name: &str| {
        let look = if enter_links { vfs::stat } else { vfs::lstat };
        look(&process.path(name)).is_ok_and(|stat| stat.kind == Kind::Dir)
    };
    let (sources, folder) = match (required(options)?, options.value("t")) {
        (sources, Some(folder)) => (sources, folder),
        (sources @ [_], None) if process.name == "ln" => (sources, "."),
        ([source, target], None) if options.has("T") || !(is_dir(target) || options.has("parents")) => {
            return Ok(vec![(source, target.clone())]);
        }
        ([sources @ .., folder], None) if !sources.is_empty() && !options.has("T") => (sources, folder.as_str()),
        _ => return Err(Failure::new("needs a source and a destination")),
    };
    if !is_dir(folder) {
        return Err(Failure::new(format!("target '{folder}' is not a directory")));
    }
    let inside = |source: &str| paths::child(folder, if options.has("parents") { source } else { paths::base(source) });
    Ok(sources.iter().map(|source| (source.as_str(), inside(source))).collect())
}

/// Applies `-n`, `-u` and `-b`. False if what is at `target` is to stay.
fn make_way(options: &Options, source: &Stat, target: &str, keeps: bool) -> Result<bool, Errno> {
    match vfs::lstat(target) {
        Ok(old) if keeps || (options.has("u") && old.mtime >= source.mtime) => Ok(false),
        Ok(_) if options.has("b") => vfs::rename(target, &format!("{target}~")).map(|()| true),
        _ => Ok(true),
    }
}

fn refuse_same(process: &Process, source: &str, target: &str, follow: bool) -> Result<(), Failure> {
    let [from, to] = [source, target].map(|name| {
        let path = process.path(name);
        let folder = || vfs::real_path(paths::parent(&path)).map(|folder| paths::child(&folder, paths::base(&path)));
        if follow || paths::base(&path) == "." { vfs::real_path(&path).or_else(|_| folder()) } else { folder() }
    });
    match from.ok().zip(to.ok()).as_ref().and_then(|(from, to)| to.strip_prefix(from)) {
        Some("") => Err(Failure::new(format!("'{source}' and '{target}' are the same file"))),
        Some(rest) if rest.starts_with('/') => {
            Err(Failure::new(format!("cannot put '{source}' into itself, '{target}'")))
        }
        _ => Ok(()),
    }
}

pub async fn cp(process: &Process, out: &mut Output) -> Outcome {
    let spec = "r|R|recursive a|archive p|preserve f|force n|no-clobber u|update b|backup v|verbose L|dereference \
        P|d|no-dereference t|target-directory= T|no-target-directory parents";
    let (options, mut tally) = (Options::parse(process, spec)?, Tally::new(process));
    let recursive = options.has("r") || options.has("a");
    let follows = options.last_of(&["L", "P", "a"]).map_or(!recursive, |last| last == "L");
    for (source, target) in pairs(process, &options, true)? {
        if [source, &target].iter().any(|name| name.starts_with("/dev/fd/") || name.starts_with("/dev/std")) {
            let (mut input, mut output) = (Input::open(process, source)?, Output::create(process, &target, false)?);
            while let Some(chunk) = input.chunk().await? {
                output.write(chunk).await?;
            }
            output.flush().await?;
            continue;
        }
        let mut walk = Walk::new(process, source, if follows { Follow::Always } else { Follow::Never });
        while let Some(visit) = walk.next() {
            let Some(visit) = tally.check(visit).await else { continue };
            let below = visit.name[source.len()..].trim_start_matches('/');
            let target = if below.is_empty() { target.clone() } else { paths::child(&target, below) };
            let copied = if visit.stat.kind == Kind::Dir && !recursive && !visit.leaving {
                Err(Failure::new(format!("-r not specified; omitting directory '{source}'")))
            } else {
                copy_one(process, &options, &visit, &target, follows)
            };
            match tally.check(copied).await {
                Some(true) if options.has("v") => {
                    out.write(format!("'{}' -> '{target}'\n", visit.name).as_bytes()).await?
                }
                Some(_) => {}
                None if visit.depth == 0 => break,
                None => walk.prune(),
            }
        }
    }
    Ok(tally.status)
}

/// True if it made something.
fn copy_one(process: &Process, options: &Options, visit: &Visit, target: &str, follows: bool) -> Result<bool, Failure> {
    let (Visit { path, stat, .. }, to) = (visit, process.path(target));
    let keep_facts = || match options.has("p") || options.has("a") {
        true => vfs::chmod(&to, stat.mode).and_then(|()| vfs::set_mtime(&to, stat.mtime)),
        false => Ok(()),
    };
    if visit.leaving {
        let lacking = 0o700 & !(stat.mode & !vfs::umask());
        let kept = match stat.kind {
            Kind::Dir if lacking == 0 => keep_facts(),
            Kind::Dir => {
                vfs::stat(&to).and_then(|copy| vfs::chmod(&to, copy.mode & !lacking)).and_then(|()| keep_facts())
            }
            _ => Ok(()),
        };
        return kept.map(|()| false).map_err(cannot("preserve the attributes of", target));
    } else if visit.depth == 0 {
        refuse_same(process, &visit.name, target, follows || stat.kind != Kind::Link)?;
    }
    let copy = || {
        if options.has("parents") {
            vfs::mkdir_all(paths::parent(&to))?;
        }
        match stat.kind {
            Kind::Dir if paths::is_dir(&to) => return Ok(false),
            // Its owner can fill it, and loses those permissions again when it is left.
            Kind::Dir => vfs::mkdir(&to).and_then(|()| vfs::chmod(&to, stat.mode & 0o1777 & !vfs::umask() | 0o700))?,
            _ if !make_way(options, stat, &to, options.has("n"))? => return Ok(false),
            Kind::Link if !follows => replace_with_link(&vfs::read_link(path)?, &to)?,
            _ => {
                if options.has("f") && is_read_only(&to) {
                    vfs::remove(&to)?;
                }
                vfs::copy(path, &to).and_then(|()| keep_facts())?;
            }
        }
        Ok(true)
    };
    copy().map_err(cannot(&format!("copy '{}' to", visit.name), target))
}

pub fn is_read_only(path: &str) -> bool {
    vfs::lstat(path).is_ok_and(|stat| stat.kind == Kind::File && stat.mode & 0o200 == 0)
}

pub fn replace_with_link(target: &str, path: &str) -> Result<(), Errno> {
    match vfs::lstat(path) {
        Ok(old) if old.kind == Kind::Dir => return Err(Errno::IsDir),
        Ok(_) => vfs::remove(path)?,
        Err(_) => {}
    }
    vfs::symlink(target, path)
}

pub async fn mv(process: &Process, out: &mut Output) -> Outcome {
    let spec = "f|force n|no-clobber u|update b|backup v|verbose t|target-directory= T|no-target-directory";
    let (options, mut tally) = (Options::parse(process, spec)?, Tally::new(process));
    for (source, target) in pairs(process, &options, true)? {
        let (from, to) = (process.path(source), process.path(&target));
        let moved = vfs::lstat(&from).map_err(cannot("stat", source)).and_then(|stat| {
            refuse_same(process, source, &target, false)?;
            let rename = || match make_way(&options, &stat, &to, options.last_of(&["f", "n"]) == Some("n"))? {
                true if stat.kind != Kind::Dir && to.ends_with('/') => Err(Errno::NotDir),
                true => vfs::rename(&from, &to).map(|()| true),
                false => Ok(false),
            };
            rename().map_err(cannot(&format!("move '{source}' to"), &target))
        });
        if tally.check(moved).await == Some(true) && options.has("v") {
            out.write(format!("renamed '{source}' -> '{target}'\n").as_bytes()).await?;
        }
    }
    Ok(tally.status)
}

pub async fn ln(process: &Process, out: &mut Output) -> Outcome {
    let spec = "s|symbolic f|force n|no-dereference r|relative v|verbose t|target-directory= T|no-target-directory";
    let (options, mut tally) = (Options::parse(process, spec)?, Tally::new(process));
    if !options.has("s") {
        return Err(Failure::new("there are no hard links here; use ln -s, or cp"));
    }
    for (source, name) in pairs(process, &options, !options.has("n"))? {
        let path = process.path(&name);
        let link = || {
            let resolve = |path: &str| paths::canonical(path, MayLack::Anything, true);
            let target = match options.has("r") {
                true => paths::relative(&resolve(&process.path(source))?, &resolve(paths::parent(&path))?),
                false => source.to_owned(),
            };
            if options.has("f") { replace_with_link(&target, &path) } else { vfs::symlink(&target, &path) }
                .map(|()| target)
        };
        let replaces_file = options.has("f") && vfs::lstat(&path).is_ok_and(|old| old.kind == Kind::File);
        let distinct = if replaces_file { refuse_same(process, source, &name, true) } else { Ok(()) };
        let linked = distinct.and_then(|()| link().map_err(cannot("create symbolic link", &name)));
        if let Some(target) = tally.check(linked).await.filter(|_| options.has("v")) {
            out.write(format!("'{name}' -> '{target}'\n").as_bytes()).await?;
        }
    }
    Ok(tally.status)
}
