//! Arithmetic on paths.

use sys::vfs::{self, Errno, Kind};

const MAX_LINKS: u32 = 40;

pub fn base(path: &str) -> &str {
    let trimmed = path.trim_end_matches('/');
    if trimmed.is_empty() { &path[..path.len().min(1)] } else { trimmed.rsplit('/').next().unwrap_or(trimmed) }
}

pub fn parent(path: &str) -> &str {
    match path.trim_end_matches('/').rsplit_once('/').map(|(parent, _)| parent.trim_end_matches('/')) {
        Some("") | None if path.starts_with('/') => "/",
        Some(parent) => parent,
        None => ".",
    }
}

pub fn child(folder: &str, name: &str) -> String {
    format!("{folder}{}{name}", if folder.ends_with('/') { "" } else { "/" })
}

pub fn is_dir(path: &str) -> bool {
    vfs::stat(path).is_ok_and(|stat| stat.kind == Kind::Dir)
}

#[derive(Clone, Copy, PartialEq)]
pub enum MayLack {
    Nothing,
    LastPart,
    Anything,
}

/// An absolute path without dots, and without links if they are to be followed.
pub fn canonical(path: &str, may_lack: MayLack, follow: bool) -> Result<String, Errno> {
    let parts = |path: &str| path.rsplit('/').filter(|part| !part.is_empty()).map(String::from).collect::<Vec<_>>();
    let (mut ahead, mut done, mut links) = (parts(path), String::new(), 0);
    while let Some(part) = ahead.pop() {
        let above = done.len();
        match part.as_str() {
            "." => {}
            ".." => done.truncate(done.rfind('/').unwrap_or(0)),
            name => done.extend(["/", name]),
        }
        match vfs::lstat(&done).map(|stat| stat.kind) {
            Ok(Kind::Link) if follow => {
                links += 1;
                let target = if links > MAX_LINKS { Err(Errno::Loop) } else { vfs::read_link(&done) }?;
                ahead.extend(parts(&target));
                done.truncate(if target.starts_with('/') { 0 } else { above });
            }
            _ if done.is_empty() || may_lack == MayLack::Anything => {}
            Ok(Kind::File) if !ahead.is_empty() => return Err(Errno::NotDir),
            Err(Errno::NoEntry) if may_lack == MayLack::LastPart && (ahead.is_empty() || !follow) => {}
            found => drop(found?),
        }
    }
    if path.is_empty() { Err(Errno::NoEntry) } else { Ok(if done.is_empty() { "/".to_owned() } else { done }) }
}

/// The way from `folder` to `path`. Both are canonical.
pub fn relative(path: &str, folder: &str) -> String {
    let [path, folder] = [path, folder].map(|path| path.split('/').filter(|part| !part.is_empty()).collect::<Vec<_>>());
    let shared = path.iter().zip(&folder).take_while(|(ours, theirs)| ours == theirs).count();
    let steps = [&vec![".."; folder.len() - shared][..], &path[shared..]].concat();
    if steps.is_empty() { ".".to_owned() } else { steps.join("/") }
}
