//! `gzip`, `gunzip` and `zcat`.

use crate::commands::common::{Failure, Input, Options, Outcome, Output};
use crate::commands::files::Tally;
use crate::process::Process;
use crate::vfs::{self, Errno};
use flate2::Compression;
use flate2::write::{GzEncoder, MultiGzDecoder};
use std::io::Write;

const OPTIONS: &str =
    "c|stdout|to-stdout d|decompress|uncompress f|force k|keep n|no-name q|quiet t|test 1|fast 2 3 4 5 6 7 8 9|best";
pub const SIGNATURE: &[u8] = b"\x1f\x8b";
/// Input is fed in small pieces, since each may grow a thousandfold.
const PIECE: usize = 8 * 1024;

pub async fn run(process: &Process, out: &mut Output) -> Outcome {
    let (options, mut tally) = (Options::parse(process, OPTIONS)?, Tally::new(process));
    let expands = process.name != "gzip" || options.has("d") || options.has("t");
    for name in options.files() {
        let zipped = format!("{name}.gz");
        let exists = |name: &str| name == "-" || vfs::stat(&process.path(name)).is_ok();
        let name = if expands && !exists(name) && exists(&zipped) { &zipped } else { name };
        let done = if options.has("t") {
            convert(process, &options, name, true, &mut Output::create(process, "/dev/null", true)?).await
        } else if name == "-" || options.has("c") || process.name == "zcat" {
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
    let plain =
        name.strip_suffix(".gz").map(str::to_owned).or(name.strip_suffix(".tgz").map(|stem| format!("{stem}.tar")));
    let target = match plain {
        Some(plain) if expands => plain,
        None if expands => return Err(Failure::Status(2, format!("{name}: unknown suffix -- ignored"))),
        Some(_) if !options.has("f") => {
            return Err(Failure::Status(0, format!("{name} already has a suffix -- unchanged")));
        }
        _ => format!("{name}.gz"),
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
        return compress(&mut input, level.map_or(Compression::default(), Compression::new), out).await;
    }
    while input.buffered().len() < SIGNATURE.len() && input.fill().await? {}
    if input.buffered().starts_with(SIGNATURE) {
        return expand(&mut input, out).await;
    } else if !options.has("f") || options.has("t") || !(options.has("c") || name == "-" || process.name == "zcat") {
        return Err(Failure::new(format!("{name}: not in gzip format")));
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
