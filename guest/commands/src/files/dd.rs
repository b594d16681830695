//! `dd`. Blocks are always filled, as with `iflag=fullblock`.

use sys::common::{Failure, Input, Options, Outcome, Output, size};
use sys::process::Process;
use sys::vfs;

const KEYS: [&str; 9] = ["if", "of", "bs", "count", "skip", "seek", "conv", "iflag", "status"];
const FLAGS: [&str; 9] =
    ["notrunc", "ucase", "lcase", "fsync", "fullblock", "skip_bytes", "count_bytes", "none", "noxfer"];

pub async fn run(process: &Process, _: &mut Output) -> Outcome {
    let options = Options::parse(process, "")?;
    let unsupported = |word: &str| Failure::new(format!("unsupported operand '{word}'"));
    let (mut settings, mut flags) = (Vec::new(), Vec::new());
    for word in &options.operands {
        match word.split_once('=').filter(|(key, _)| KEYS.contains(key)).ok_or_else(|| unsupported(word))? {
            ("conv" | "iflag" | "status", list) => flags.extend(list.split(',')),
            setting => settings.push(setting),
        }
    }
    if let Some(flag) = flags.iter().find(|flag| !FLAGS.contains(flag)) {
        return Err(unsupported(flag));
    }
    let value = |key| settings.iter().rev().find(|(name, _)| *name == key).map(|(_, value)| *value);
    let number = |key| value(key).map(|text| size::parse(text).ok_or_else(|| unsupported(text))).transpose();
    let block = number("bs")?.unwrap_or(512).max(1);
    let in_bytes = |count: u64, flag| count.saturating_mul(if flags.contains(&flag) { 1 } else { block });
    let mut skip = in_bytes(number("skip")?.unwrap_or(0), "skip_bytes");
    let limit = in_bytes(number("count")?.unwrap_or(u64::MAX), "count_bytes");
    let seek =
        isize::try_from(in_bytes(number("seek")?.unwrap_or(0), "")).map_err(|_| unsupported("seek"))?.unsigned_abs();

    let (mut input, target) = (Input::open(process, value("if").unwrap_or("-"))?, value("of").unwrap_or("/dev/stdout"));
    let keeps_rest = flags.contains(&"notrunc");
    let mut old =
        if seek > 0 || keeps_rest { vfs::read(&process.path(target)).unwrap_or_default() } else { Vec::new() };
    old.resize(if keeps_rest { old.len().max(seek) } else { seek }, 0);
    let (mut output, mut copied) =
        (if value("of").is_some() { Output::create(process, target, false)? } else { Output::stdout(process) }, 0);
    output.write(&old[..seek]).await?;
    while copied < limit
        && let Some(chunk) = input.up_to(skip.saturating_add(limit - copied)).await?
    {
        let skipped = skip.min(chunk.len() as u64);
        skip -= skipped;
        let mut piece =
            chunk[skipped as usize..][..(chunk.len() as u64 - skipped).min(limit - copied) as usize].to_vec();
        if flags.contains(&"ucase") {
            piece.make_ascii_uppercase();
        } else if flags.contains(&"lcase") {
            piece.make_ascii_lowercase();
        }
        copied += piece.len() as u64;
        output.write(&piece).await?;
    }
    output.write(old.get(seek.saturating_add(copied as usize)..).unwrap_or_default()).await?;
    output.flush().await?;
    if !flags.contains(&"none") {
        let records = format!("{}+{} records", copied / block, u8::from(copied % block > 0));
        let bytes = if flags.contains(&"noxfer") { String::new() } else { format!("{copied} bytes copied\n") };
        let _ = process.stderr.write(format!("{records} in\n{records} out\n{bytes}").as_bytes()).await;
    }
    Ok(0)
}
