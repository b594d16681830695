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

    /// Puts it at `name` below `folder`, and nowhere else.
    fn extract(&self, folder: &str, name: &str, content: Vec<u8>) -> Result<(), Failure> {
        let name = name.trim_matches('/');
        let mut above = name.match_indices('/').map(|(at, _)| paths::child(folder, &name[..at]));
        if name.split('/').any(|part| part == "..") || above.any(|path| vfs::read_link(&path).is_ok()) {
            return Err(Failure::new(format!("'{}' would leave the folder; skipped", self.name)));
        }
        let path = paths::child(folder, name);
        let put = || {
            vfs::mkdir_all(paths::parent(&path))?;
            if vfs::read_link(&path).is_ok() {
                vfs::remove(&path)?;
            }
            match self.stat.kind {
                Kind::Link => return copy::replace_with_link(&String::from_utf8_lossy(&content), &path),
                Kind::Dir if paths::is_dir(&path) => return Ok(()),
                Kind::Dir => vfs::mkdir(&path)?,
                _ => vfs::write(&path, content)?,
            }
            vfs::chmod(&path, self.stat.mode & 0o777).and_then(|()| vfs::set_mtime(&path, self.stat.mtime))
        };
        put().map_err(cannot("extract", &self.name))
    }
}
