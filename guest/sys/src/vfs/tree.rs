//! This run's view of the host's files: fetched as it is looked at, changed in place, and handed back at the end.

use super::file::File;
use super::{Errno, Kind, SEARCH, Stat, check_mode, place};
use crate::host::{self, Request};
use crate::{clock, notice};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::rc::Rc;

const MAX_LINKS: u32 = 40;
const MAX_DEPTH: usize = 100;
const MAX_NAME: usize = 255;

#[derive(Clone)]
pub enum Content {
    /// Still with the host, under the path that it had when the run began.
    Host {
        origin: Rc<str>,
        size: u64,
    },
    Own(Rc<Vec<u8>>),
}

impl Content {
    pub fn size(&self) -> u64 {
        match self {
            Self::Host { size, .. } => *size,
            Self::Own(bytes) => bytes.len() as u64,
        }
    }
}

pub enum Body {
    File(Rc<File>),
    Dir(Dir),
    Link(String),
}

#[derive(Default)]
pub struct Dir {
    slots: BTreeMap<String, Slot>,
    /// The host may have entries that `slots` lacks.
    partial: bool,
    /// Nothing that the host has under this path belongs here.
    fresh: bool,
    /// Entries cannot be added or removed.
    pub locked: bool,
    /// The folder's time has changed, which the host learns with the changes of its entries.
    pub renewed: bool,
}

enum Slot {
    Absent,
    Removed,
    Filled(Node),
}

pub struct Node {
    pub body: Body,
    pub mode: u32,
    pub mtime: i64,
    /// Counts towards the limits, as a mounted folder's own files do not.
    pub stored: bool,
    pub changed: bool,
}

/// An entry as the host describes it.
#[derive(Deserialize)]
struct Entry {
    name: String,
    kind: String,
    mode: u32,
    mtime: i64,
    size: u64,
    target: String,
    stored: bool,
    locked: bool,
}

#[derive(Serialize)]
struct Change<'a> {
    path: &'a str,
    kind: &'a str,
    mode: u32,
    mtime: i64,
    /// A link's target, or the path that a file's content comes from.
    source: Option<&'a str>,
    stored: bool,
    /// The new time of the folder that holds it, if that folder has no change of its own.
    #[serde(skip_serializing_if = "Option::is_none")]
    folder_mtime: Option<i64>,
}

impl Change<'_> {
    fn tell(&self) {
        host::tell(Request::Change, &serde_json::to_vec(self).unwrap_or_default());
    }
}

impl Node {
    pub fn new(body: Body) -> Self {
        let mode = match body {
            Body::File(_) => 0o644,
            Body::Dir(_) => 0o755,
            Body::Link(_) => 0o777,
        };
        Self { body, mode, mtime: clock::now(), stored: true, changed: true }
    }

    pub fn new_dir() -> Self {
        Self::new(Body::Dir(Dir { fresh: true, ..Dir::default() }))
    }

    pub fn root() -> Self {
        let body = Body::Dir(Dir { partial: true, locked: true, ..Dir::default() });
        Self { body, mode: 0o555, mtime: 0, stored: false, changed: false }
    }

    fn fetched(entry: Entry, path: &str) -> Self {
        let body = match entry.kind.as_str() {
            "dir" => Body::Dir(Dir { partial: true, locked: entry.locked, ..Dir::default() }),
            "link" => Body::Link(entry.target),
            _ => Body::File(File::new(Content::Host { origin: path.into(), size: entry.size }, entry.stored)),
        };
        Self { body, mode: entry.mode, mtime: entry.mtime, stored: entry.stored, changed: false }
    }

    pub fn stat(&self) -> Stat {
        let (kind, size) = match &self.body {
            Body::File(file) => (Kind::File, file.content.borrow().size()),
            Body::Dir(_) => (Kind::Dir, 4096),
            Body::Link(target) => (Kind::Link, target.len() as u64),
        };
        Stat { kind, size, mode: self.mode, mtime: self.mtime }
    }

    /// The bytes that count towards the limit on files.
    pub fn weight(&self) -> i64 {
        if self.stored && !matches!(self.body, Body::Dir(_)) { self.stat().size.cast_signed() } else { 0 }
    }

    pub fn dir(&mut self) -> Result<&mut Dir, Errno> {
        if let Body::Dir(dir) = &mut self.body { Ok(dir) } else { Err(Errno::NotDir) }
    }

    /// The node at a resolved path; "" is the root.
    pub fn at(&mut self, path: &str) -> Result<&mut Self, Errno> {
        let (mut node, mut end) = (self, 0);
        for name in path.split('/').skip(1) {
            end += 1 + name.len();
            node = node.dir()?.child(&path[..end], name).ok_or(Errno::NoEntry)?;
        }
        Ok(node)
    }

    /// Takes note of what has been written to the file, which a descriptor does without knowing its name.
    fn catch_up(&mut self) -> &mut Self {
        if let Body::File(file) = &self.body
            && let Some(time) = file.written.take()
        {
            (self.mtime, self.stored, self.changed) = (time, true, true);
        }
        self
    }

