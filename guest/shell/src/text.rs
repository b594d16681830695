//! The shell's values are bytes. These read them as characters and numbers.

use std::borrow::Cow;
use std::rc::Rc;
use sys::common::pattern::char_length;

pub type Bytes = Vec<u8>;
/// A value that is shared until it is changed.
pub type Text = Rc<Bytes>;

/// For a message.
pub fn show(bytes: &[u8]) -> Cow<'_, str> {
    String::from_utf8_lossy(bytes)
}

/// `list` is separated by spaces.
pub fn is_one_of(word: &[u8], list: &str) -> bool {
    list.as_bytes().split(|byte| *byte == b' ').any(|listed| listed == word)
}

/// Whether it ends in a backslash that no other one protects.
pub fn ends_in_escape(text: &[u8]) -> bool {
    text.iter().rev().take_while(|byte| **byte == b'\\').count() % 2 == 1
}

pub fn digits(number: impl itoa::Integer) -> Bytes {
    itoa::Buffer::new().format(number).into()
}

/// A decimal number, which may have a sign and blanks around it.
pub fn number(text: &[u8]) -> Option<i64> {
    str::from_utf8(text).ok()?.trim_ascii_start().trim_end_matches([' ', '\t']).parse().ok()
}

/// A byte that is not UTF-8 is a character of its own, as is every byte with `by_bytes`.
pub fn characters(mut text: &[u8], by_bytes: bool) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || text.split_off(..if by_bytes { 1 } else { char_length(text) }))
}

/// `kind` is `^` for upper case, `,` for lower case, and `~` for the other one.
pub fn push_in_case(out: &mut Bytes, character: &[u8], kind: u8) {
    let Some(old) = bstr::decode_utf8(character).0 else {
        if kind == b'~' {
            sys::notice::bash_fault("turning the case of a byte that is no character");
        }
        return out.extend_from_slice(character);
    };
    let is_upper = kind == b'^' || (kind == b'~' && old.is_lowercase());
    // The C library maps one character to one, so `ß` stays.
    let new = if is_upper {
        Some(old.to_uppercase()).filter(|upper| upper.len() == 1).and_then(|mut upper| upper.next())
    } else {
        old.to_lowercase().next()
    };
    out.extend_from_slice(new.unwrap_or(old).encode_utf8(&mut [0; 4]).as_bytes());
}

pub fn in_case(text: &[u8], kind: u8, by_bytes: bool) -> Bytes {
    let mut out = Vec::with_capacity(text.len());
    characters(text, by_bytes).for_each(|character| push_in_case(&mut out, character, kind));
    out
}
