//! Our file system, as bashkit wants to see it.

use super::{programs, scripts};
use crate::vfs::{self, Errno, Kind, Stat};
use bashkit::time::{SystemTime, UNIX_EPOCH};
use bashkit::{DirEntry, FileSystem, FileSystemExt, FileType, Metadata, Result, async_trait};
use std::borrow::Cow;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::Duration;

pub struct Files;

fn text(path: &Path) -> Cow<'_, str> {
    path.to_string_lossy()
}

fn lift<T>(result: std::result::Result<T, Errno>) -> Result<T> {
    result.map_err(|errno| {
        let kind = match errno {
            Errno::Access => ErrorKind::PermissionDenied,
            Errno::Exists => ErrorKind::AlreadyExists,
            Errno::IsDir => ErrorKind::IsADirectory,
            Errno::NoEntry => ErrorKind::NotFound,
            Errno::NotDir => ErrorKind::NotADirectory,
            Errno::NotEmpty => ErrorKind::DirectoryNotEmpty,
            _ => ErrorKind::Other,
        };
        std::io::Error::new(kind, errno.to_string()).into()
    })
}

/// A link stands for itself: bashkit follows it when it wants to.
fn look(path: &str) -> std::result::Result<Stat, Errno> {
    match programs::at(path) {
        Some(script) => Ok(Stat { kind: Kind::File, size: script.len() as u64, mode: 0o755, mtime: 0 }),
        None if path == scripts::DATA_FOLLOWS => vfs::stat("/dev/null"),
        None => vfs::lstat(path).inspect_err(|_| scripts::note_missing()),
    }
}

fn metadata(stat: Stat) -> Metadata {
    let file_type = match stat.kind {
        Kind::File => FileType::File,
        // The nearest that bashkit has: `test -f` must not take it for a file.
        Kind::Device => FileType::Fifo,
        Kind::Dir => FileType::Directory,
        Kind::Link => FileType::Symlink,
    };
    let modified = UNIX_EPOCH + Duration::from_micros(stat.mtime.max(0).unsigned_abs());
    Metadata { file_type, size: stat.size, mode: stat.mode, modified, created: modified }
}

impl FileSystemExt for Files {}

#[async_trait]
impl FileSystem for Files {
    async fn read_file(&self, path: &Path) -> Result<Vec<u8>> {
        lift(scripts::read(&text(path)))
    }

    async fn write_file(&self, path: &Path, content: &[u8]) -> Result<()> {
        lift(vfs::write(&text(path), content.to_vec()))
    }

    async fn append_file(&self, path: &Path, content: &[u8]) -> Result<()> {
        lift(vfs::append(&text(path), content))
    }

    async fn mkdir(&self, path: &Path, recursive: bool) -> Result<()> {
        lift(if recursive { vfs::mkdir_all(&text(path)) } else { vfs::mkdir(&text(path)) })
    }

    async fn remove(&self, path: &Path, recursive: bool) -> Result<()> {
        lift(if recursive { vfs::remove_all(&text(path)) } else { vfs::remove(&text(path)) })
    }

    async fn stat(&self, path: &Path) -> Result<Metadata> {
        lift(look(&text(path)).map(metadata))
    }

    async fn read_dir(&self, path: &Path) -> Result<Vec<DirEntry>> {
        let entries = lift(vfs::list(&text(path)))?;
        Ok(entries.into_iter().map(|(name, stat)| DirEntry { name, metadata: metadata(stat) }).collect())
    }

    async fn exists(&self, path: &Path) -> Result<bool> {
        Ok(look(&text(path)).is_ok())
    }

    async fn rename(&self, from: &Path, to: &Path) -> Result<()> {
        lift(vfs::rename(&text(from), &text(to)))
    }

    async fn copy(&self, from: &Path, to: &Path) -> Result<()> {
        lift(vfs::copy(&text(from), &text(to)))
    }

    async fn symlink(&self, target: &Path, link: &Path) -> Result<()> {
        lift(vfs::symlink(&text(target), &text(link)))
    }

    async fn read_link(&self, path: &Path) -> Result<PathBuf> {
        lift(vfs::read_link(&text(path)).map(PathBuf::from))
    }

    async fn chmod(&self, path: &Path, mode: u32) -> Result<()> {
        lift(vfs::chmod(&text(path), mode))
    }

    async fn set_modified_time(&self, path: &Path, time: SystemTime) -> Result<()> {
        let micros = time.duration_since(UNIX_EPOCH).unwrap_or_default().as_micros();
        lift(vfs::set_mtime(&text(path), i64::try_from(micros).unwrap_or(i64::MAX)))
    }
}
