//! Hashes and compression. Each native gives a function that keeps its state, so data can pass through in pieces.

use super::text::Bytes;
use flate2::write::{DeflateEncoder, MultiGzDecoder, ZlibEncoder};
use flate2::{Compression, Decompress, FlushDecompress, Status};
use rquickjs::function::{Func, MutFn, Opt};
use rquickjs::{Ctx, Exception, Function, IntoJs, Object, Result, TypedArray};
use sha2::digest::DynDigest;
use std::io::{self, ErrorKind, Write};
use std::mem::take;

/// The function takes more bytes, or nothing to give the digest.
fn hasher<'js>(ctx: Ctx<'js>, algorithm: String) -> Result<Function<'js>> {
    let mut state: Box<dyn DynDigest> = match algorithm.as_str() {
        "md5" => Box::<md5::Md5>::default(),
        "sha1" => Box::<sha1::Sha1>::default(),
        "sha224" => Box::<sha2::Sha224>::default(),
        "sha256" => Box::<sha2::Sha256>::default(),
        "sha384" => Box::<sha2::Sha384>::default(),
        "sha512" => Box::<sha2::Sha512>::default(),
        _ => return Err(Exception::throw_type(&ctx, "unknown hash")),
    };
    let step = move |ctx: Ctx<'js>, bytes: Opt<Bytes>| {
        if let Some(bytes) = bytes.0 {
            state.update(&bytes.0);
            return Ok(None);
        }
        TypedArray::new(ctx, state.finalize_reset().into_vec()).map(Some)
    };
    Function::new(ctx, MutFn::new(step))
}

/// Takes the next bytes and whether they are the last, and gives what they turn into.
type Codec = Box<dyn FnMut(&[u8], bool) -> io::Result<Vec<u8>>>;

macro_rules! through {
    ($writer:expr) => {{
        let mut writer = $writer;
        Box::new(move |bytes: &[u8], last| {
            writer.write_all(bytes)?;
            if last {
                writer.try_finish()?;
            }
            Ok(take(writer.get_mut()))
        })
    }};
}

/// flate2's writers for these two formats do not notice input that is cut short.
fn inflater(has_header: bool) -> Codec {
    let (mut state, mut ended) = (Decompress::new(has_header), false);
    Box::new(move |mut bytes, last| {
        let mut output = Vec::new();
        while !ended {
            output.reserve(32 * 1024);
            let before = (state.total_in(), output.len());
            ended = state.decompress_vec(bytes, &mut output, FlushDecompress::None)? == Status::StreamEnd;
            bytes = &bytes[(state.total_in() - before.0) as usize..];
            if before == (state.total_in(), output.len()) {
                break;
            }
        }
        if last && !ended { Err(ErrorKind::UnexpectedEof.into()) } else { Ok(output) }
    })
}

/// The function gives bytes, or a text that says what is wrong with the input.
fn codec<'js>(ctx: Ctx<'js>, name: String, level: u32) -> Result<Function<'js>> {
    let level = Compression::new(level.min(9));
    let mut codec: Codec = match name.as_str() {
        "gzip" => through!(flate2::GzBuilder::new().operating_system(3).write(Vec::new(), level)),
        "deflate" => through!(ZlibEncoder::new(Vec::new(), level)),
        "deflateRaw" => through!(DeflateEncoder::new(Vec::new(), level)),
        "gunzip" => through!(MultiGzDecoder::new(Vec::new())),
        "inflate" => inflater(true),
        "inflateRaw" => inflater(false),
        _ => return Err(Exception::throw_type(&ctx, "unknown codec")),
    };
    let step = move |ctx: Ctx<'js>, bytes: Bytes, last: bool| match codec(&bytes.0, last) {
        Ok(output) => TypedArray::new(ctx, output).map(TypedArray::into_value),
        Err(error) => error.to_string().into_js(&ctx),
    };
    Function::new(ctx, MutFn::new(step))
}

pub fn install(native: &Object<'_>) -> Result<()> {
    native.set("hasher", Func::from(hasher))?;
    native.set("codec", Func::from(codec))
}
