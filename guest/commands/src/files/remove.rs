//! `rm`, `rmdir` and `unlink`.

use super::walk::{Follow, Visit, Walk};
use super::{Tally, cannot, paths, required};
use sys::common::{Failure, Options, Outcome, Output};
use sys::process::Process;
use sys::vfs::{self, Errno, Kind};

pub async fn rm(process: &Process, out: &mut Output) -> Outcome {
    let options = Options::parse(process, "r|R|recursive f|force d|dir v|verbose preserve-root")?;
    let mut tally = Tally::new(process);
    for name in if options.has("f") { &options.operands } else { required(&options)? } {
        if tally.check(may_remove(process, name, &options)).await != Some(true) {
            continue;
        }
        let mut walk = Walk::new(process, name, Follow::Never);
        while let Some(visit) = walk.next() {
            if !options.has("r") {
                walk.prune();
            }
            tally.check(visit.and_then(|visit| remove(&visit, &options, out))).await;
            out.drain().await?;
        }
    }
    Ok(tally.status)
}

fn may_remove(process: &Process, name: &str, options: &Options) -> Result<bool, Failure> {
    match vfs::lstat(&process.path(name)) {
        Err(Errno::NoEntry | Errno::NotDir) if options.has("f") => Ok(false),
        Err(errno) => Err(cannot("remove", name)(errno)),
        Ok(stat) if stat.kind == Kind::Dir && !options.has("r") && !options.has("d") => {
            Err(cannot("remove", name)(Errno::IsDir))
        }
        Ok(_) if [".", "..", "/"].contains(&paths::base(name)) => {
            Err(Failure::new(format!("refusing to remove '{name}'")))
        }
        Ok(_) => Ok(true),
    }
}

fn remove(visit: &Visit, options: &Options, out: &mut Output) -> Result<(), Failure> {
    if visit.leaving {
        vfs::remove(&visit.path).map_err(cannot("remove", &visit.name))?;
        if options.has("v") {
            let kind = if visit.stat.kind == Kind::Dir { "directory " } else { "" };
            out.push(format!("removed {kind}'{}'\n", visit.name).as_bytes());
        }
    }
    Ok(())
}

pub async fn rmdir(process: &Process, out: &mut Output) -> Outcome {
    let options = Options::parse(process, "p|parents ignore-fail-on-non-empty v|verbose")?;
    let mut tally = Tally::new(process);
    for operand in required(&options)? {
        let above = |name: &&'_ str| options.has("p") && name.trim_end_matches('/').contains('/');
        for name in std::iter::successors(Some(operand.as_str()), |name| above(name).then(|| paths::parent(name))) {
            if options.has("v") {
                out.push(format!("rmdir: removing directory, '{name}'\n").as_bytes());
            }
            let path = process.path(name);
            match vfs::lstat(&path)
                .and_then(|stat| if stat.kind == Kind::Dir { vfs::remove(&path) } else { Err(Errno::NotDir) })
            {
                Ok(()) => continue,
                Err(Errno::NotEmpty) if options.has("ignore-fail-on-non-empty") => {}
                failed => drop(tally.check(failed.map_err(cannot("remove", name))).await),
            }
            break;
        }
    }
    Ok(tally.status)
}

pub async fn unlink(process: &Process, _: &mut Output) -> Outcome {
    let options = Options::parse(process, "")?;
    let [name] = required(&options)? else { return Err(Failure::new("takes one operand")) };
    let path = process.path(name);
    let removed =
        vfs::lstat(&path).and_then(|stat| if stat.kind == Kind::Dir { Err(Errno::IsDir) } else { vfs::remove(&path) });
    removed.map(|()| 0).map_err(cannot("unlink", name))
}
