//! The zip format, without encryption or its 64-bit extension. Its times have no zone, and are taken as UTC.
//!
//! The `zip` crate is not used, since on this target it depends on wasm-bindgen, and so on a browser.

use super::Member;
use crate::files::facts::SECOND;
use flate2::write::{DeflateDecoder, DeflateEncoder};
use flate2::{Compression, Crc};
use std::borrow::Cow;
use std::io::Write;
use sys::common::Failure;
use sys::time::{DAY, civil_from_days, days_from_civil};
use sys::vfs::{Kind, Stat};

const LOCAL: &[u8] = b"PK\x03\x04";
const CENTRAL: &[u8] = b"PK\x01\x02";
const END: &[u8] = b"PK\x05\x06";
const STORED: u32 = 0;
const DEFLATED: u32 = 8;
const ENCRYPTED: u32 = 1;
const UTF8_NAME: u32 = 1 << 11;
const VERSION: u32 = 20;
const UNIX: u32 = 3;
const TYPE_BITS: [(Kind, u32); 3] = [(Kind::File, 0o100_000), (Kind::Dir, 0o040_000), (Kind::Link, 0o120_000)];

pub struct Entry<'a> {
    pub member: Member,
    pub packed: Cow<'a, [u8]>,
    method: u32,
    flags: u32,
    crc: u32,
}

fn crc(bytes: &[u8]) -> u32 {
    let mut crc = Crc::new();
    crc.update(bytes);
    crc.sum()
}

impl Entry<'_> {
    pub fn new(member: Member, content: Vec<u8>, level: Compression) -> Result<Self, Failure> {
        let mut encoder = DeflateEncoder::new(Vec::new(), level);
        let deflated = encoder.write_all(&content).and_then(|()| encoder.finish()).map_err(Failure::new)?;
        let (crc, stat) = (crc(&content), Stat { size: content.len() as u64, ..member.stat });
        let (method, packed) = if deflated.len() < content.len() { (DEFLATED, deflated) } else { (STORED, content) };
        Ok(Self { member: Member { stat, ..member }, packed: packed.into(), method, flags: UTF8_NAME, crc })
    }

    pub fn is_stored(&self) -> bool {
        self.method == STORED
    }

    pub fn content(&self) -> Result<Vec<u8>, Failure> {
        let refuse = |reason: &str| Failure::Status(2, format!("{}: {reason}", self.member.name));
        let content = match self.method {
            _ if self.flags & ENCRYPTED != 0 => return Err(refuse("encryption is not supported")),
            STORED => Some(self.packed.to_vec()),
            DEFLATED => {
                let mut decoder = DeflateDecoder::new(Vec::new());
                decoder.write_all(&self.packed).and_then(|()| decoder.finish()).ok()
            }
            _ => return Err(refuse("its compression method is not supported")),
        };
        content.filter(|content| crc(content) == self.crc).ok_or_else(|| refuse("damaged: bad CRC"))
    }
}

fn dos_time(micros: i64) -> u32 {
    let seconds = (micros / SECOND).max(days_from_civil(1980, 1, 1) * DAY);
    let ((year, month, day), time) = (civil_from_days(seconds / DAY), seconds % DAY);
    ((year - 1980).min(127) << 25
        | month << 21
        | day << 16
        | (time / 3600) << 11
        | (time / 60 % 60) << 5
        | (time % 60 / 2)) as u32
}

fn from_dos_time(bits: u32) -> i64 {
    let part = |shift: u32, width: u32| i64::from((bits >> shift) & ((1 << width) - 1));
    let days = days_from_civil(1980 + part(25, 7), part(21, 4).clamp(1, 12), part(16, 5));
    (days * DAY + part(11, 5) * 3600 + part(5, 6) * 60 + part(0, 5) * 2) * SECOND
}

/// Little-endian fields, each given as its width and value.
fn fields(fields: &[(usize, u32)]) -> Vec<u8> {
    fields.iter().flat_map(|(width, value)| value.to_le_bytes().into_iter().take(*width)).collect()
}

pub fn write(entries: &[Entry<'_>]) -> Result<Vec<u8>, Failure> {
    let count = u16::try_from(entries.len()).map_err(|_| Failure::new("more than 65,535 members; use tar"))?.into();
    let (mut archive, mut directory) = (Vec::new(), Vec::new());
    for Entry { member: Member { name, stat }, packed, method, flags, crc } in entries {
        let kind = TYPE_BITS.iter().find(|(kind, _)| *kind == stat.kind).map_or(0, |(_, bits)| *bits);
        let shared = [
            fields(&[(2, VERSION), (2, flags & (UTF8_NAME | ENCRYPTED)), (2, *method), (4, dos_time(stat.mtime))]),
            fields(&[(4, *crc), (4, packed.len() as u32), (4, stat.size as u32), (2, name.len() as u32), (2, 0)]),
        ]
        .concat();
        let central = fields(&[(2, 0), (2, 0), (2, 0), (4, (kind | stat.mode) << 16), (4, archive.len() as u32)]);
        directory.extend([CENTRAL, &fields(&[(1, VERSION), (1, UNIX)]), &shared, &central, name.as_bytes()].concat());
        archive.extend([LOCAL, &shared, name.as_bytes(), packed].concat());
    }
    let end = fields(&[(4, 0), (2, count), (2, count), (4, directory.len() as u32), (4, archive.len() as u32), (2, 0)]);
    Ok([&archive, &directory, END, &end].concat())
}

fn field(record: &[u8], at: usize, width: usize) -> Option<u32> {
    Some(record.get(at..at + width)?.iter().rev().fold(0, |value, byte| value << 8 | u32::from(*byte)))
}

pub fn read(archive: &[u8]) -> Result<Vec<Entry<'_>>, Failure> {
    read_entries(archive).ok_or_else(|| Failure::new("this is not a whole zip archive, or it is a zip64 one"))
}

fn read_entries(archive: &[u8]) -> Option<Vec<Entry<'_>>> {
    let end = &archive[memchr::memmem::rfind(archive, END)?..];
    let (mut record, mut entries) = (archive.get(field(end, 16, 4)? as usize..)?, Vec::new());
    while record.starts_with(CENTRAL) {
        let number = |at, width| field(record, at, width);
        let name = String::from_utf8_lossy(record.get(46..46 + number(28, 2)? as usize)?).into_owned();
        let local = archive.get(number(42, 4)? as usize..).filter(|local| local.starts_with(LOCAL))?;
        let packed =
            local.get((30 + field(local, 26, 2)? + field(local, 28, 2)?) as usize..)?.get(..number(20, 4)? as usize)?;
        let bits = if number(5, 1)? == UNIX { number(40, 2)? } else { 0 };
        let kind = TYPE_BITS.iter().find(|(_, known)| *known == bits & 0o170_000).map_or(Kind::File, |(kind, _)| *kind);
        let (kind, usual) = if name.ends_with('/') { (Kind::Dir, 0o755) } else { (kind, 0o644) };
        let mode = if bits == 0 { usual } else { bits & 0o777 };
        let stat = Stat { kind, size: number(24, 4)?.into(), mode, mtime: from_dos_time(number(12, 4)?) };
        let (flags, method, crc) = (number(8, 2)?, number(10, 2)?, number(16, 4)?);
        entries.push(Entry { member: Member { name, stat }, packed: packed.into(), method, flags, crc });
        record = record.get((46 + number(28, 2)? + number(30, 2)? + number(32, 2)?) as usize..)?;
    }
    (entries.len() >= field(end, 10, 2)? as usize).then_some(entries)
}
