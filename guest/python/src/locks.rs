//! Advisory locks on parts of files, as `fcntl` has them. They keep two interpreters from damaging one database.

use crate::message::{Answer, Error, number};
use std::cell::RefCell;
use std::ops::Range;
use sys::vfs::Errno;

const EXCLUSIVE: i64 = 1;
const UNLOCKED: i64 = 2;

#[derive(Clone)]
struct Lock {
    owner: u32,
    path: String,
    range: Range<i64>,
    kind: i64,
}

thread_local! {
    static LOCKS: RefCell<Vec<Lock>> = const { RefCell::new(Vec::new()) };
}

/// `data` is the kind, the start and the length. Unless it `sets` the lock, it gives the kind of one in its way.
pub fn serve(owner: u32, path: &str, sets: bool, data: &[u8]) -> Answer {
    let &[kind, start, length] = data.as_chunks().0 else { return Err(Errno::Invalid.into()) };
    let [kind, start, length] = [kind, start, length].map(i64::from_le_bytes);
    let range = start..if length == 0 { i64::MAX } else { start.saturating_add(length) };
    let overlaps = |lock: &Lock| lock.path == path && lock.range.start < range.end && range.start < lock.range.end;
    LOCKS.with_borrow_mut(|locks| {
        let excludes = |lock: &Lock| kind != UNLOCKED && (kind == EXCLUSIVE || lock.kind == EXCLUSIVE);
        let obstacle = locks.iter().find(|lock| lock.owner != owner && overlaps(lock) && excludes(lock));
        if !sets {
            return number(obstacle.map_or(UNLOCKED, |lock| lock.kind));
        } else if obstacle.is_some() {
            return Err(Error::BUSY);
        }
        for old in locks.extract_if(.., |lock| lock.owner == owner && overlaps(lock)).collect::<Vec<_>>() {
            let rest = [old.range.start..range.start, range.end..old.range.end];
            locks.extend(rest.into_iter().filter(|part| !part.is_empty()).map(|range| Lock { range, ..old.clone() }));
        }
        locks.extend((kind != UNLOCKED).then(|| Lock { owner, path: path.to_owned(), range: range.clone(), kind }));
        number(0)
    })
}

/// The owner's locks on one file, or on all.
pub fn release(owner: u32, path: Option<&str>) {
    LOCKS.with_borrow_mut(|locks| locks.retain(|lock| lock.owner != owner || path.is_some_and(|p| p != lock.path)));
}
