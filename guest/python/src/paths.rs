//! The requests that name a file by its path.

use crate::message::{Answer, Message, bytes, number};
use std::hash::{DefaultHasher, Hasher};
use sys::vfs::{self, Errno, Kind, Stat};

pub fn serve(message: &Message<'_>, cwd: &mut String) -> Option<Answer> {
    let text = match message.text() {
        Ok(text) => text,
        Err(error) => return Some(Err(error)),
    };
    let (first, second) = text.split_once('\0').unwrap_or((text, ""));
    let (path, value) = (&vfs::join(cwd, first), message.numbers[0]);
    let done = |outcome: Result<(), Errno>| outcome.map_err(Into::into).and_then(|()| number(0));
    let found = |outcome: Result<Vec<u8>, Errno>| outcome.map_err(Into::into).and_then(bytes);
    Some(match message.name {
        b"getcwd" => bytes(cwd.as_bytes()),
        b"chdir" => done(folder(path).map(|folder| *cwd = folder)),
        b"stat" => found(stat(path, value != 0)),
        b"list" => found(list(path)),
        b"readlink" => found(vfs::read_link(path).map(String::into_bytes)),
        b"mkdir" => done(vfs::mkdir(path).and_then(|()| vfs::chmod(path, value as u32))),
        b"rmdir" => done(remove(path, true)),
        b"unlink" => done(remove(path, false)),
        b"rename" => done(vfs::rename(path, &vfs::join(cwd, second))),
        b"symlink" => done(vfs::symlink(second, path)),
        b"chmod" => done(vfs::chmod(path, value as u32)),
        b"touch" => done(vfs::set_mtime(path, value)),
        _ => return None,
    })
}

pub fn folder(path: &str) -> Result<String, Errno> {
    if vfs::stat(path)?.kind == Kind::Dir { vfs::real_path(path) } else { Err(Errno::NotDir) }
}

fn remove(path: &str, is_folder: bool) -> Result<(), Errno> {
    match (vfs::lstat(path)?.kind == Kind::Dir, is_folder) {
        (true, false) => Err(Errno::IsDir),
        (false, true) => Err(Errno::NotDir),
        _ => vfs::remove(path),
    }
}

fn stat(path: &str, follows: bool) -> Result<Vec<u8>, Errno> {
    let stat = if follows { vfs::stat(path) } else { vfs::lstat(path) }?;
    let real = vfs::real_path(path).ok().filter(|_| stat.kind != Kind::Link);
    Ok(facts(real.as_deref().unwrap_or(path), stat))
}

/// `st_mode`'s type, and `d_type`.
fn codes(kind: Kind) -> (u32, u8) {
    match kind {
        Kind::Device => (0x2000, 2),
        Kind::Dir => (0x4000, 3),
        Kind::File => (0x8000, 4),
        Kind::Link => (0xa000, 7),
    }
}

/// The mode, the size, the time and the inode. With no hard links, a digest of the real path serves as the inode.
pub fn facts(real_path: &str, stat: Stat) -> Vec<u8> {
    let mut digest = DefaultHasher::new();
    digest.write(real_path.as_bytes());
    let mode = codes(stat.kind).0 | stat.mode;
    [mode.into(), stat.size, stat.mtime.cast_unsigned(), digest.finish() >> 1].map(u64::to_le_bytes).concat()
}

pub fn facts_of_pipe() -> Vec<u8> {
    [0x1000 | 0o600, 0, 0, 0].map(u64::to_le_bytes).concat()
}

/// For each entry its type, its name and a NUL.
fn list(path: &str) -> Result<Vec<u8>, Errno> {
    let entry = |(name, stat): (String, Stat)| [&[codes(stat.kind).1], name.as_bytes(), &[0]].concat();
    Ok(vfs::list(path)?.into_iter().flat_map(entry).collect())
}
