//! Small operations on text that awk and sed share.

/// Separators are mostly one byte, and a copy of unknown length is a call out of WebAssembly.
#[inline]
pub fn push(out: &mut Vec<u8>, bytes: &[u8]) {
    match bytes {
        [byte] => out.push(*byte),
        _ => out.extend_from_slice(bytes),
    }
}

/// Character for character, as C's `towupper` and `towlower` do.
pub fn change_case(text: &[u8], upper: bool, ascii_only: bool) -> Vec<u8> {
    if ascii_only || text.is_ascii() {
        return if upper { text.to_ascii_uppercase() } else { text.to_ascii_lowercase() };
    }
    let mut changed = Vec::with_capacity(text.len());
    for chunk in text.utf8_chunks() {
        for character in chunk.valid().chars() {
            let other = match character.to_uppercase() {
                _ if !upper => character.to_lowercase().next(),
                mut capitals => capitals.next().filter(|_| capitals.next().is_none()),
            };
            changed.extend_from_slice(other.unwrap_or(character).encode_utf8(&mut [0; 4]).as_bytes());
        }
        changed.extend_from_slice(chunk.invalid());
    }
    changed
}
