//! The one file system of JavaScript and the shell. Paths are absolute.

mod file;
mod place;
mod reader;
mod tree;
mod types;

pub use file::Handle;
pub use place::Place;
pub use reader::Reader;
pub use types::{Errno, Kind, Stat, join};

use crate::{clock, host, notice};
use file::File;
use reader::Source;
use std::cell::{Cell, RefCell};
use std::future::poll_fn;
use std::rc::Rc;
use tree::{Body, Content, Node};

pub const USUAL_UMASK: u32 = 0o022;
/// The owner's permissions. There is one user, who owns everything.
const READ: u32 = 0o400;
const WRITE: u32 = 0o200;
const SEARCH: u32 = 0o100;

thread_local! {
    static ROOT: RefCell<Node> = RefCell::new(Node::root());
    /// The bytes and the entries that may still be added. The host checks them again.
    static ROOM: Cell<(i64, i64)> = const { Cell::new((0, 0)) };
    static UMASK: Cell<u32> = const { Cell::new(USUAL_UMASK) };
}

pub fn begin_run(bytes: i64, entries: i64) {
    ROOM.set((bytes, entries));
    notice::begin_run();
}

/// That of the command that is running. It counts for all that is made here without a mode being given.
pub fn umask() -> u32 {
    UMASK.get()
}

pub fn with_umask<T>(mask: u32, act: impl FnOnce() -> T) -> T {
    let outer = UMASK.replace(mask);
    let outcome = act();
    UMASK.set(outer);
    outcome
}

/// As `with_umask`, for all that a future does.
pub async fn under_umask<T>(mask: u32, work: impl Future<Output = T>) -> T {
    let mut work = std::pin::pin!(work);
    poll_fn(|context| with_umask(mask, || work.as_mut().poll(context))).await
}

/// Modes guard nothing here, and scripts of earlier releases pass over them, so they are not enforced.
fn check_mode(mode: u32, needed: u32, path: &str) {
    if mode & needed != needed {
        notice::give(format_args!("{path:?} has mode {mode:03o}, which is not enforced: a real system would refuse"));
    }
}

/// Sends the run's changes to the host and forgets everything, so the next run sees what the host has then.
pub fn hand_back() {
    ROOT.replace(Node::root()).hand_back("", None);
}

fn spend(bytes: i64, entries: i64) {
    let room = (ROOM.get().0 - bytes, ROOM.get().1 - entries);
    ROOM.set(room);
    if (bytes > 0 && room.0 < 0) || (entries > 0 && room.1 < 0) {
        host::stop(if room.0 < 0 { "files" } else { "entries" }, "");
    }
}

fn device(path: &str) -> Option<Source> {
    match path {
        "/dev/null" => Some(Source::File(Content::Own(Rc::default()))),
        "/dev/zero" => Some(Source::Zeros),
        "/dev/random" | "/dev/urandom" => Some(Source::Random),
        _ => None,
    }
}

fn with_node<T>(path: &str, follow: bool, act: impl FnOnce(&mut Node, &str) -> Result<T, Errno>) -> Result<T, Errno> {
    ROOT.with_borrow_mut(|root| {
        let path = root.resolve(path, follow)?;
        act(root.at(&path)?, &path)
    })
}

fn resolve(path: &str, follow: bool) -> Result<String, Errno> {
    ROOT.with_borrow_mut(|root| root.resolve(path, follow))
}

/// As `resolve`, but a path into the read-only part is refused as such, whether or not its folders exist.
fn resolve_to_write(path: &str, follow: bool) -> Result<String, Errno> {
    resolve(path, follow).map_err(|errno| {
        let is_locked = |end| with_node(&path[..=end], true, |node, _| Ok(node.dir()?.locked)).ok();
        let nearest = path.rmatch_indices('/').find_map(|(end, _)| is_locked(end));
        if errno == Errno::NoEntry && nearest == Some(true) { Errno::Access } else { errno }
    })
}

/// Puts `node` at a resolved path, or removes what is there, and gives back the old entry.
fn replace(path: &str, node: Option<Node>) -> Result<Option<Node>, Errno> {
    let (parent, name) = path.rsplit_once('/').ok_or(Errno::Access)?;
    ROOT.with_borrow_mut(|root| {
        let folder = root.at(parent)?;
        if folder.dir()?.locked {
            return Err(Errno::Access);
        }
        check_mode(folder.mode, WRITE, parent);
        if matches!(node, Some(Node { body: Body::Dir(_), .. })) && place::is_at(path) {
            notice::give(format_args!("{path:?} is made anew, and a shell that was in the old one is now in it"));
        }
        folder.mtime = clock::now();
        let dir = folder.dir()?;
        let cost = |node: &Option<Node>| node.as_ref().map_or((0, 0), |node| (node.weight(), i64::from(node.stored)));
        let added = cost(&node);
        let old = dir.replace(name, node);
        spend(added.0 - cost(&old).0, added.1 - cost(&old).1);
        Ok(old)
    })
}

