//! Rewrites the parts of PCRE's syntax that fancy-regex would read in another way.

use super::{Failure, Translation, invalid};

pub fn translate(source: &[u8], bytes: bool) -> Result<Translation, Failure> {
    let mut rest = str::from_utf8(source).map_err(invalid)?;
    let mut text = String::new();
    let mut in_class = false;
    while let Some(next) = take(&mut rest) {
        match next {
            '\\' => match take(&mut rest).ok_or_else(|| invalid("trailing backslash"))? {
                'd' => text += "[0-9]",
                'D' => text += "[^0-9]",
                'h' => text += r"[ \t]",
                'H' => text += r"[^ \t]",
                '0' => {
                    let length = rest.bytes().take(2).take_while(|digit| matches!(digit, b'0'..=b'7')).count();
                    text += &format!(r"\x{:02x}", u8::from_str_radix(&rest[..length], 8).unwrap_or(0));
                    rest = &rest[length..];
                }
                'Q' => {
                    let (quoted, after) = rest.split_once(r"\E").unwrap_or((rest, ""));
                    text += &regex_syntax::escape(quoted);
                    rest = after;
                }
                plain @ ('<' | '>') if !in_class => text.push(plain),
                other => text.extend(['\\', other]),
            },
            '[' if !in_class => {
                in_class = true;
                text.push('[');
                for (special, written) in [('^', "^"), (']', r"\]")] {
                    if let Some(after) = rest.strip_prefix(special) {
                        text += written;
                        rest = after;
                    }
                }
            }
            '[' => match rest.split_once(":]").filter(|_| rest.starts_with(':')) {
                Some((name, after)) => {
                    match name {
                        ":alpha" if !bytes => text += r"\p{L}",
                        ":alnum" if !bytes => text += r"\p{L}\p{N}",
                        ":upper" if !bytes => text += r"\p{Lu}",
                        ":lower" if !bytes => text += r"\p{Ll}",
                        _ => text += &format!("[{name}:]"),
                    }
                    rest = after;
                }
                None => text += r"\[",
            },
            '(' if !in_class && rest.starts_with("?R)") => return Err(invalid("recursion is not supported")),
            '-' if in_class && text.ends_with('-') => text += r"\-",
            '&' | '~' if in_class => text.extend(['\\', next]),
            _ => {
                in_class &= next != ']';
                text.push(next);
            }
        }
    }
    let is_high = |escape: &str| escape.trim_start_matches('{').starts_with(|digit| "89abcdefABCDEF".contains(digit));
    let names_high_bytes = bytes && text.split(r"\x").skip(1).any(is_high);
    Ok(Translation { text, backtracks: true, names_high_bytes, ..Translation::default() })
}

fn take(rest: &mut &str) -> Option<char> {
    let first = rest.chars().next()?;
    *rest = &rest[first.len_utf8()..];
    Some(first)
}
