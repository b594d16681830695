//! The right side of `=~`, in which what was quoted stands for itself.

use super::buffer::{Buffer, Mark};
use crate::text::Bytes;
use sys::notice;

const SPECIAL: &[u8] = b"\\.*+?[(){|^$";

/// The expression, or why the C library would refuse it. `grep`'s reader of the same syntax is more lenient, and would
/// let Perl's `(?:...)` quietly match nothing.
pub fn of(buffer: &Buffer, ignores_case: bool) -> Result<Bytes, &'static str> {
    let (mut out, mut set_start) = (Vec::new(), None);
    let (mut is_escaped, mut has_operand, mut in_interval) = (false, false, false);
    // The numbers of the groups that are open, and how many have begun.
    let (mut open, mut groups) = (Vec::new(), 0u32);
    for (byte, mark) in buffer.stretches().flat_map(|(bytes, mark)| bytes.iter().map(move |byte| (*byte, mark))) {
        match (set_start, byte) {
            // Inside brackets a backslash would be a member, so nothing is escaped there.
            (Some(start), b']') if closes_set(&out[start..]) => {
                if has_odd_range(&out[start..]) {
                    notice::lenient(
                        "a range in `=~` that follows on from another or from a class, or that ends outside ASCII",
                    );
                }
                // `grep` refuses `[:alpha:]`, and the C library takes it for a set of letters.
                if let [b':', letter @ b'a'..=b'z', .., b':'] | [b'^', b':', letter @ b'a'..=b'z', .., b':'] =
                    out[start..]
                {
                    out.push(letter);
                }
                set_start = None;
            }
            (Some(_), _) => {}
            (_, b'}') if in_interval && out.ends_with(b"{") => break,
            (_, b'0'..=b'9' | b',' | b'}') if in_interval => in_interval = byte != b'}',
            _ if in_interval => break,
            (_, b'1'..=b'9') if is_escaped && open.contains(&u32::from(byte - b'0')) => {
                return Err("a back-reference lies in its own group");
            }
            _ if std::mem::take(&mut is_escaped) => {
                if ignores_case && byte.is_ascii_lowercase() && !b"bsw".contains(&byte) {
                    notice::bash_fault("a backslash before a letter in `=~`, under nocasematch");
                }
                has_operand = !b"bB<>`'".contains(&byte);
            }
            _ if mark == Mark::Quoted => {
                out.extend(SPECIAL.contains(&byte).then_some(b'\\'));
                has_operand = true;
            }
            (_, b'*' | b'+' | b'?' | b'{') if !has_operand => return Err("nothing to repeat"),
            _ => {
                (is_escaped, in_interval, has_operand) = (byte == b'\\', byte == b'{', !b"(|^$".contains(&byte));
                if byte == b'(' {
                    groups += 1;
                    open.push(groups);
                } else if byte == b')' {
                    open.pop();
                }
                set_start = (byte == b'[').then_some(out.len() + 1);
            }
        }
        out.push(byte);
    }
    if in_interval { Err("a { begins no count") } else { Ok(out) }
}

/// Whether the C library would refuse these members of a set, as it does `a-z-9` and `[:alpha:]-_`.
fn has_odd_range(members: &[u8]) -> bool {
    let mut rest = members.strip_prefix(b"^").unwrap_or(members);
    loop {
        rest = match rest {
            [_, b'-', _, b'-', _, ..]
            | [b':', b']', b'-', _, ..]
            | [0x80..=0xff, b'-', _, ..]
            | [_, b'-', 0x80..=0xff, ..] => return true,
            [_, b'-', _, rest @ ..] | [_, rest @ ..] => rest,
            [] => return false,
        };
    }
}

/// Whether a `]` after these members ends the set, and is neither its first member nor the end of `[:alpha:]`.
fn closes_set(members: &[u8]) -> bool {
    match members {
        [] | [b'^'] => false,
        [members @ .., mark @ (b':' | b'.' | b'=')] => {
            let opened = members.windows(2).rposition(|pair| pair == [b'[', *mark]);
            opened.is_none_or(|at| members[at..].contains(&b']'))
        }
        _ => true,
    }
}
