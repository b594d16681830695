//! Characters in bytes that need not be UTF-8.

use unicode_width::UnicodeWidthChar;

/// Each character with its bytes. A byte that is part of no character stands alone, as `None`, and `by_bytes` only ASCII is one.
pub fn split(mut text: &[u8], by_bytes: bool) -> impl Iterator<Item = (Option<char>, &[u8])> {
    std::iter::from_fn(move || {
        let (character, length) = match *text.first()? {
            byte if byte.is_ascii() => (Some(char::from(byte)), 1),
            _ if by_bytes => (None, 1),
            _ => match bstr::decode_utf8(text) {
                (None, _) => (None, 1),
                decoded => decoded,
            },
        };
        let (bytes, rest) = text.split_at(length);
        text = rest;
        Some((character, bytes))
    })
}

/// How many bytes the first `count` characters take.
#[inline]
pub fn offset(text: &[u8], count: usize, by_bytes: bool) -> usize {
    let most = count.min(text.len());
    if by_bytes || text[..most].is_ascii() {
        most
    } else {
        split(text, false).take(count).map(|(_, bytes)| bytes.len()).sum()
    }
}

/// The columns that a terminal gives to a printable character.
#[inline]
pub fn width(character: Option<char>) -> Option<usize> {
    character?.width()
}

/// `iswblank`: the spaces that a line may be broken at.
#[inline]
pub fn is_blank(character: Option<char>) -> bool {
    matches!(
        character,
        Some(' ' | '\t' | '\u{1680}' | '\u{2000}'..='\u{2006}' | '\u{2008}'..='\u{200a}' | '\u{205f}' | '\u{3000}')
    )
}
