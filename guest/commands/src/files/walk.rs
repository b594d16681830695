//! Visits a file and everything below it, by name.

use super::{cannot, paths};
use sys::common::Failure;
use sys::process::Process;
use sys::vfs::{self, Errno, Kind, Stat};

#[derive(Clone, Copy, PartialEq)]
pub enum Follow {
    Never,
    Operand,
    Always,
}

#[derive(Clone)]
pub struct Visit {
    /// The operand, then the way from it.
    pub name: String,
    pub path: String,
    pub stat: Stat,
    pub depth: usize,
    /// Everything is visited twice: before what is in it, and after.
    pub leaving: bool,
}

enum Step {
    Report(Result<Visit, Failure>),
    Descend(Visit),
}

pub struct Walk {
    steps: Vec<Step>,
    follow: Follow,
}

/// A link that leads nowhere stands for itself.
pub fn look(path: &str, follow: bool) -> Result<Stat, Errno> {
    match follow.then(|| vfs::stat(path)) {
        None | Some(Err(Errno::NoEntry)) => vfs::lstat(path),
        Some(found) => found,
    }
}

impl Walk {
    pub fn new(process: &Process, operand: &str, follow: Follow) -> Self {
        let path = process.path(operand);
        let stat = look(&path, follow != Follow::Never).map_err(cannot("access", operand));
        let first = stat.map(|stat| Visit { name: operand.to_owned(), path, stat, depth: 0, leaving: false });
        Self { steps: vec![Step::Report(first)], follow }
    }

    /// Stays out of the folder that has just been visited. It is still left.
    pub fn prune(&mut self) {
        self.steps.pop_if(|step| matches!(step, Step::Descend(_)));
    }

    fn descend(&mut self, folder: &Visit) -> Result<(), Errno> {
        for (name, stat) in vfs::list(&folder.path)?.into_iter().rev() {
            let (name, path) = (paths::child(&folder.name, &name), paths::child(&folder.path, &name));
            let follows = stat.kind == Kind::Link && self.follow == Follow::Always;
            let stat = if follows { follow(&path, folder) } else { Ok(stat) }.map_err(cannot("access", &name));
            let depth = folder.depth + 1;
            self.steps.push(Step::Report(stat.map(|stat| Visit { name, path, stat, depth, leaving: false })));
        }
        Ok(())
    }
}

fn follow(link: &str, folder: &Visit) -> Result<Stat, Errno> {
    let Ok(target) = vfs::real_path(link) else { return look(link, true) };
    let mut above = std::iter::successors(Some(folder.path.as_str()), |path| Some(paths::parent(path)));
    let is_target = |path: &str| vfs::real_path(path).is_ok_and(|path| path == target);
    if above.by_ref().take(folder.depth + 1).any(is_target) { Err(Errno::Loop) } else { vfs::stat(link) }
}

impl Iterator for Walk {
    type Item = Result<Visit, Failure>;

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            match self.steps.pop()? {
                Step::Descend(folder) => {
                    if let Err(errno) = self.descend(&folder) {
                        return Some(Err(cannot("read directory", &folder.name)(errno)));
                    }
                }
                Step::Report(Ok(visit)) if !visit.leaving => {
                    self.steps.push(Step::Report(Ok(Visit { leaving: true, ..visit.clone() })));
                    if visit.stat.kind == Kind::Dir {
                        self.steps.push(Step::Descend(visit.clone()));
                    }
                    return Some(Ok(visit));
                }
                Step::Report(other) => return Some(other),
            }
        }
    }
}
