//! Looks for a program along `$PATH`, and remembers where it was.

use super::{FOLDERS, RUN, at};
use crate::options::{CHECKHASH, HASHALL};
use crate::state::{Hashed, Shell};
use crate::text::{Bytes, show};
use std::rc::Rc;
use sys::notice;
use sys::vfs::{self, Kind};

fn candidates(search_path: &[u8], name: &[u8]) -> Vec<Bytes> {
    if name.contains(&b'/') {
        return vec![name.to_vec()];
    }
    let path = |folder: &[u8]| {
        [if folder.is_empty() { b"." } else { folder.strip_suffix(b"/").unwrap_or(folder) }, b"/", name].concat()
    };
    search_path.split(|byte| *byte == b':').map(path).collect()
}

fn file_mode(cwd: &str, path: &str) -> Option<u32> {
    vfs::stat(&vfs::join(cwd, path)).ok().filter(|stat| stat.kind == Kind::File).map(|stat| stat.mode)
}

/// The best program of this name, or else a file that has the name but cannot be run.
pub(super) fn search(search_path: &[u8], cwd: &str, name: &[u8]) -> Option<Bytes> {
    let any_file = || candidates(search_path, name).into_iter().find(|path| file_mode(cwd, &show(path)).is_some());
    executables(search_path, cwd, name, 1).pop().or_else(any_file)
}

/// What a name can run, best first. The guest's own programs are found, with a warning, even if the path lacks them.
pub(super) fn executables(search_path: &[u8], cwd: &str, name: &[u8], most: usize) -> Vec<Bytes> {
    let mut paths = candidates(search_path, name);
    let is_runnable = |path: &str| file_mode(cwd, path).is_some_and(|mode| mode & RUN != 0);
    let mut wanted = most;
    paths.retain(|path| {
        let fits = wanted > 0 && str::from_utf8(path).is_ok_and(|path| at(path).is_some() || is_runnable(path));
        wanted -= usize::from(fits);
        fits
    });
    if paths.is_empty()
        && let usual = [FOLDERS[0], &show(name)].concat()
        && at(&usual).is_some()
    {
        notice::give(format_args!("{} is found although PATH lacks /usr/bin and /bin", show(name)));
        paths.push(usual.into());
    }
    paths
}

impl Shell {
    pub fn candidates(&self, name: &[u8]) -> Vec<Bytes> {
        candidates(&self.text("PATH").unwrap_or_default(), name)
    }

    pub fn executables(&self, name: &[u8]) -> Vec<Bytes> {
        executables(&self.text("PATH").unwrap_or_default(), &self.place.path(), name, usize::MAX)
    }

    pub fn search(&self, name: &[u8]) -> Option<Bytes> {
        search(&self.text("PATH").unwrap_or_default(), &self.place.path(), name)
    }

    /// A name with a slash stands for itself, whether or not it can be run.
    pub fn find_program(&self, name: &[u8]) -> Option<Bytes> {
        let known =
            if name.contains(&b'/') { Some(name.to_vec()) } else { self.recall(name).map(|old| old.path.clone()) };
        known.or_else(|| self.search(name))
    }

    /// Where the program was found before. As in bash, that is checked only for a relative path, or with `checkhash`.
    pub fn recall(&self, name: &[u8]) -> Option<&Hashed> {
        let hashed = self.hashed.get(name).filter(|_| self.has(HASHALL))?;
        let is_trusted = hashed.path.starts_with(b"/") && !self.has(CHECKHASH);
        let is_there = || !executables(b"", &self.place.path(), &hashed.path, 1).is_empty();
        (hashed.search_path == self.text("PATH").unwrap_or_default() && (is_trusted || is_there())).then_some(hashed)
    }

    pub fn remember(&mut self, name: &[u8], path: Bytes, hits: u32) {
        let search_path = self.text("PATH").unwrap_or_default();
        Rc::make_mut(&mut self.hashed).insert(name.to_vec(), Hashed { path, hits, search_path });
    }

    pub fn count_hit(&mut self, name: &[u8], path: Bytes) {
        let is_temporary = self.variables.get(b"PATH").is_some_and(|found| self.variables.is_temporary(found.level));
        if self.has(HASHALL) && !is_temporary && !name.contains(&b'/') {
            self.remember(name, path, self.recall(name).map_or(0, |old| old.hits).saturating_add(1));
        }
    }
}