    /// `path` without dots and links. Its last part need not exist, and stays a link unless `follow`.
    pub fn resolve(&mut self, path: &str, follow: bool) -> Result<String, Errno> {
        if path.is_empty() {
            return Err(Errno::NoEntry);
        } else if path.contains('\0') {
            return Err(Errno::Invalid);
        }
        let parts = |path: &str| path.rsplit('/').filter(|part| !part.is_empty()).map(String::from).collect::<Vec<_>>();
        let (mut ahead, mut resolved, mut links) = (parts(path), String::new(), 0);
        let wants_dir = path.ends_with('/');
        while let Some(part) = ahead.pop() {
            let parent = resolved.len();
            match part.as_str() {
                "." => continue,
                ".." => resolved.truncate(resolved.rfind('/').unwrap_or(0)),
                name if name.len() > MAX_NAME => return Err(Errno::NameTooLong),
                name => resolved.extend(["/", name]),
            }
            let last = ahead.is_empty();
            let node = self.at(&resolved);
            if let Ok(Self { body: Body::Dir(_), mode, .. }) = &node
                && !last
            {
                check_mode(*mode, SEARCH, &resolved);
            }
            match node.map(|node| &node.body) {
                Ok(Body::Link(target)) if follow || wants_dir || !last => {
                    links += 1;
                    if links > MAX_LINKS {
                        return Err(Errno::Loop);
                    }
                    ahead.extend(parts(target));
                    resolved.truncate(if target.starts_with('/') { 0 } else { parent });
                }
                Ok(Body::File(_)) if wants_dir || !last => return Err(Errno::NotDir),
                // `..` still leads out of a current folder that has been removed.
                Err(Errno::NoEntry) if ahead.iter().any(|part| part == "..") && place::is_within(&resolved) => {}
                Err(errno) if !last => return Err(errno),
                _ => {}
            }
        }
        if resolved.matches('/').count() > MAX_DEPTH { Err(Errno::NameTooLong) } else { Ok(resolved) }
    }

    /// Makes this subtree independent of its path, so that it can move.
    pub fn uproot(&mut self, path: &str) -> Result<(), Errno> {
        self.changed = true;
        if let Body::Dir(dir) = &mut self.body {
            for (name, node) in dir.entries(path)? {
                node.uproot(&format!("{path}/{name}"))?;
            }
            dir.fresh = true;
        }
        Ok(())
    }

    /// Tells the host what changed at and below `path`, parents first. Says whether this node itself did.
    pub fn hand_back(mut self, path: &str, folder_mtime: Option<i64>) -> bool {
        self.catch_up();
        let change = |path, kind| Change {
            path,
            kind,
            mode: self.mode,
            mtime: self.mtime,
            source: None,
            stored: self.stored,
            folder_mtime,
        };
        match &self.body {
            _ if !self.changed => {}
            Body::File(file) => match file.content.borrow().clone() {
                Content::Host { origin, .. } => Change { source: Some(&origin), ..change(path, "copy") }.tell(),
                Content::Own(bytes) => {
                    change(path, "file").tell();
                    host::tell(Request::Content, &bytes);
                }
            },
            Body::Link(target) => Change { source: Some(target), ..change(path, "link") }.tell(),
            Body::Dir(dir) => change(path, if dir.fresh { "dir" } else { "attributes" }).tell(),
        }
        let Body::Dir(dir) = self.body else { return self.changed };
        let folder_mtime = (dir.renewed && !self.changed).then_some(self.mtime);
        let mut is_told = false;
        for (name, slot) in dir.slots {
            let path = format!("{path}/{name}");
            match slot {
                Slot::Filled(node) => is_told |= node.hand_back(&path, folder_mtime),
                Slot::Removed if !dir.fresh => {
                    is_told = true;
                    Change {
                        path: &path,
                        kind: "remove",
                        mode: 0,
                        mtime: 0,
                        source: None,
                        stored: false,
                        folder_mtime,
                    }
                    .tell();
                }
                _ => {}
            }
        }
        if folder_mtime.is_some() && !is_told {
            notice::give(format_args!("{path:?} keeps its new time for this run only"));
        }
        self.changed
    }
}

impl Dir {
    fn child(&mut self, path: &str, name: &str) -> Option<&mut Node> {
        if self.partial && !self.slots.contains_key(name) {
            let entry: Option<Entry> = host::ask(Request::Stat, path.as_bytes(), host::parse);
            self.slots.insert(name.to_owned(), entry.map_or(Slot::Absent, |e| Slot::Filled(Node::fetched(e, path))));
        }
        if let Some(Slot::Filled(node)) = self.slots.get_mut(name) { Some(node.catch_up()) } else { None }
    }

    pub fn entries(&mut self, path: &str) -> Result<impl Iterator<Item = (&String, &mut Node)>, Errno> {
        if self.partial {
            let listed: Option<Vec<Entry>> = host::ask(Request::List, path.as_bytes(), host::parse);
            for entry in listed.ok_or(Errno::Access)? {
                let path = format!("{path}/{}", entry.name);
                self.slots.entry(entry.name.clone()).or_insert_with(|| Slot::Filled(Node::fetched(entry, &path)));
            }
            self.partial = false;
        }
        Ok(self
            .slots
            .iter_mut()
            .filter_map(|(name, slot)| if let Slot::Filled(n) = slot { Some((name, n.catch_up())) } else { None }))
    }

    /// Puts `node` under `name`, or removes the entry, and gives back what was there.
    pub fn replace(&mut self, name: &str, node: Option<Node>) -> Option<Node> {
        self.renewed = true;
        let old = match node {
            None if self.fresh => self.slots.remove(name),
            _ => self.slots.insert(name.to_owned(), node.map_or(Slot::Removed, Slot::Filled)),
        };
        let Some(Slot::Filled(mut old)) = old else { return None };
        old.catch_up();
        Some(old)
    }
}
