//! How a file's mode, size and time are shown and read.

use super::paths;
use sys::clock;
use sys::common::Failure;
use sys::process::Process;
use sys::time::{self, Dialect, Moment};
use sys::vfs::{self, Kind, Stat};

/// There is one user, who owns everything.
pub const OWNER: &str = "sandbox";
pub const OWNER_ID: &str = "1000";
pub const FULL_TIME: &str = "%Y-%m-%d %H:%M:%S.%N %z";
pub const SECOND: i64 = 1_000_000;

pub fn type_letter(kind: Kind) -> char {
    match kind {
        Kind::File => 'f',
        Kind::Dir => 'd',
        Kind::Link => 'l',
        Kind::Device => 'c',
    }
}

/// As in `drwxr-xr-x`.
pub fn mode_text(stat: &Stat) -> String {
    let mut text = String::from(if stat.kind == Kind::File { '-' } else { type_letter(stat.kind) });
    for (shift, special, executes) in [(6, 0o4000, b"-xSs"), (3, 0o2000, b"-xSs"), (0, 0o1000, b"-xTt")] {
        let bits = stat.mode >> shift;
        text.push(if bits & 4 == 0 { '-' } else { 'r' });
        text.push(if bits & 2 == 0 { '-' } else { 'w' });
        text.push(executes[(bits & 1) as usize + 2 * usize::from(stat.mode & special != 0)].into());
    }
    text
}

/// The bytes that it would take on a disk with blocks of 4 KiB.
pub fn disk_size(stat: &Stat) -> u64 {
    if stat.kind == Kind::Link { 0 } else { stat.size.next_multiple_of(4096) }
}

pub fn link_count(path: &str, stat: &Stat) -> usize {
    if stat.kind == Kind::Dir { 2 + vfs::count_folders(path).unwrap_or(0) } else { 1 }
}

/// Rounded up, as in `4.0K` and `12M`.
pub fn human(size: u64, base: u64) -> String {
    let (size, base, mut unit) = (u128::from(size), u128::from(base), 1);
    if size < base {
        return size.to_string();
    }
    for letter in [if base == 1000 { 'k' } else { 'K' }, 'M', 'G', 'T', 'P', 'E'] {
        unit *= base;
        match ((size * 10).div_ceil(unit), size.div_ceil(unit)) {
            (tenths @ ..100, _) => return format!("{}.{}{letter}", tenths / 10, tenths % 10),
            (_, whole) if whole < base => return format!("{whole}{letter}"),
            _ => {}
        }
    }
    size.to_string()
}

pub fn format_time(process: &Process, micros: i64, pattern: &str) -> Result<String, Failure> {
    let moment = Moment::from_microseconds(micros, &time::local_zone(process).map_err(Failure::new)?);
    Ok(time::format(pattern, &moment.ok_or_else(|| Failure::new("time out of range"))?, Dialect::Date))
}

/// Whatever `date -d` reads.
pub fn parse_time(process: &Process, text: &str) -> Result<i64, Failure> {
    let zone = time::local_zone(process).map_err(Failure::new)?;
    let now = Moment::from_microseconds(clock::now(), &zone).ok_or_else(|| Failure::new("time out of range"))?;
    let moment = time::parse(text, &now, &zone).map_err(Failure::new)?;
    Ok(moment.seconds.saturating_mul(SECOND).saturating_add(moment.nanoseconds / 1000))
}

/// Whether a pattern matches the whole path or its last part.
pub fn is_excluded<'a>(mut patterns: impl Iterator<Item = &'a str>, path: &str) -> bool {
    let matches = sys::common::glob::matches;
    patterns.any(|pattern| {
        let tails = path.match_indices('/').map(|(at, _)| &path[at + 1..]);
        tails.chain([path, paths::base(path)]).any(|tail| matches(pattern, tail))
    })
}
