//! File names that match a pattern.

use super::buffer::Field;
use crate::options::{DOTGLOB, FAILGLOB, GLOBSKIPDOTS, GLOBSTAR, NOCASEGLOB, NULLGLOB};
use crate::state::{Flow, Shell, abort};
use crate::text::{Bytes, ends_in_escape, show};
use bstr::ByteSlice;
use sys::common::glob::Glob;
use sys::locale::Aspect;
use sys::notice;
use sys::vfs::{self, Kind, Stat};

fn unescaped(pattern: &[u8]) -> Bytes {
    let (mut text, mut bytes) = (Vec::new(), pattern.iter().copied());
    while let Some(byte) = bytes.next() {
        text.push(if byte == b'\\' { bytes.next().unwrap_or(byte) } else { byte });
    }
    text
}

/// The parts between slashes. A slash is one even if a backslash stands before it.
fn steps(pattern: &[u8]) -> impl Iterator<Item = &[u8]> {
    pattern.split_inclusive(|byte| *byte == b'/').chain(pattern.ends_with(b"/").then_some(&b""[..])).map(|step| {
        let Some(step) = step.strip_suffix(b"/") else { return step };
        &step[..step.len() - usize::from(ends_in_escape(step))]
    })
}

/// Whether bash takes it for a pattern at first sight, as it does `[]` and `@(`, which match only themselves.
fn seems_wild(mut step: &[u8]) -> bool {
    let mut is_open = false;
    loop {
        step = match step {
            [] => return false,
            [b']', ..] if is_open => return true,
            [b'+' | b'@' | b'!', b'(', ..] => return true,
            [b'\\', _, rest @ ..] => rest,
            [first, rest @ ..] => {
                is_open |= *first == b'[';
                rest
            }
        };
    }
}

/// The patterns of `GLOBIGNORE`. A colon in brackets or in a group separates none.
fn ignored_patterns(list: &[u8]) -> impl Iterator<Item = &[u8]> {
    let (mut open, mut is_escaped) = (0u32, false);
    list.split(move |byte| {
        match byte {
            _ if std::mem::take(&mut is_escaped) => return false,
            b'\\' => is_escaped = true,
            b'[' | b'(' => open += 1,
            b']' | b')' => open = open.saturating_sub(1),
            _ => {}
        }
        *byte == b':' && open == 0
    })
}

impl Shell {
    pub(super) fn push_paths(&self, field: Field, fields: &mut Vec<Bytes>) -> Flow {
        let dialect = self.dialect(self.has(NOCASEGLOB));
        let steps: Vec<_> = steps(&field.pattern).map(|step| (step, Glob::new(step, dialect))).collect();
        let may_vanish = self.has(NULLGLOB) || self.has(FAILGLOB);
        if steps.iter().all(|(step, glob)| glob.is_literal() && !(may_vanish && seems_wild(step))) {
            if may_vanish && field.pattern.contains_str("\\/") && !Glob::new(&field.pattern, dialect).is_literal() {
                notice::bash_fault("a quoted slash between brackets, under nullglob or failglob");
            }
            fields.push(field.text);
            return Ok(());
        }
        if field.text.contains_str("\\/") {
            notice::bash_fault("a pattern whose value has a backslash before a slash");
        }
        let mut paths = self.walk(&steps);
        if let Some(ignored) = self.text("GLOBIGNORE").filter(|list| !list.is_empty()) {
            for pattern in ignored_patterns(&ignored) {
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
                    // Unless the pattern starts with it, bash lets it end in a link to a folder.
                    let takes_links = !folder.is_empty() || matches!(steps[index + 1..], [([], _)]);
                    self.descend(&folder, is_last, takes_links, &mut found);
                } else if glob.is_literal() {
                    found.extend(
                        Some([&folder, &unescaped(step), slash].concat()).filter(|p| !is_last || self.exists(p)),
                    );
                } else {
                    let dots = [".", ".."].iter().filter(|_| !self.has(GLOBSKIPDOTS));
                    let entries = self.entries(&folder);
                    for name in entries.iter().map(|(name, _)| name.as_bytes()).chain(dots.map(|dot| dot.as_bytes())) {
                        let takes_dots = self.has(DOTGLOB) && !matches!(name, b"." | b"..");
                        if if takes_dots { glob.matches(name) } else { glob.matches_file_name(name) } {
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
