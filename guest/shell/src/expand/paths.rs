//! File names that match a pattern.

use super::buffer::Field;
use crate::options::{DOTGLOB, FAILGLOB, GLOBSKIPDOTS, GLOBSTAR, NOCASEGLOB, NULLGLOB};
use crate::state::{Flow, Shell, abort};
use crate::text::{Bytes, show};
use sys::common::glob::Glob;
use sys::locale::Aspect;
use sys::vfs::{self, Kind, Stat};

fn unescaped(pattern: &[u8]) -> Bytes {
    let (mut text, mut bytes) = (Vec::new(), pattern.iter().copied());
    while let Some(byte) = bytes.next() {
        text.push(if byte == b'\\' { bytes.next().unwrap_or(byte) } else { byte });
    }
    text
}

impl Shell {
    pub(super) fn push_paths(&self, field: Field, fields: &mut Vec<Bytes>) -> Flow {
        let dialect = self.dialect(self.has(NOCASEGLOB));
        let steps: Vec<_> =
            field.pattern.split(|byte| *byte == b'/').map(|step| (step, Glob::new(step, dialect))).collect();
        if steps.iter().all(|(_, glob)| glob.is_literal()) {
            fields.push(field.text);
            return Ok(());
        }
        let mut paths = self.walk(&steps);
        if let Some(ignored) = self.text("GLOBIGNORE").filter(|list| !list.is_empty()) {
            for pattern in ignored.split(|byte| *byte == b':') {
                let globs: Vec<_> = pattern.split(|byte| *byte == b'/').map(|step| Glob::new(step, dialect)).collect();
                paths.retain(|path| {
                    let names: Vec<_> = path.split(|byte| *byte == b'/').collect();
                    names.len() != globs.len() || !globs.iter().zip(names).all(|(glob, name)| glob.matches(name))
                });
            }
        }
        if paths.is_empty() && self.has(FAILGLOB) {
            return Err(abort(self.fail(format_args!("no match: {}", show(&field.text)))));
        } else if paths.is_empty() && !self.has(NULLGLOB) {
            paths.push(field.text);
        }
        if paths.len() > 1 {
            self.note_locale_use(Aspect::Order);
        }
        paths.sort_unstable();
        fields.append(&mut paths);
        Ok(())
    }

    fn entries(&self, folder: &[u8]) -> Vec<(String, Stat)> {
        self.path(if folder.is_empty() { b"." } else { folder }).and_then(|path| vfs::list(&path)).unwrap_or_default()
    }

    fn exists(&self, path: &[u8]) -> bool {
        self.path(path).and_then(|path| vfs::lstat(&path)).is_ok()
    }

    /// Until the last step, each path that is found is empty or ends in a slash.
    fn walk(&self, steps: &[(&[u8], Glob)]) -> Vec<Bytes> {
        let (mut paths, mut was_wild) = (vec![Vec::new()], false);
        for (index, (step, glob)) in steps.iter().enumerate() {
            let is_last = index + 1 == steps.len();
            let is_deep = *step == b"**" && self.has(GLOBSTAR);
            if is_deep && steps.get(index + 1).is_some_and(|(next, _)| next == step) {
                was_wild = true;
                continue;
            }
            let slash: &[u8] = if is_last { b"" } else { b"/" };
            let mut found = Vec::new();
            for folder in paths {
                if is_deep {
                    if folder.is_empty() || self.exists(&folder) {
                        let bare = folder.strip_suffix(b"/").filter(|_| is_last && was_wild);
                        found.push(bare.unwrap_or(&folder).to_vec());
                    }
                    let takes_links = matches!(steps[index + 1..], [([], _)]);
                    self.descend(&folder, is_last, takes_links, &mut found);
                } else if glob.is_literal() {
                    found.extend(
                        Some([&folder, &unescaped(step), slash].concat()).filter(|p| !is_last || self.exists(p)),
                    );
                } else {
                    let dots = [".", ".."].iter().filter(|_| !self.has(GLOBSKIPDOTS) && step.starts_with(b"."));
                    let entries = self.entries(&folder);
                    for name in entries.iter().map(|(name, _)| name.as_bytes()).chain(dots.map(|dot| dot.as_bytes())) {
                        if if self.has(DOTGLOB) { glob.matches(name) } else { glob.matches_file_name(name) } {
                            found.push([&folder, name, slash].concat());
                        }
                    }
                }
            }
            was_wild |= !glob.is_literal();
            paths = found;
        }
        paths.retain(|path| !path.is_empty());
        paths
    }

    /// What `**` stands for below a folder. It never goes through a link.
    fn descend(&self, folder: &[u8], is_last: bool, takes_links: bool, found: &mut Vec<Bytes>) {
        for (name, stat) in self.entries(folder) {
            if name.starts_with('.') && !self.has(DOTGLOB) {
                continue;
            }
            let path = [folder, name.as_bytes(), b"/"].concat();
            if is_last || stat.kind == Kind::Dir || (takes_links && stat.kind == Kind::Link) {
                found.push(path[..path.len() - usize::from(is_last)].to_vec());
            }
            if stat.kind == Kind::Dir {
                self.descend(&path, is_last, takes_links, found);
            }
        }
    }
}
