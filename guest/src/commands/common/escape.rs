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

/// Reads what follows a backslash as C does: a letter, up to three octal digits, or `x` and up to two hex digits.
/// Gives the byte, and how much of `text` spelled it.
pub fn byte(text: &[u8]) -> Option<(u8, usize)> {
    match text {
        [b'0'..=b'7', ..] => digits(text, 8, 3).map(|(value, count)| (value as u8, count)),
        [b'x', rest @ ..] => digits(rest, 16, 2).map(|(value, count)| (value as u8, count + 1)),
        [first, ..] => letter(*first).map(|byte| (byte, 1)),
        [] => None,
    }
}

/// `text` with each escape that `byte` knows replaced. Any other backslash stays.
pub fn expand(mut text: &[u8]) -> Vec<u8> {
    let mut expanded = Vec::with_capacity(text.len());
    while let [first, rest @ ..] = text {
        let escaped = if *first == b'\\' { byte(rest) } else { None };
        let (byte, used) = escaped.unwrap_or((*first, 0));
        expanded.push(byte);
        text = &rest[used..];
    }
    expanded
}
