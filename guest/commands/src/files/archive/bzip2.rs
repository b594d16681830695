//! The bzip2 format, for the commands in `gzip`.

use ::bzip2::write::BzEncoder;
use ::bzip2::{Compression, Decompress, Status};
use std::io::Write;
use sys::common::{Failure, Input, Output};

pub const SIGNATURE: &[u8] = b"BZh";
/// A few bytes can stand for gigabytes, so the output is made in pieces of this size.
const PIECE: usize = 64 * 1024;

pub async fn compress(input: &mut Input, level: Option<u32>, out: &mut Output) -> Result<(), Failure> {
    let mut encoder = BzEncoder::new(Vec::new(), level.map_or(Compression::best(), Compression::new));
    while let Some(chunk) = input.chunk().await? {
        encoder.write_all(chunk).map_err(Failure::new)?;
        out.write(&std::mem::take(encoder.get_mut())).await?;
    }
    out.write(&encoder.finish().map_err(Failure::new)?).await
}

/// A file can hold several streams, one after the other.
pub async fn expand(input: &mut Input, out: &mut Output) -> Result<(), Failure> {
    let name = input.name().to_owned();
    let damaged = || Failure::Status(2, format!("{name}: invalid or incomplete compressed data"));
    let (mut decoder, mut piece) = (Decompress::new(false), Vec::with_capacity(PIECE));
    loop {
        let before = decoder.total_in();
        piece.clear();
        let status = decoder.decompress_vec(input.buffered(), &mut piece).map_err(|_| damaged())?;
        input.consume((decoder.total_in() - before) as usize);
        out.write(&piece).await?;
        let has_ended = status == Status::StreamEnd;
        if input.buffered().is_empty() && (has_ended || piece.is_empty()) && !input.fill().await? {
            return if has_ended { Ok(()) } else { Err(damaged()) };
        } else if has_ended {
            decoder = Decompress::new(false);
        }
    }
}
