//! `file`, for text and the commonest formats of data. Anything else is `data`.

use super::{Tally, required};
use serde::de::IgnoredAny;
use sys::common::{Failure, Input, Options, Outcome, Output};
use sys::notice;
use sys::process::Process;
use sys::vfs::{self, Kind};

const PLAIN: &str = "text/plain";
const UNKNOWN: &str = "application/octet-stream";
const SIGNATURES: &[(&[u8], &str, &str)] = &[
    (b"\x1f\x8b", "gzip compressed data", "application/gzip"),
    (b"BZh", "bzip2 compressed data", "application/x-bzip2"),
    (b"PK\x03\x04", "Zip archive data", "application/zip"),
    (b"%PDF-", "PDF document", "application/pdf"),
    (b"\x89PNG\r\n", "PNG image data", "image/png"),
    (b"\xff\xd8\xff", "JPEG image data", "image/jpeg"),
    (b"GIF8", "GIF image data", "image/gif"),
    (b"SQLite format 3\0", "SQLite 3.x database", "application/vnd.sqlite3"),
];

struct Verdict {
    description: String,
    mime: &'static str,
    encoding: &'static str,
}

fn binary(description: &str, mime: &'static str) -> Verdict {
    Verdict { description: description.to_owned(), mime, encoding: "binary" }
}

fn warn_of_formats() {
    notice::give(format_args!("file knows few formats, and takes all others for plain text or data"));
}

pub async fn run(process: &Process, out: &mut Output) -> Outcome {
    let options = Options::parse(process, "b|brief i|mime mime-type mime-encoding L|dereference")?;
    let width = required(&options)?.iter().map(|name| name.chars().count() + 1).max().unwrap_or(0);
    let mut tally = Tally::new(process);
    for name in &options.operands {
        let Some(verdict) = tally.check(examine(process, name, options.has("L")).await).await else { continue };
        let label = if options.has("b") { String::new() } else { format!("{:width$} ", format!("{name}:")) };
        let wants_type = options.has("i") || options.has("mime-type");
        // "ASCII text" is true of source code too, but its type is another.
        if verdict.mime == UNKNOWN || (wants_type && verdict.mime == PLAIN) {
            warn_of_formats();
        }
        let text = match (wants_type, options.has("i") || options.has("mime-encoding")) {
            (true, true) => format!("{}; charset={}", verdict.mime, verdict.encoding),
            (true, false) => verdict.mime.to_owned(),
            (false, true) => verdict.encoding.to_owned(),
            (false, false) => verdict.description,
        };
        out.write(format!("{label}{text}\n").as_bytes()).await?;
    }
    Ok(tally.status)
}

async fn examine(process: &Process, name: &str, follow: bool) -> Result<Verdict, Failure> {
    let path = process.path(name);
    match vfs::read_link(&path) {
        Ok(target) if !follow => return Ok(binary(&format!("symbolic link to {target}"), "inode/symlink")),
        _ => {}
    }
    match vfs::stat(&path).map(|stat| stat.kind) {
        Ok(Kind::Dir) => return Ok(binary("directory", "inode/directory")),
        Ok(Kind::Device) => return Ok(binary("character special", "inode/chardevice")),
        _ => {}
    }
    let bytes = Input::open(process, name)?.read_all().await?;
    if bytes.starts_with(b"#!") {
        warn_of_formats();
    }
    Ok(match SIGNATURES.iter().find(|(start, ..)| bytes.starts_with(start)) {
        Some((_, description, mime)) => binary(description, mime),
        None if bytes.is_empty() => binary("empty", "inode/x-empty"),
        None if bytes.get(257..262) == Some(b"ustar") => binary("POSIX tar archive", "application/x-tar"),
        None => text(&bytes).unwrap_or_else(|| binary("data", UNKNOWN)),
    })
}

fn text(bytes: &[u8]) -> Option<Verdict> {
    let (name, encoding) = match bytes {
        [0xff, 0xfe, ..] => ("Unicode text, UTF-16, little-endian text", "utf-16le"),
        [0xfe, 0xff, ..] => ("Unicode text, UTF-16, big-endian text", "utf-16be"),
        _ if bytes.iter().any(|byte| matches!(byte, 0..7 | 14..26 | 28..32 | 127)) => return None,
        _ if bytes.is_ascii() => ("ASCII text", "us-ascii"),
        [0xef, 0xbb, 0xbf, ..] if str::from_utf8(bytes).is_ok() => ("Unicode text, UTF-8 (with BOM) text", "utf-8"),
        _ if str::from_utf8(bytes).is_ok() => ("Unicode text, UTF-8 text", "utf-8"),
        _ if bytes.iter().any(|byte| (0x80..0xa0).contains(byte)) => ("Non-ISO extended-ASCII text", "unknown-8bit"),
        _ => ("ISO-8859 text", "iso-8859-1"),
    };
    if matches!(bytes.trim_ascii_start(), [b'{' | b'[', ..]) && serde_json::from_slice::<IgnoredAny>(bytes).is_ok() {
        return Some(Verdict { description: "JSON text data".to_owned(), mime: "application/json", encoding });
    }
    let pairs = memchr::memmem::find_iter(bytes, b"\r\n").count();
    let alone = |byte| memchr::memchr_iter(byte, bytes).count() > pairs;
    let present = [(pairs > 0, "CRLF"), (alone(b'\r'), "CR"), (alone(b'\n'), "LF")];
    let description = match &present.iter().filter(|(found, _)| *found).map(|(_, name)| *name).collect::<Vec<_>>()[..] {
        _ if encoding.starts_with("utf-16") => name.to_owned(),
        ["LF"] => name.to_owned(),
        [] => format!("{name}, with no line terminators"),
        kinds => format!("{name}, with {} line terminators", kinds.join(", ")),
    };
    Some(Verdict { description, mime: PLAIN, encoding })
}
