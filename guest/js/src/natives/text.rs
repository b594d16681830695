//! Between JavaScript's strings and UTF-8.

use crate::outline;
use rquickjs::function::Func;
use rquickjs::{Ctx, Exception, FromJs, Object, Result, TypedArray, Value, qjs};

/// A string as UTF-8, with U+FFFD for a lone surrogate.
fn utf8(value: Value<'_>) -> Result<Vec<u8>> {
    let text = value.get::<rquickjs::String<'_>>()?.to_cstring()?;
    let mut bytes = text.as_bytes().to_vec();
    // QuickJS writes a lone surrogate as if it were a character: three bytes, from ED A0 80 up.
    for at in memchr::memchr_iter(0xed, text.as_bytes()) {
        if let Some(sequence @ [_, 0xa0..=0xbf, _]) = bytes.get_mut(at..at + 3) {
            sequence.copy_from_slice("\u{fffd}".as_bytes());
        }
    }
    Ok(bytes)
}

pub struct Text(pub String);

impl<'js> FromJs<'js> for Text {
    fn from_js(_: &Ctx<'js>, value: Value<'js>) -> Result<Self> {
        Ok(Self(String::from_utf8(utf8(value)?).unwrap_or_default()))
    }
}

/// A string or a `Uint8Array`, as bytes.
pub struct Bytes(pub Vec<u8>);

impl<'js> FromJs<'js> for Bytes {
    fn from_js(ctx: &Ctx<'js>, value: Value<'js>) -> Result<Self> {
        if value.is_string() {
            return utf8(value).map(Self);
        }
        let array = TypedArray::<u8>::from_js(ctx, value)?;
        // SAFETY: the bytes are copied before any JavaScript runs.
        let bytes = unsafe { array.as_bytes() }.map(<[u8]>::to_vec);
        bytes.map(Self).ok_or_else(|| Exception::throw_type(ctx, "the buffer is detached"))
    }
}

pub fn decode<'js>(ctx: &Ctx<'js>, bytes: &[u8]) -> Result<rquickjs::String<'js>> {
    match str::from_utf8(bytes) {
        Ok(text) => rquickjs::String::from_str(ctx.clone(), text),
        Err(_) => rquickjs::String::from_str(ctx.clone(), &String::from_utf8_lossy(bytes)),
    }
}

/// Evaluates a script as sloppy global code. Unlike rquickjs's own, it lets the source hold a NUL.
pub fn evaluate<'js>(ctx: &Ctx<'js>, pieces: &[&str], file: &str) -> Result<Value<'js>> {
    let (source, file) = ([pieces, &["\0"]].concat().concat(), [file, "\0"].concat());
    let (length, flags) = (source.len() as qjs::size_t - 1, qjs::JS_EVAL_TYPE_GLOBAL.cast_signed());
    // SAFETY: both texts end in a NUL, and the value that comes back is ours to own.
    unsafe {
        let value = qjs::JS_Eval(ctx.as_raw().as_ptr(), source.as_ptr().cast(), length, file.as_ptr().cast(), flags);
        if qjs::JS_IsException(value) {
            Err(rquickjs::Error::Exception)
        } else {
            Ok(Value::from_raw(ctx.clone(), value))
        }
    }
}

/// Whether JSON may hold an integer of 16 digits or more, which a Number might round. Such digits in a string can
/// count too, which only costs a closer look.
pub fn has_long_integer(json: &[u8]) -> bool {
    let (mut digits, mut is_number) = (0, true);
    for byte in json {
        if byte.is_ascii_digit() {
            digits += 1;
            if digits == 16 && is_number {
                return true;
            }
        } else {
            (digits, is_number) = (0, matches!(byte, b':' | b',' | b'[' | b'-' | b' '));
        }
    }
    false
}

/// Whether JSON shows none of the signs that `JSON.stringify` may have lost something: `{}`, `null` or a long integer.
fn is_faithful(json: rquickjs::String<'_>) -> Result<bool> {
    let json = json.to_cstring()?;
    let json = json.as_bytes();
    let has_sign = |at| matches!(json[at..], [b'{', b'}', ..] | [b'n', b'u', b'l', b'l', ..]);
    Ok(!memchr::memchr2_iter(b'{', b'n', json).any(has_sign) && !has_long_integer(json))
}

pub fn install<'js>(native: &Object<'js>) -> Result<()> {
    native.set("encode", Func::from(|ctx: Ctx<'js>, text: Bytes| TypedArray::new(ctx, text.0)))?;
    native.set("decode", Func::from(|ctx: Ctx<'js>, bytes: Bytes| decode(&ctx, &bytes.0)))?;
    native
        .set("evaluate", Func::from(|ctx: Ctx<'js>, source: Text, file: Text| evaluate(&ctx, &[&source.0], &file.0)))?;
    native.set("isFaithful", Func::from(is_faithful))?;
    native.set("looksTyped", Func::from(|source: Text| outline::looks_typed(&source.0)))?;
    native.set("keepingLastExpression", Func::from(|source: Text| outline::keeping_last_expression(&source.0)))?;
    native.set("holderName", outline::HOLDER)?;
    native.set("library", Func::from(crate::library::compile))
}
