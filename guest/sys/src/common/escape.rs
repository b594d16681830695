//! Backslash escapes. Each command has its own dialect, made from these pieces.

/// The byte for `\n`, `\t` and the other escapes of C that are one letter, and for `\\`.
pub fn letter(letter: u8) -> Option<u8> {
    Some(match letter {
        b'a' => 0x07,
        b'b' => 0x08,
        b'f' => 0x0c,
        b'n' => b'\n',
        b'r' => b'\r',
        b't' => b'\t',
        b'v' => 0x0b,
        b'\\' => b'\\',
        _ => return None,
    })
}

/// The value of the digits that `text` starts with, at most `most` of them, and how many there were.
pub fn digits(text: &[u8], radix: u32, most: usize) -> Option<(u32, usize)> {
    let found = text.iter().take(most).map_while(|&byte| char::from(byte).to_digit(radix));
    let (value, count) =
        found.fold((0u32, 0), |(value, count), digit| (value.wrapping_mul(radix).wrapping_add(digit), count + 1));
    (count > 0).then_some((value, count))
}
