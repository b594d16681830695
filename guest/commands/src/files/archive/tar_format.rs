//! Between our files and the `tar` crate. GNU's format is written, and ustar and pax are read as well.

use super::Member;
use crate::files::facts::{OWNER, SECOND};
use ::tar::{Archive, EntryType, Header};
use std::borrow::Cow;
use sys::common::Failure;
use sys::vfs::{Kind, Stat};

const BLOCK: usize = 512;
const RECORD: usize = 20 * BLOCK;
const NAME_LENGTH: usize = 100;

pub struct Entry<'a> {
    pub member: Member,
    pub owner: String,
    /// A link's is its target.
    pub content: Cow<'a, [u8]>,
    /// It is a hard link to the member that `content` names.
    pub is_copy: bool,
}

/// The crate's own builder would drop the `./` from a name, which GNU's tar keeps.
pub fn append(archive: &mut Vec<u8>, member: &Member, content: &[u8]) {
    let (kind, target, content) = match member.stat.kind {
        Kind::Dir => (EntryType::Directory, &[][..], content),
        Kind::Link => (EntryType::Symlink, content, &[][..]),
        _ => (EntryType::Regular, &[][..], content),
    };
    for (long, text) in [(EntryType::GNULongLink, target), (EntryType::GNULongName, member.name.as_bytes())] {
        if text.len() > NAME_LENGTH {
            append_record(archive, long, b"././@LongLink", &[], &member.stat, &[text, b"\0"].concat());
        }
    }
    append_record(archive, kind, member.name.as_bytes(), target, &member.stat, content);
}

fn append_record(archive: &mut Vec<u8>, kind: EntryType, name: &[u8], target: &[u8], stat: &Stat, content: &[u8]) {
    let put = |field: &mut [u8], text: &[u8]| field.iter_mut().zip(text).for_each(|(place, byte)| *place = *byte);
    let mut header = Header::new_gnu();
    if let Some(fields) = header.as_gnu_mut() {
        put(&mut fields.name, name);
        put(&mut fields.linkname, target);
        put(&mut fields.uname, OWNER.as_bytes());
        put(&mut fields.gname, OWNER.as_bytes());
    }
    header.set_entry_type(kind);
    header.set_uid(1000);
    header.set_gid(1000);
    header.set_mode(stat.mode);
    header.set_size(content.len() as u64);
    header.set_mtime((stat.mtime / SECOND).max(0).unsigned_abs());
    header.set_cksum();
    archive.extend_from_slice(header.as_bytes());
    archive.extend_from_slice(content);
    archive.resize(archive.len().next_multiple_of(BLOCK), 0);
}

pub fn finish(archive: &mut Vec<u8>) {
    archive.resize((archive.len() + 2 * BLOCK).next_multiple_of(RECORD), 0);
}

pub fn read(bytes: &[u8]) -> Result<Vec<Entry<'_>>, Failure> {
    let damaged = || Failure::new("this is not a whole tar archive, plain or gzipped");
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    let (mut archive, mut entries) = (Archive::new(bytes), Vec::new());
    for entry in archive.entries().ok().filter(|_| !bytes.is_empty()).ok_or_else(damaged)? {
        let entry = entry.map_err(|_| damaged())?;
        let (header, name, size) = (entry.header(), text(&entry.path_bytes()), entry.size());
        let target = || entry.link_name_bytes().unwrap_or_default().into_owned().into();
        let stored =
            || bytes.get(usize::try_from(entry.raw_file_position()).ok()?..)?.get(..usize::try_from(size).ok()?);
        let (kind, content) = match header.entry_type() {
            EntryType::XGlobalHeader => continue,
            EntryType::Regular => (Kind::File, stored().ok_or_else(damaged)?.into()),
            EntryType::Link => (Kind::File, target()),
            EntryType::Symlink => (Kind::Link, target()),
            EntryType::Directory => (Kind::Dir, Vec::new().into()),
            _ => return Err(Failure::new(format!("'{name}' is of a type that cannot exist here"))),
        };
        let mtime = header.mtime().unwrap_or(0).cast_signed().saturating_mul(SECOND);
        let stat = Stat { kind, size, mode: header.mode().unwrap_or(0o644) & 0o7777, mtime };
        let owner =
            [header.username_bytes(), header.groupname_bytes()].map(|name| text(name.unwrap_or_default())).join("/");
        entries.push(Entry {
            member: Member { name, stat },
            owner,
            content,
            is_copy: header.entry_type().is_hard_link(),
        });
    }
    Ok(entries)
}
