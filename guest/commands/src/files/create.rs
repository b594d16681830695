//! `mkdir`, `touch`, `truncate`, `mktemp` and `uuidgen`.

use super::{Tally, cannot, chmod, facts, paths, required};
use sys::common::{Failure, Options, Outcome, Output, size};
use sys::process::Process;
use sys::vfs::{self, Errno};
use sys::{clock, random};

pub async fn mkdir(process: &Process, out: &mut Output) -> Outcome {
    let (options, mut tally) = (Options::parse(process, "p|parents m|mode= v|verbose")?, Tally::new(process));
    let mode = options.value("m").map(|text| chmod::apply(text, 0o777, true, vfs::umask())).transpose()?;
    for name in required(&options)? {
        let above =
            name.trim_end_matches('/').match_indices('/').map(|(at, _)| at).filter(|at| *at > 0 && options.has("p"));
        let made = above.chain([name.len()]).try_for_each(|end| {
            let path = process.path(&name[..end]);
            if options.has("p") && paths::is_dir(&path) {
                return Ok(());
            }
            vfs::mkdir(&path)?;
            if options.has("v") {
                out.push(format!("mkdir: created directory '{}'\n", &name[..end]).as_bytes());
            }
            // The folders on the way must let their owner go on, whatever the umask.
            let mode = if end == name.len() { mode } else { Some(0o777 & !vfs::umask() | 0o300) };
            mode.map_or(Ok(()), |mode| vfs::chmod(&path, mode))
        });
        tally.check(made.map_err(cannot("create directory", name))).await;
    }
    Ok(tally.status)
}

pub async fn touch(process: &Process, _: &mut Output) -> Outcome {
    let options = Options::parse(process, "a m c|no-create d|date= r|reference= t=")?;
    let time = match (options.value("d"), options.value("r"), options.value("t")) {
        (None, None, None) => clock::now(),
        (Some(text), None, None) => facts::parse_time(process, text)?,
        (None, Some(name), None) => vfs::stat(&process.path(name)).map_err(cannot("stat", name))?.mtime,
        (None, None, Some(stamp)) => parse_stamp(process, stamp)?,
        _ => return Err(Failure::new("cannot take the time from more than one source")),
    };
    let mut tally = Tally::new(process);
    for name in required(&options)? {
        let path = process.path(name);
        let present = match vfs::stat(&path) {
            Err(Errno::NoEntry) if options.has("c") => continue,
            Err(Errno::NoEntry) => vfs::write(&path, Vec::new()),
            found => found.map(drop),
        };
        let sets_time = options.has("m") || !options.has("a");
        let touched = present.and_then(|()| if sets_time { vfs::set_mtime(&path, time) } else { Ok(()) });
        tally.check(touched.map_err(cannot("touch", name))).await;
    }
    Ok(tally.status)
}

/// `[[CC]YY]MMDDhhmm[.ss]`.
fn parse_stamp(process: &Process, stamp: &str) -> Result<i64, Failure> {
    let (digits, seconds) = stamp.split_once('.').unwrap_or((stamp, "00"));
    let full = match digits.len() {
        _ if !digits.bytes().all(|byte| byte.is_ascii_digit()) => None,
        8 => Some(facts::format_time(process, clock::now(), "%Y")? + digits),
        10 => Some(format!("{}{digits}", if digits < "69" { 20 } else { 19 })),
        length => (length == 12).then(|| digits.to_owned()),
    };
    let full = full.ok_or_else(|| Failure::new(format!("invalid date format '{stamp}'")))?;
    let text = format!("{}-{}-{} {}:{}:{seconds}", &full[..4], &full[4..6], &full[6..8], &full[8..10], &full[10..]);
    facts::parse_time(process, &text)
}

pub async fn truncate(process: &Process, _: &mut Output) -> Outcome {
    let (options, mut tally) = (Options::parse(process, "s|size= c|no-create")?, Tally::new(process));
    let text = options.value("s").ok_or_else(|| Failure::new("you must specify --size"))?;
    let amount = size::parse(text.strip_prefix(['+', '-', '<', '>']).unwrap_or(text));
    let amount = amount.and_then(|amount| isize::try_from(amount).ok()).map(isize::unsigned_abs);
    let amount = amount.ok_or_else(|| Failure::new(format!("invalid size: '{text}'")))?;
    for name in required(&options)? {
        let path = process.path(name);
        let bytes = match vfs::read(&path) {
            Err(Errno::NoEntry) if options.has("c") => continue,
            Err(Errno::NoEntry) => Ok(Vec::new()),
            found => found,
        };
        let resized = bytes.and_then(|mut bytes| {
            let length = match text.as_bytes()[0] {
                b'+' => bytes.len().saturating_add(amount),
                b'-' => bytes.len().saturating_sub(amount),
                b'<' => bytes.len().min(amount),
                b'>' => bytes.len().max(amount),
                _ => amount,
            };
            bytes.resize(length, 0);
            vfs::write(&path, bytes)
        });
        tally.check(resized.map_err(cannot("truncate", name))).await;
    }
    Ok(tally.status)
}

pub async fn mktemp(process: &Process, out: &mut Output) -> Outcome {
    const LETTERS: &[u8] = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789";
    const ATTEMPTS: u32 = 62 * 62 * 62;
    let options = Options::parse(process, "d|directory u|dry-run q|quiet p= tmpdir=? t suffix=")?;
    let template = match &options.operands[..] {
        [] => "tmp.XXXXXXXXXX",
        [template] => template,
        _ => return Err(Failure::new("too many templates")),
    };
    let (head, tail) = template.split_at(template.rfind('X').map_or(0, |at| at + 1));
    let (prefix, suffix) = (head.trim_end_matches('X'), options.value("suffix").unwrap_or(""));
    if head.len() - prefix.len() < 3 {
        return Err(Failure::new(format!("too few X's in template '{template}'")));
    }
    let usual = process.env.get("TMPDIR").filter(|folder| !folder.is_empty()).map_or("/tmp", String::as_str);
    let wants_folder = options.operands.is_empty() || options.has("t") || options.has("tmpdir");
    let folder = options.value("p").or(options.value("tmpdir")).or(wants_folder.then_some(usual));
    let draw = |_| {
        let letter = |_| char::from(LETTERS[(random::next_u64() % LETTERS.len() as u64) as usize]);
        let name = format!("{prefix}{}{tail}{suffix}", (prefix.len()..head.len()).map(letter).collect::<String>());
        folder.map_or(name.clone(), |folder| paths::child(folder, &name))
    };
    let name = (0..ATTEMPTS).map(draw).find(|name| vfs::lstat(&process.path(name)).is_err());
    let name = name.ok_or_else(|| cannot("create", template)(Errno::Exists))?;
    let path = process.path(&name);
    match options.has("d") {
        _ if options.has("u") => Ok(()),
        true => vfs::mkdir(&path).and_then(|()| vfs::chmod(&path, 0o700 & !vfs::umask())),
        false => vfs::write(&path, Vec::new()).and_then(|()| vfs::chmod(&path, 0o600 & !vfs::umask())),
    }
    .map_err(cannot("create", &name))?;
    out.push(format!("{name}\n").as_bytes());
    Ok(0)
}

pub async fn uuidgen(process: &Process, out: &mut Output) -> Outcome {
    Options::parse(process, "r|random")?;
    let high = random::next_u64() & !0xf000 | 0x4000;
    let low = random::next_u64() >> 2 | 1 << 63;
    let hex = format!("{high:016x}{low:016x}");
    out.push(format!("{}-{}-{}-{}-{}\n", &hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]).as_bytes());
    Ok(0)
}
