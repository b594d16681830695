//! A file apart from its name, and a file that is open: both outlast a rename or a removal.

use super::reader::{Reader, Source};
use super::tree::Content;
use super::{Errno, spend};
use crate::clock;
use std::cell::{Cell, RefCell};
use std::rc::Rc;

/// The most that one read hands over, so that a large file is never copied whole.
const PIECE: usize = 64 * 1024;

pub struct File {
    pub content: RefCell<Content>,
    /// When it was last written, until the folder's entry has taken note.
    pub written: Cell<Option<i64>>,
    /// Its bytes count towards the limits.
    stored: Cell<bool>,
}

impl File {
    pub fn new(content: Content, stored: bool) -> Rc<Self> {
        Rc::new(Self { content: RefCell::new(content), written: Cell::new(None), stored: Cell::new(stored) })
    }

    pub fn set(&self, content: Content) {
        let (size, was_stored) = (content.size().cast_signed(), self.stored.replace(true));
        let old = self.content.replace(content).size().cast_signed();
        if was_stored {
            spend(size - old, 0)
        } else {
            spend(size, 1)
        }
        self.written.set(Some(clock::now()));
    }

    /// Writes at a position, or else at the end.
    pub fn write(&self, position: Option<u64>, bytes: &[u8]) -> Result<(), Errno> {
        if bytes.is_empty() {
            return Ok(());
        }
        let hosted = Some(&*self.content.borrow()).filter(|content| matches!(content, Content::Host { .. })).cloned();
        if let Some(content) = hosted {
            self.set(Content::Own(Rc::new(Reader::new(Source::File(content)).read_to_end()?)));
        }
        if let Content::Own(own) = &mut *self.content.borrow_mut() {
            let start = position.map_or(own.len(), |position| position as usize);
            spend((start + bytes.len()).saturating_sub(own.len()) as i64, 0);
            let own = Rc::make_mut(own);
            own.resize(own.len().max(start), 0);
            let (over, beyond) = bytes.split_at(bytes.len().min(own.len() - start));
            own[start..start + over.len()].copy_from_slice(over);
            own.extend_from_slice(beyond);
        }
        self.written.set(Some(clock::now()));
        Ok(())
    }
}

enum Target {
    File(Rc<File>),
    Device(Source),
    Folder,
}

/// An open file. Descriptors that are copies of each other share one, and so its position.
pub struct Handle {
    target: Target,
    position: Cell<u64>,
    appends: bool,
    /// The last piece that came from the host or from a device, and where it starts.
    piece: RefCell<(u64, Vec<u8>)>,
}

impl Handle {
    fn new(target: Target, appends: bool) -> Self {
        Self { target, position: Cell::new(0), appends, piece: RefCell::default() }
    }

    pub fn to_read(path: &str) -> Result<Self, Errno> {
        let target = match super::device(path)
            .map_or_else(|| super::file(path, super::READ).map(Target::File), |d| Ok(Target::Device(d)))
        {
            Err(Errno::IsDir) => Target::Folder,
            other => other?,
        };
        Ok(Self::new(target, false))
    }

    /// Makes the file with this mode, unless it exists.
    pub fn to_write(path: &str, mode: u32, appends: bool) -> Result<Self, Errno> {
        super::writable(path, mode)?
            .map_or_else(|| Self::to_read(path), |file| Ok(Self::new(Target::File(file), appends)))
    }

    /// The same regular file, opened anew.
    pub fn reopened(&self, appends: bool) -> Option<Self> {
        if let Target::File(file) = &self.target { Some(Self::new(Target::File(file.clone()), appends)) } else { None }
    }

    pub fn truncate(&self) {
        if let Target::File(file) = &self.target {
            file.set(Content::Own(Rc::default()));
        }
    }