fn create(path: &str, node: Node) -> Result<(), Errno> {
    let path = resolve_to_write(path, false)?;
    if facts(&path, false).is_ok() || path.is_empty() {
        return Err(Errno::Exists);
    }
    replace(&path, Some(node)).map(drop)
}

fn facts(path: &str, follow: bool) -> Result<Stat, Errno> {
    if device(path).is_some() {
        return Ok(Stat { kind: Kind::Device, size: 0, mode: 0o666, mtime: 0 });
    }
    with_node(path, follow, |node, _| Ok(node.stat()))
}

pub fn stat(path: &str) -> Result<Stat, Errno> {
    facts(path, true)
}

pub fn lstat(path: &str) -> Result<Stat, Errno> {
    facts(path, false)
}

pub fn real_path(path: &str) -> Result<String, Errno> {
    with_node(path, true, |_, path| Ok(if path.is_empty() { "/" } else { path }.to_owned()))
}

/// The real path of a folder that a process is to be in.
pub fn enter(path: &str) -> Result<String, Errno> {
    with_node(path, true, |node, path| node.dir().map(drop).map(|()| check_mode(node.mode, SEARCH, path)))?;
    real_path(path)
}

pub fn read_link(path: &str) -> Result<String, Errno> {
    with_node(path, false, |node, _| if let Body::Link(to) = &node.body { Ok(to.clone()) } else { Err(Errno::Invalid) })
}

/// Sorted by name, with each entry's `lstat`.
pub fn list(path: &str) -> Result<Vec<(String, Stat)>, Errno> {
    with_node(path, true, |node, path| {
        node.dir()?;
        check_mode(node.mode, READ, path);
        Ok(node.dir()?.entries(path)?.map(|(name, n)| (name.clone(), n.stat())).collect())
    })
}

/// How many folders this one holds. A real system knows that without listing it, so its mode does not matter.
pub fn count_folders(path: &str) -> Result<usize, Errno> {
    with_node(path, true, |node, path| {
        Ok(node.dir()?.entries(path)?.filter(|(_, n)| n.stat().kind == Kind::Dir).count())
    })
}

fn is_empty(path: &str) -> Result<bool, Errno> {
    with_node(path, true, |node, path| Ok(node.dir()?.entries(path)?.next().is_none()))
}

fn file(path: &str, needed: u32) -> Result<Rc<File>, Errno> {
    with_node(path, true, |node, path| {
        let Body::File(file) = &node.body else { return Err(Errno::IsDir) };
        check_mode(node.mode, needed, path);
        Ok(file.clone())
    })
}

fn content(path: &str) -> Result<Content, Errno> {
    Ok(file(path, READ)?.content.borrow().clone())
}

pub fn open(path: &str) -> Result<Reader, Errno> {
    device(path).map_or_else(|| content(path).map(Source::File), Ok).map(Reader::new)
}

pub fn read(path: &str) -> Result<Vec<u8>, Errno> {
    open(path)?.read_to_end()
}

/// The file at `path`, which is made with this mode unless it exists. Nothing for a device.
fn writable(path: &str, mode: u32) -> Result<Option<Rc<File>>, Errno> {
    match stat(path) {
        Ok(Stat { kind: Kind::Device, .. }) => Ok(None),
        Ok(Stat { kind: Kind::Dir, .. }) => Err(Errno::IsDir),
        Ok(_) => check_unlocked(&resolve(path, true)?).and_then(|()| file(path, WRITE)).map(Some),
        Err(Errno::NoEntry) if path.ends_with('/') => Err(Errno::IsDir),
        Err(_) => {
            let file = File::new(Content::Own(Rc::default()), true);
            replace(&resolve_to_write(path, true)?, Some(Node { mode, ..Node::new(Body::File(file.clone())) }))?;
            Ok(Some(file))
        }
    }
}

fn store(path: &str, content: Content, mode: u32) -> Result<(), Errno> {
    writable(path, mode).map(|file| file.into_iter().for_each(|file| file.set(content.clone())))
}

pub fn write(path: &str, bytes: Vec<u8>) -> Result<(), Errno> {
    store(path, Content::Own(Rc::new(bytes)), 0o666 & !umask())
}

/// As `write`, but it makes a new file, so a descriptor that is open on the old one still reads the old content.
pub fn supersede(path: &str, bytes: Vec<u8>) -> Result<(), Errno> {
    let (path, mode) = (real_path(path)?, stat(path)?.mode);
    remove(&path)?;
    store(&path, Content::Own(Rc::new(bytes)), mode)
}

pub fn append(path: &str, bytes: &[u8]) -> Result<(), Errno> {
    writable(path, 0o666 & !umask())?.map_or(Ok(()), |file| file.write(None, bytes))
}

