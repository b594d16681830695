//! `grep`, `egrep` and `fgrep`, as GNU's.

mod matcher;
mod search;
mod settings;

use search::Search;
use settings::{Folders, Report, Settings};
use sys::common::{Failure, Input, Options, Outcome, Output, glob, warn};
use sys::process::Process;
use sys::stream::Stream;
use sys::vfs::{self, Errno, Handle, Kind};

/// A file or folder that is still to be searched.
struct Pending {
    name: String,
    /// 0 for an operand.
    depth: usize,
}

pub async fn run(process: &Process, out: &mut Output) -> Outcome {
    let (options, settings) = settings::read(process).await?;
    let recursive = settings.folders == Folders::Recurse;
    // The empty name is the current folder, whose files are shown without `./`.
    let operands = if recursive && options.operands.is_empty() { vec![""] } else { options.files() };
    let mut pending: Vec<_> =
        operands.iter().rev().map(|name| Pending { name: (*name).to_owned(), depth: 0 }).collect();
    let mut walk = Walk { process, options: &options, settings: &settings, ancestors: Vec::new() };
    let mut search = Search::new(process, &settings, out);
    let (mut found, mut failed) = (false, false);
    while let Some(file) = pending.pop() {
        let named = options.last_of(&["H", "h"]).map_or(operands.len() > 1 || file.depth > 0, |option| option == "H");
        let label = if file.name == "-" && file.depth == 0 { &settings.label } else { &file.name };
        match walk.open(&file, &mut pending) {
            Ok(Some(_)) if walk.is_output(&file) => {
                failed = true;
                if !options.has("s") {
                    warn(process, format!("{label}: input file is also the output")).await;
                }
            }
            Ok(Some((input, size))) => found |= search.file(input, size, label, named).await?,
            Ok(None) => {}
            Err(errno) => {
                failed = true;
                if !options.has("s") {
                    search.out.flush().await?;
                    warn(process, format!("{label}: {errno}")).await;
                }
                if errno == Errno::IsDir {
                    search.file(Input::from_bytes(label, Vec::new()), None, label, named).await?;
                }
            }
        }
        if found && settings.report == Report::Nothing {
            return Ok(0);
        }
    }
    Ok(if failed { 2 } else { i32::from(!found) })
}

struct Walk<'a> {
    process: &'a Process,
    options: &'a Options,
    settings: &'a Settings,
    /// The real paths of the folders around the current file, to notice a loop of links.
    ancestors: Vec<String>,
}

impl Walk<'_> {
    /// A file to search, with its size. A folder's entries go to `pending`.
    fn open(&mut self, file: &Pending, pending: &mut Vec<Pending>) -> Result<Option<(Input, Option<u64>)>, Errno> {
        let Pending { name, depth } = file;
        if name == "-" && *depth == 0 {
            return Input::try_open(self.process, name).map(|input| Some((input, None)));
        }
        let path = self.process.path(if name.is_empty() && self.options.operands.is_empty() { "." } else { name });
        let stat = vfs::stat(&path).ok();
        match stat.map(|stat| stat.kind) {
            Some(Kind::Dir) if self.settings.folders == Folders::Skip => Ok(None),
            Some(Kind::Dir)
                if self.options.values("exclude-dir").any(|glob| fits(glob.trim_end_matches('/'), file)) =>
            {
                Ok(None)
            }
            Some(Kind::Dir) if self.settings.folders == Folders::Recurse => {
                self.enter(file, &path, pending).map(|()| None)
            }
            Some(Kind::Device) if *depth > 0 || self.options.value("D") == Some("skip") => Ok(None),
            Some(Kind::File) if !self.is_included(file) => Ok(None),
            _ => {
                let input = Input::try_open(self.process, if *depth > 0 { &path } else { name })?;
                Ok(Some((input, stat.filter(|stat| stat.kind == Kind::File).map(|stat| stat.size))))
            }
        }
    }

    /// Whether the lines that are printed would be found again. One line, a count or a name cannot start such a loop.
    fn is_output(&self, file: &Pending) -> bool {
        let prints = self.settings.report == Report::Lines && self.settings.most > 1;
        let Some(output) = self.process.stdout.handle().filter(|_| prints) else { return false };
        match &file.name[..] {
            "-" if file.depth == 0 => {
                self.process.descriptors.get(0).and_then(Stream::handle).is_some_and(|input| input.is_same_file(output))
            }
            name => Handle::to_read(&self.process.path(name)).is_ok_and(|input| input.is_same_file(output)),
        }
    }

    fn enter(&mut self, folder: &Pending, path: &str, pending: &mut Vec<Pending>) -> Result<(), Errno> {
        let real = vfs::real_path(path)?;
        self.ancestors.truncate(folder.depth);
        if self.ancestors.contains(&real) {
            return Ok(());
        }
        self.ancestors.push(real);
        let prefix =
            if folder.name.is_empty() { String::new() } else { format!("{}/", folder.name.trim_end_matches('/')) };
        for (entry, stat) in vfs::list(path)?.into_iter().rev() {
            if stat.kind != Kind::Link || self.options.has("R") {
                pending.push(Pending { name: format!("{prefix}{entry}"), depth: folder.depth + 1 });
            }
        }
        Ok(())
    }

    /// The last filter that fits decides. If none does, the file is left out only if the first was `--include`.
    fn is_included(&self, file: &Pending) -> bool {
        let filters = &self.settings.filters;
        match filters.iter().rfind(|(_, glob)| fits(glob, file)) {
            Some((include, _)) => *include,
            None => filters.first().is_none_or(|(include, _)| !include),
        }
    }
}

/// A file that the walk found goes by its base name, and an operand by any part that follows a slash.
fn fits(glob: &str, file: &Pending) -> bool {
    let starts = file.name.rmatch_indices('/').map(|(at, _)| at + 1).chain([0]);
    let mut names = starts.map(|start| &file.name[start..]).take(if file.depth > 0 { 1 } else { usize::MAX });
    names.any(|name| !name.is_empty() && glob::matches(glob, name))
}

fn invalid(option: &str, value: &str) -> Failure {
    Failure::new(format!("invalid argument '{value}' for {option}"))
}
