//! The tar format: GNU's is written, and ustar and pax are read as well.

use super::Member;
use crate::commands::common::Failure;
use crate::commands::files::facts::{OWNER, SECOND};
use crate::vfs::{Kind, Stat};
use std::ops::Range;

const BLOCK: usize = 512;
const RECORD: usize = 20 * BLOCK;
const NAME: Range<usize> = 0..100;
const MODE: Range<usize> = 100..108;
const IDS: [Range<usize>; 2] = [108..116, 116..124];
const SIZE: Range<usize> = 124..136;
const TIME: Range<usize> = 136..148;
const CHECKSUM: Range<usize> = 148..156;
const TYPE: usize = 156;
const TARGET: Range<usize> = 157..257;
const MAGIC: Range<usize> = 257..265;
const OWNERS: [Range<usize>; 2] = [265..297, 297..329];
const PREFIX: Range<usize> = 345..500;

pub struct Entry<'a> {
    pub member: Member,
    pub owner: String,
    /// A link's is its target.
    pub content: &'a [u8],
    /// It is a hard link to the member that `content` names.
    pub is_copy: bool,
}

fn checksum(header: &[u8]) -> u64 {
    header.iter().enumerate().map(|(at, byte)| u64::from(if CHECKSUM.contains(&at) { b' ' } else { *byte })).sum()
}

pub fn append(archive: &mut Vec<u8>, member: &Member, content: &[u8]) {
    let (kind, target, content) = match member.stat.kind {
        Kind::Dir => (b'5', &[][..], content),
        Kind::Link => (b'2', content, &[][..]),
        _ => (b'0', &[][..], content),
    };
    for (long, text) in [(b'K', target), (b'L', member.name.as_bytes())] {
        if text.len() > NAME.len() {
            append_record(archive, long, b"././@LongLink", &[], &member.stat, &[text, b"\0"].concat());
        }
    }
    append_record(archive, kind, member.name.as_bytes(), target, &member.stat, content);
}

fn append_record(archive: &mut Vec<u8>, kind: u8, name: &[u8], target: &[u8], stat: &Stat, content: &[u8]) {
    let put = |header: &mut [u8], field: Range<usize>, text: &[u8]| {
        header[field].iter_mut().zip(text).for_each(|(place, byte)| *place = *byte);
    };
    let put_number = |header: &mut [u8], field: Range<usize>, value: u64| {
        put(header, field.clone(), format!("{value:00$o}", field.len() - 1).as_bytes());
    };
    let mut header = [0; BLOCK];
    header[TYPE] = kind;
    put(&mut header, NAME, name);
    put(&mut header, TARGET, target);
    put(&mut header, MAGIC, b"ustar  ");
    OWNERS.into_iter().for_each(|field| put(&mut header, field, OWNER.as_bytes()));
    IDS.into_iter().for_each(|field| put_number(&mut header, field, 1000));
    put_number(&mut header, MODE, stat.mode.into());
    put_number(&mut header, SIZE, content.len() as u64);
    put_number(&mut header, TIME, (stat.mtime / SECOND).clamp(0, (1 << 33) - 1).unsigned_abs());
    let sum = checksum(&header);
    put_number(&mut header, CHECKSUM, sum);
    archive.extend_from_slice(&header);
    archive.extend_from_slice(content);
    archive.resize(archive.len().next_multiple_of(BLOCK), 0);
}

pub fn finish(archive: &mut Vec<u8>) {
    archive.resize((archive.len() + 2 * BLOCK).next_multiple_of(RECORD), 0);
}

fn until_nul(bytes: &[u8]) -> &[u8] {
    &bytes[..memchr::memchr(0, bytes).unwrap_or(bytes.len())]
}

fn number(field: &[u8]) -> Option<u64> {
    u64::from_str_radix(str::from_utf8(until_nul(field)).ok()?.trim(), 8).ok()
}

/// The value of a pax record such as `19 path=data/a.csv`.
fn pax_value<'a>(mut records: &'a [u8], key: &[u8]) -> Option<&'a [u8]> {
    loop {
        let space = memchr::memchr(b' ', records)?;
        let (record, rest) = records.split_at_checked(str::from_utf8(&records[..space]).ok()?.parse().ok()?)?;
        match record.get(space + 1..)?.strip_prefix(key) {
            Some(value) => return value.strip_suffix(b"\n"),
            None => records = rest,
        }
    }
}

pub fn read(mut archive: &[u8]) -> Result<Vec<Entry<'_>>, Failure> {
    let damaged = || Failure::new("this is not a whole tar archive, plain or gzipped");
    let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
    let (mut entries, mut long_name, mut long_target) = (Vec::new(), None, None);
    while !archive.is_empty() || entries.is_empty() {
        let (header, rest) = archive.split_at_checked(BLOCK).ok_or_else(damaged)?;
        if header.iter().all(|byte| *byte == 0) {
            break;
        }
        let size = number(&header[SIZE])
            .filter(|_| number(&header[CHECKSUM]) == Some(checksum(header)))
            .ok_or_else(damaged)?;
        let content = usize::try_from(size).ok().and_then(|size| rest.get(..size)).ok_or_else(damaged)?;
        archive = rest.get(content.len().next_multiple_of(BLOCK)..).unwrap_or_default();
        match header[TYPE] {
            b'L' => long_name = Some(until_nul(content)),
            b'K' => long_target = Some(until_nul(content)),
            b'x' => (long_name, long_target) = (pax_value(content, b"path="), pax_value(content, b"linkpath=")),
            b'g' => {}
            flag => {
                let name = match (long_name.take(), until_nul(&header[PREFIX])) {
                    (None, prefix @ [_, ..]) if header[MAGIC] == *b"ustar\x0000" => {
                        format!("{}/{}", text(prefix), text(until_nul(&header[NAME])))
                    }
                    (long, _) => text(long.unwrap_or(until_nul(&header[NAME]))),
                };
                let target = long_target.take().unwrap_or(until_nul(&header[TARGET]));
                let (kind, content) = match flag {
                    b'0' | 0 => (Kind::File, content),
                    b'1' => (Kind::File, target),
                    b'2' => (Kind::Link, target),
                    b'5' => (Kind::Dir, content),
                    _ => return Err(Failure::new(format!("'{name}' is of a type that cannot exist here"))),
                };
                let mtime = number(&header[TIME]).unwrap_or(0).cast_signed() * SECOND;
                let stat = Stat { kind, size, mode: number(&header[MODE]).unwrap_or(0o644) as u32 & 0o7777, mtime };
                let owner = OWNERS.map(|field| text(until_nul(&header[field]))).join("/");
                entries.push(Entry { member: Member { name, stat }, owner, content, is_copy: flag == b'1' });
            }
        }
    }
    Ok(entries)
}