pub fn copy(from: &str, to: &str) -> Result<(), Errno> {
    match stat(from)? {
        Stat { kind: Kind::Device, .. } => write(to, read(from)?),
        Stat { mode, .. } => store(to, content(from)?, mode & 0o777 & !umask()),
    }
}

pub fn mkdir(path: &str) -> Result<(), Errno> {
    create(path, Node { mode: 0o777 & !umask(), ..Node::new_dir() })
}

pub fn mkdir_all(path: &str) -> Result<(), Errno> {
    let ends = path.match_indices('/').map(|(at, _)| at).filter(|at| *at > 0).chain([path.len()]);
    for end in ends {
        match stat(&path[..end]) {
            Ok(Stat { kind: Kind::Dir, .. }) => {}
            Ok(_) if end < path.len() => return Err(Errno::NotDir),
            _ => mkdir(&path[..end])?,
        }
    }
    Ok(())
}

pub fn symlink(target: &str, path: &str) -> Result<(), Errno> {
    match target.len() {
        0 => Err(Errno::NoEntry),
        4096.. => Err(Errno::NameTooLong),
        _ if target.contains('\0') => Err(Errno::Invalid),
        _ => create(path, Node::new(Body::Link(target.to_owned()))),
    }
}

/// A file, a link or an empty folder.
pub fn remove(path: &str) -> Result<(), Errno> {
    if lstat(path)?.kind == Kind::Dir && !is_empty(path)? {
        return Err(Errno::NotEmpty);
    }
    replace(&resolve(path, false)?, None).map(drop)
}

pub fn remove_all(path: &str) -> Result<(), Errno> {
    let path = &with_node(path, false, |_, path| Ok(if path.is_empty() { "/" } else { path }.to_owned()))?;
    if lstat(path)?.kind == Kind::Dir {
        for (name, _) in list(path)? {
            remove_all(&join(path, &name))?;
        }
    }
    remove(path)
}

/// Whether this is a folder or a file of the read-only part.
pub fn is_locked(path: &str) -> bool {
    match with_node(path, true, |node, path| Ok((node.dir().map(|dir| dir.locked), path.to_owned()))) {
        Ok((Ok(locked), _)) => locked,
        Ok((Err(_), path)) => check_unlocked(&path).is_err(),
        Err(_) => false,
    }
}

fn check_unlocked(path: &str) -> Result<(), Errno> {
    let (parent, _) = path.rsplit_once('/').ok_or(Errno::Access)?;
    ROOT.with_borrow_mut(|root| if root.at(parent)?.dir()?.locked { Err(Errno::Access) } else { Ok(()) })
}

pub fn rename(from: &str, to: &str) -> Result<(), Errno> {
    let is_dir = lstat(from)?.kind == Kind::Dir;
    let (from, to) = (resolve(from, false)?, resolve_to_write(to, false)?);
    check_unlocked(&from).and(check_unlocked(&to))?;
    match to.strip_prefix(&from) {
        Some("") => return Ok(()),
        Some(rest) if rest.starts_with('/') => return Err(Errno::Invalid),
        _ => {}
    }
    match lstat(&to).map(|stat| stat.kind == Kind::Dir) {
        Ok(true) if !is_dir => return Err(Errno::IsDir),
        Ok(true) if !is_empty(&to)? => return Err(Errno::NotEmpty),
        Ok(false) if is_dir => return Err(Errno::NotDir),
        _ => {}
    }
    with_node(&from, false, Node::uproot)?;
    let node = replace(&from, None)?;
    replace(&to, node)?;
    if is_dir {
        place::follow(&from, &to);
    }
    Ok(())
}

fn set_attribute(path: &str, set: impl FnOnce(&mut Node)) -> Result<(), Errno> {
    if device(path).is_some() {
        return Ok(());
    }
    let path = resolve(path, true)?;
    let is_fixed = check_unlocked(&path).is_err();
    ROOT.with_borrow_mut(|root| {
        let node = root.at(&path)?;
        if is_fixed && !node.dir().is_ok_and(|dir| !dir.locked) {
            return Err(Errno::Access);
        }
        let (mode, mtime) = (node.mode, node.mtime);
        set(node);
        if !is_fixed {
            node.changed = true;
        } else if node.mode != mode {
            // The host takes no change to a writable folder in the read-only part, such as /workspace.
            notice::give(format_args!("{path:?} keeps its new mode for this run only"));
        } else if node.mtime != mtime {
            node.dir()?.renewed = true;
        }
        Ok(())
    })
}

pub fn chmod(path: &str, mode: u32) -> Result<(), Errno> {
    set_attribute(path, |node| node.mode = mode & 0o7777)
}

pub fn set_mtime(path: &str, micros: i64) -> Result<(), Errno> {
    set_attribute(path, |node| node.mtime = micros)
}
