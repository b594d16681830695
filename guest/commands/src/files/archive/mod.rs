//! Compressed files and archives.

mod bzip2;
pub mod gzip;
pub mod tar;
mod tar_format;
pub mod unzip;
pub mod zip;
mod zip_format;

use super::walk::Visit;
use super::{cannot, copy, paths};
use sys::common::Failure;
use sys::vfs::{self, Errno, Kind, Stat};

/// A file in an archive. A folder's name ends in `/`.
struct Member {
    name: String,
    stat: Stat,
}

impl Member {
    /// With its content, which for a link is its target.
    fn of(visit: &Visit, name: &str) -> Result<(Self, Vec<u8>), Failure> {
        let content = match visit.stat.kind {
            Kind::Dir => Ok(Vec::new()),
            Kind::Link => vfs::read_link(&visit.path).map(String::into_bytes),
            Kind::File => vfs::read(&visit.path),
            Kind::Device => Err(Errno::Invalid),
        };
        let name = name.trim_start_matches('/');
        let name = if visit.stat.kind == Kind::Dir { paths::child(name, "") } else { name.to_owned() };
        Ok((Self { name, stat: visit.stat }, content.map_err(cannot("read", &visit.name))?))
    }
}

struct Unpacker {
    umask: u32,
    /// The folders that it has made. They get their modes and times last, since filling one renews its time.
    folders: Vec<(String, Stat)>,
}

impl Unpacker {
    fn new(umask: u32) -> Self {
        Self { umask, folders: Vec::new() }
    }

    fn set_facts(&self, path: &str, stat: &Stat) -> Result<(), Errno> {
        vfs::chmod(path, stat.mode & 0o777 & !self.umask).and_then(|()| vfs::set_mtime(path, stat.mtime))
    }

    fn finish(self) -> Result<(), Failure> {
        self.folders
            .iter()
            .rev()
            .try_for_each(|(path, stat)| self.set_facts(path, stat).map_err(cannot("extract", path)))
    }

    /// Puts a member at `name` below `folder`, and nowhere else.
    fn extract(&mut self, member: &Member, folder: &str, name: &str, content: Vec<u8>) -> Result<(), Failure> {
        let name = name.trim_matches('/');
        let mut above = name.match_indices('/').map(|(at, _)| paths::child(folder, &name[..at]));
        if name.split('/').any(|part| part == "..") || above.any(|path| vfs::read_link(&path).is_ok()) {
            return Err(Failure::new(format!("'{}' would leave the folder; skipped", member.name)));
        }
        let path = paths::child(folder, name);
        let put = || {
            vfs::mkdir_all(paths::parent(&path))?;
            if vfs::read_link(&path).is_ok() || copy::is_read_only(&path) {
                vfs::remove(&path)?;
            }
            match member.stat.kind {
                Kind::Link => copy::replace_with_link(&String::from_utf8_lossy(&content), &path),
                Kind::Dir if paths::is_dir(&path) => Ok(()),
                Kind::Dir => vfs::mkdir(&path).map(|()| self.folders.push((path.clone(), member.stat))),
                _ => vfs::write(&path, content).and_then(|()| self.set_facts(&path, &member.stat)),
            }
        };
        put().map_err(cannot("extract", &member.name))
    }
}
