//! An interpreter's requests and their answers. specs/guest-protocol.md has the layout, and lists the requests.

use sys::host;
use sys::vfs::Errno;

pub struct Message<'a> {
    pub name: &'a [u8],
    pub numbers: [i64; 3],
    pub data: &'a [u8],
}

impl<'a> Message<'a> {
    pub fn parse(bytes: &'a [u8]) -> Self {
        let Some((head, data)) = bytes.split_at_checked(32) else {
            host::stop("crash", "Python's request is cut short")
        };
        let (words, _) = head.as_chunks::<8>();
        let name = words[0].split(|byte| *byte == 0).next().unwrap_or_default();
        Self { name, numbers: [1, 2, 3].map(|at| i64::from_le_bytes(words[at])), data }
    }

    pub fn text(&self) -> Result<&'a str, Error> {
        str::from_utf8(self.data).map_err(|_| Error::NOT_TEXT)
    }
}

/// A number that is not negative, and bytes.
pub type Answer = Result<(i64, Vec<u8>), Error>;

pub fn number(value: impl Into<i64>) -> Answer {
    Ok((value.into(), Vec::new()))
}

pub fn bytes(value: impl Into<Vec<u8>>) -> Answer {
    Ok((0, value.into()))
}

/// A value of `errno`, as module/include/__errno_values.h numbers them.
#[derive(Clone, Copy)]
pub struct Error(pub i64);

impl Error {
    pub const BUSY: Self = Self(11);
    pub const TOO_LARGE: Self = Self(22);
    pub const NOT_TEXT: Self = Self(25);
    pub const NOT_SEEKABLE: Self = Self(29);
    pub const TOO_MANY_FILES: Self = Self(33);
    pub const UNKNOWN_REQUEST: Self = Self(52);
    pub const STALE: Self = Self(72);
}

impl From<Errno> for Error {
    fn from(errno: Errno) -> Self {
        Self(match errno {
            Errno::NoEntry => 2,
            Errno::Io => 5,
            Errno::BadFile => 9,
            Errno::Access => 13,
            Errno::Exists => 17,
            Errno::NotDir => 20,
            Errno::IsDir => 21,
            Errno::Invalid => 28,
            Errno::Pipe => 32,
            Errno::NameTooLong => 36,
            Errno::NotEmpty => 39,
            Errno::Loop => 40,
        })
    }
}
