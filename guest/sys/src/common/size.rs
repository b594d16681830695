//! Counts with a size suffix, as in `head -c 1K` and `split -b 2MB`.

/// `K` and `KiB` are 1024, `KB` is 1000, and so on; `b` is 512. A suffix alone means one of it. A count too large for
/// 64 bits is the largest one, which no input reaches.
pub fn parse(text: &str) -> Option<u64> {
    let (digits, suffix) = text.split_at(text.bytes().take_while(u8::is_ascii_digit).count());
    let count = match digits {
        "" if suffix.is_empty() => return None,
        "" => 1,
        _ => digits.parse().unwrap_or(u64::MAX),
    };
    Some(count.saturating_mul(multiplier(suffix)?))
}

fn multiplier(suffix: &str) -> Option<u64> {
    let (letter, base) = match suffix.as_bytes() {
        [] => return Some(1),
        [b'b'] => return Some(512),
        [letter] | [letter, b'i', b'B'] => (letter, 1024u64),
        [letter, b'B'] => (letter, 1000),
        _ => return None,
    };
    let letter = if b"kmgt".contains(letter) { letter.to_ascii_uppercase() } else { *letter };
    let (power, _) = (1..).zip(b"KMGTPEZYRQ").find(|(_, known)| **known == letter)?;
    Some(base.saturating_pow(power))
}
