//! `gzip`, `gunzip` and `zcat`, and their twins for bzip2.

use super::bzip2;
use crate::files::Tally;
use flate2::Compression;
use flate2::write::{GzEncoder, MultiGzDecoder};
use std::io::Write;
use sys::common::{Failure, Input, Options, Outcome, Output};
use sys::process::Process;
use sys::vfs::{self, Errno};

const OPTIONS: &str =
    "c|stdout|to-stdout d|decompress|uncompress f|force k|keep n|no-name q|quiet t|test 1|fast 2 3 4 5 6 7 8 9|best";
pub const SIGNATURE: &[u8] = b"\x1f\x8b";
/// Input is fed in small pieces, since each may grow a thousandfold.
const PIECE: usize = 8 * 1024;

fn is_bzip2(process: &Process) -> bool {
    process.name.starts_with('b')
}

/// The suffix of a compressed file, and the short one for a compressed tar file.
fn suffixes(process: &Process) -> [&'static str; 2] {
    if is_bzip2(process) { [".bz2", ".tbz2"] } else { [".gz", ".tgz"] }
}

pub async fn run(process: &Process, out: &mut Output) -> Outcome {
    let (options, mut tally) = (Options::parse(process, OPTIONS)?, Tally::new(process));
    let expands = !["gzip", "bzip2"].contains(&process.name.as_str()) || options.has("d") || options.has("t");
    for name in options.files() {
        let zipped = format!("{name}{}", suffixes(process)[0]);
        let exists = |name: &str| name == "-" || vfs::stat(&process.path(name)).is_ok();
        let name = if expands && !exists(name) && exists(&zipped) { &zipped } else { name };
        let done = if options.has("t") {
            convert(process, &options, name, true, &mut Output::create(process, "/dev/null", true)?).await
        } else if name == "-" || options.has("c") || process.name.ends_with("cat") {
            convert(process, &options, name, expands, out).await
        } else {
            replace(process, &options, name, expands).await
        };
        tally.check(done).await;
    }
    Ok(tally.status)
}

async fn replace(process: &Process, options: &Options, name: &str, expands: bool) -> Result<(), Failure> {
    let path = process.path(name);
    let stat = vfs::stat(&path).map_err(|errno| Failure::file(name, errno))?;
    let [suffix, short] = suffixes(process);
    let plain =
        name.strip_suffix(suffix).map(str::to_owned).or(name.strip_suffix(short).map(|stem| format!("{stem}.tar")));
    let target = match plain {
        Some(plain) if expands => plain,
        None if expands => return Err(Failure::Status(2, format!("{name}: unknown suffix -- ignored"))),
        Some(_) if !options.has("f") => {
            return Err(Failure::Status(0, format!("{name} already has a suffix -- unchanged")));
        }
        _ => format!("{name}{suffix}"),
    };
    let to = process.path(&target);
    if vfs::lstat(&to).is_ok() && !options.has("f") {
        return Err(Failure::Status(2, format!("{target} already exists; not overwritten")));
    }
    let mut output = Output::create(process, &target, false)?;
    if let Err(failure) = convert(process, options, name, expands, &mut output).await.and(output.flush().await) {
        let _ = vfs::remove(&to);
        return Err(failure);
    }
    let finish = || -> Result<(), Errno> {
        vfs::chmod(&to, stat.mode).and_then(|()| vfs::set_mtime(&to, stat.mtime))?;
        if options.has("k") { Ok(()) } else { vfs::remove(&path) }
    };
    finish().map_err(|errno| Failure::file(name, errno))
}

async fn convert(
    process: &Process,
    options: &Options,
    name: &str,
    expands: bool,
    out: &mut Output,
) -> Result<(), Failure> {
    let mut input = Input::open(process, name)?;
    if !expands {
        let level = options.given.iter().rev().find_map(|(key, _)| key.parse().ok());
        if is_bzip2(process) {
            return bzip2::compress(&mut input, level, out).await;
        }
        return compress(&mut input, level.map_or(Compression::default(), Compression::new), out).await;
    }
    let (format, signature, status) =
        if is_bzip2(process) { ("bzip2", bzip2::SIGNATURE, 2) } else { ("gzip", SIGNATURE, 1) };
    while input.buffered().len() < signature.len() && input.fill().await? {}
    if input.buffered().starts_with(signature) {
        return if is_bzip2(process) { bzip2::expand(&mut input, out).await } else { expand(&mut input, out).await };
    } else if !options.has("f")
        || options.has("t")
        || !(options.has("c") || name == "-" || process.name.ends_with("cat"))
    {
        return Err(Failure::Status(status, format!("{name}: not in {format} format")));
    }
    while let Some(chunk) = input.chunk().await? {
        out.write(chunk).await?;
    }
    Ok(())
}

async fn compress(input: &mut Input, level: Compression, out: &mut Output) -> Result<(), Failure> {
    let mut encoder = GzEncoder::new(Vec::new(), level);
    while let Some(chunk) = input.chunk().await? {
        encoder.write_all(chunk).map_err(Failure::new)?;
        out.write(&std::mem::take(encoder.get_mut())).await?;
    }
    out.write(&encoder.finish().map_err(Failure::new)?).await
}

async fn expand(input: &mut Input, out: &mut Output) -> Result<(), Failure> {
    let name = input.name().to_owned();
    let damaged = |error| Failure::new(format!("{name}: invalid or incomplete compressed data: {error}"));
    let mut decoder = MultiGzDecoder::new(Vec::new());
    while let Some(chunk) = input.chunk().await? {
        for piece in chunk.chunks(PIECE) {
            decoder.write_all(piece).map_err(damaged)?;
            out.write(&std::mem::take(decoder.get_mut())).await?;
        }
    }
    out.write(&decoder.finish().map_err(damaged)?).await
}

pub fn compress_whole(bytes: &[u8]) -> Result<Vec<u8>, Failure> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(bytes).and_then(|()| encoder.finish()).map_err(Failure::new)
}

pub fn expand_whole(bytes: &[u8]) -> Result<Vec<u8>, Failure> {
    let mut decoder = MultiGzDecoder::new(Vec::new());
    decoder.write_all(bytes).and_then(|()| decoder.finish()).map_err(Failure::new)
}