    /// Cuts the file short, or fills it up with zeros.
    pub fn resize(&self, size: usize) -> Result<(), Errno> {
        let Target::File(file) = &self.target else { return Err(Errno::Invalid) };
        if self.size() < Some(size as u64) {
            return file.write(Some(size as u64 - 1), &[0]);
        }
        let (mut reader, mut kept) = (Reader::new(Source::File(file.content.borrow().clone())), Vec::new());
        while kept.len() < size && reader.read(&mut kept)? > 0 {}
        kept.truncate(size);
        file.set(Content::Own(Rc::new(kept)));
        Ok(())
    }

    /// Nothing unless it is a regular file.
    pub fn size(&self) -> Option<u64> {
        if let Target::File(file) = &self.target { Some(file.content.borrow().size()) } else { None }
    }

    pub fn write(&self, bytes: &[u8]) -> Result<(), Errno> {
        let Target::File(file) = &self.target else { return Ok(()) };
        file.write((!self.appends).then(|| self.position.get()), bytes)?;
        let end = if self.appends { file.content.borrow().size() } else { self.position.get() + bytes.len() as u64 };
        self.position.set(end);
        Ok(())
    }

    /// Shows `take` some of the next bytes, and moves past as many as it says. False at the end of the file.
    pub fn scan(&self, take: &mut dyn FnMut(&[u8]) -> usize) -> Result<bool, Errno> {
        let position = self.position.get();
        let mut offer = |bytes: &[u8]| {
            if !bytes.is_empty() {
                self.position.set(position + take(bytes) as u64);
            }
            Ok(!bytes.is_empty())
        };
        let source = match &self.target {
            Target::Folder => return Err(Errno::IsDir),
            Target::Device(source) => source.clone(),
            Target::File(file) => Source::File(file.content.borrow().clone()),
        };
        if let Source::File(Content::Own(bytes)) = &source {
            let rest = bytes.get(position as usize..).unwrap_or_default();
            return offer(&rest[..rest.len().min(PIECE)]);
        }
        let (start, piece) = &mut *self.piece.borrow_mut();
        if !(*start..*start + piece.len() as u64).contains(&position) {
            let mut reader = Reader::new(source);
            reader.seek(position);
            piece.clear();
            *start = position;
            reader.read(piece)?;
        }
        offer(&piece[(position - *start) as usize..])
    }

    /// Appends some of the next bytes to `buffer`. Those from the host go there directly, and not through `piece`.
    pub fn read(&self, buffer: &mut Vec<u8>) -> Result<(), Errno> {
        if let Target::File(file) = &self.target
            && self.piece.borrow().1.is_empty()
        {
            let mut reader = Reader::new(Source::File(file.content.borrow().clone()));
            reader.seek(self.position.get());
            self.position.set(self.position.get() + reader.read(buffer)? as u64);
            return Ok(());
        }
        self.scan(&mut |bytes| {
            buffer.extend_from_slice(bytes);
            bytes.len()
        })
        .map(drop)
    }

    pub fn is_same_device(&self, other: &Self) -> bool {
        let kind = std::mem::discriminant;
        matches!((&self.target, &other.target), (Target::Device(one), Target::Device(other)) if kind(one) == kind(other))
    }

    pub fn is_same_file(&self, other: &Self) -> bool {
        matches!((&self.target, &other.target), (Target::File(one), Target::File(other)) if Rc::ptr_eq(one, other))
    }

    /// Gives a test of whether the file has been written since now.
    pub fn watch(&self) -> Option<impl Fn() -> bool + use<>> {
        let Target::File(file) = &self.target else { return None };
        // While this copy shares the bytes, a write must move them elsewhere.
        let (file, then) = (file.clone(), file.content.borrow().clone());
        Some(move || match (&*file.content.borrow(), &then) {
            (Content::Own(now), Content::Own(then)) => !Rc::ptr_eq(now, then),
            (now, _) => matches!(now, Content::Own(_)),
        })
    }

    pub fn position(&self) -> u64 {
        self.position.get()
    }

    pub fn seek(&self, position: u64) {
        self.position.set(position);
    }

    pub fn step_back(&self, count: usize) {
        self.position.set(self.position.get().saturating_sub(count as u64));
    }
}
