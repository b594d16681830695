//! `stat`, and the formats that it shares with `find -printf`.

use super::facts::{self, FULL_TIME, OWNER, OWNER_ID, SECOND};
use super::{Tally, cannot, required};
use sys::common::format::Spec;
use sys::common::{Failure, Options, Outcome, Output, escape};
use sys::process::Process;
use sys::vfs::{self, Kind, Stat};

const USUAL: &str = "  File: %n\n  Size: %-10s\tBlocks: %-10b IO Block: %-6o %F\n\
    Access: (%04a/%A)  Uid: (%5u/%8U)   Gid: (%5g/%8G)\nModify: %y\n";

/// A directive's text, and how many letters it has. It is given the format from its first letter on.
pub type Directive<'a> = &'a dyn Fn(&[u8]) -> Result<Option<(String, usize)>, Failure>;

pub fn expand(mut format: &[u8], escapes: bool, directive: Directive<'_>, out: &mut Vec<u8>) -> Result<(), Failure> {
    while let Some((&byte, rest)) = format.split_first() {
        let unsupported =
            || Failure::new(format!("unsupported directive at '{}'", String::from_utf8_lossy(format).trim_end()));
        let length = match (byte, rest) {
            (b'\\', _) if escapes => {
                let (byte, length) = unescape(rest).unwrap_or((b'\\', 0));
                out.push(byte);
                length
            }
            (b'%', [b'%', ..]) => {
                out.push(b'%');
                1
            }
            (b'%', _) => {
                let flags = rest.iter().take_while(|byte| b"-0123456789.".contains(byte)).count();
                let (mut spec, _) = Spec::parse(&[&rest[..flags], b"s"].concat()).ok_or_else(unsupported)?;
                let (text, letters) = directive(&rest[flags..])?.ok_or_else(unsupported)?;
                if spec.zero && text.bytes().all(|byte| byte.is_ascii_digit()) {
                    spec.conversion = b'd';
                    spec.decimal(out, false, &text);
                } else {
                    spec.text(out, text.as_bytes());
                }
                flags + letters
            }
            _ => {
                out.push(byte);
                0
            }
        };
        format = &rest[length..];
    }
    Ok(())
}

/// The byte that the text after a backslash stands for, and its length.
pub fn unescape(text: &[u8]) -> Option<(u8, usize)> {
    let octal = escape::digits(text, 8, 3).map(|(value, length)| (value as u8, length));
    octal.or_else(|| Some((escape::letter(*text.first()?)?, 1)))
}

pub async fn run(process: &Process, out: &mut Output) -> Outcome {
    let (options, mut tally) = (Options::parse(process, "c|format= printf= L|dereference")?, Tally::new(process));
    let format = options.value("c").map(|format| format!("{format}\n"));
    let format = options.value("printf").or(format.as_deref()).unwrap_or(USUAL);
    for name in required(&options)? {
        let look = if options.has("L") { vfs::stat } else { vfs::lstat };
        let Some(stat) = tally.check(look(&process.path(name)).map_err(cannot("stat", name))).await else { continue };
        let directive = |letters: &[u8]| Ok(describe(process, name, &stat, letters.first())?.map(|text| (text, 1)));
        expand(format.as_bytes(), options.has("printf"), &directive, &mut out.buffer)?;
        out.drain().await?;
    }
    Ok(tally.status)
}

fn describe(process: &Process, name: &str, stat: &Stat, letter: Option<&u8>) -> Result<Option<String>, Failure> {
    let path = process.path(name);
    Ok(Some(match (letter, stat.kind) {
        (Some(b'a'), _) => format!("{:o}", stat.mode),
        (Some(b'A'), _) => facts::mode_text(stat),
        (Some(b'b'), _) => (facts::disk_size(stat) / 512).to_string(),
        (Some(b'B'), _) => "512".to_owned(),
        (Some(b'F'), Kind::File) => if stat.size == 0 { "regular empty file" } else { "regular file" }.to_owned(),
        (Some(b'F'), Kind::Dir) => "directory".to_owned(),
        (Some(b'F'), Kind::Link) => "symbolic link".to_owned(),
        (Some(b'F'), Kind::Device) => "character special file".to_owned(),
        (Some(b'g' | b'u'), _) => OWNER_ID.to_owned(),
        (Some(b'G' | b'U'), _) => OWNER.to_owned(),
        (Some(b'h'), _) => facts::link_count(&path, stat).to_string(),
        (Some(b'n'), _) => name.to_owned(),
        (Some(b'N'), Kind::Link) => format!("'{name}' -> '{}'", vfs::read_link(&path).unwrap_or_default()),
        (Some(b'N'), _) => format!("'{name}'"),
        (Some(b'o'), _) => "4096".to_owned(),
        (Some(b's'), _) => stat.size.to_string(),
        (Some(b'y'), _) => facts::format_time(process, stat.mtime, FULL_TIME)?,
        (Some(b'Y'), _) => stat.mtime.div_euclid(SECOND).to_string(),
        _ => return Ok(None),
    }))
}
