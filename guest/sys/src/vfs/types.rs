//! What the file system's callers see: kinds of file, their facts, errors and path arithmetic.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    File,
    Dir,
    Link,
    /// `/dev/null` and its like.
    Device,
}

#[derive(Clone, Copy, Debug)]
pub struct Stat {
    pub kind: Kind,
    pub size: u64,
    /// Permission bits. What they forbid is done all the same, with a warning.
    pub mode: u32,
    /// Microseconds since 1970.
    pub mtime: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Errno {
    Access,
    BadFile,
    Exists,
    Invalid,
    Io,
    IsDir,
    Loop,
    NameTooLong,
    NoEntry,
    NotDir,
    NotEmpty,
    Pipe,
}

impl Errno {
    /// The POSIX name and the C library's text.
    pub fn describe(self) -> (&'static str, &'static str) {
        match self {
            Self::Access => ("EACCES", "Permission denied"),
            Self::BadFile => ("EBADF", "Bad file descriptor"),
            Self::Exists => ("EEXIST", "File exists"),
            Self::Invalid => ("EINVAL", "Invalid argument"),
            Self::Io => ("EIO", "Input/output error"),
            Self::IsDir => ("EISDIR", "Is a directory"),
            Self::Loop => ("ELOOP", "Too many levels of symbolic links"),
            Self::NameTooLong => ("ENAMETOOLONG", "File name too long"),
            Self::NoEntry => ("ENOENT", "No such file or directory"),
            Self::NotDir => ("ENOTDIR", "Not a directory"),
            Self::NotEmpty => ("ENOTEMPTY", "Directory not empty"),
            Self::Pipe => ("EPIPE", "Broken pipe"),
        }
    }
}

impl fmt::Display for Errno {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.describe().1)
    }
}

/// `path` as seen from the folder `base`. Dots stay, since only a walk can tell where `..` leads past a link.
pub fn join(base: &str, path: &str) -> String {
    if path.starts_with('/') || path.is_empty() {
        path.to_owned()
    } else {
        format!("{}/{path}", base.trim_end_matches('/'))
    }
}
