//! Rewrites the arguments of bashkit's `printf` and `echo` where they would print something else than bash's.
//!
//! `printf` cannot be replaced like other commands: only bashkit's own can assign to locals and arrays with `-v`.

use crate::commands::common::escape;
use crate::commands::common::float::{self, Float, Magnitude};
use crate::commands::common::format::Spec;
use bashkit::hooks::{HookAction, ToolEvent};
use num_bigint::BigUint;

/// bashkit refuses a wider field.
const WIDEST: usize = 10_000;
/// The bits in the significand of the `long double` that bash reads numbers into.
const PRECISION: u64 = 64;

pub fn mend(mut call: ToolEvent) -> HookAction<ToolEvent> {
    match call.name.as_str() {
        "echo" => echo(&mut call.args),
        "printf" => printf(&mut call.args),
        _ => {}
    }
    HookAction::Continue(call)
}

/// bash prints `--help` and `--version` like any other word.
fn echo(words: &mut Vec<String>) {
    if !words.iter().any(|word| word == "--help" || word == "--version") {
        return;
    }
    let is_option = |word: &&String| {
        word.strip_prefix('-').is_some_and(|letters| !letters.is_empty() && letters.chars().all(|c| "neE".contains(c)))
    };
    let options = words.iter().take_while(is_option).count();
    let expands = words[..options].concat().chars().rfind(|letter| "eE".contains(*letter)) == Some('e');
    let text = words.split_off(options).join(" ");
    let text = if expands { text } else { text.replace('\\', "\\\\") };
    words.extend(["-e".to_owned(), text.strip_prefix('-').map_or(text.clone(), |rest| format!("\\x2d{rest}"))]);
}

fn printf(mut words: &mut [String]) {
    while words.first().is_some_and(|word| word.starts_with("-v")) {
        let taken = if words[0] == "-v" { 2 } else { 1 }.min(words.len());
        words = &mut words[taken..];
    }
    let start = usize::from(words.first().is_some_and(|word| word == "--"));
    let Some((format, arguments)) = words[start..].split_first_mut() else { return };
    let directives;
    (*format, directives) = read_format(format, arguments.len());
    let mut arguments = arguments.iter_mut();
    for mut spec in directives.into_iter().cycle() {
        let width = if spec.star_width { arguments.next() } else { None };
        if spec.star_precision {
            spec.set_precision(arguments.next().and_then(|precision| precision.parse().ok()).unwrap_or(0));
        }
        let Some(argument) = arguments.next() else { return };
        spec.set_width(width.as_ref().and_then(|width| width.parse().ok()).unwrap_or(spec.width as i64));
        if is_too_wide(spec) {
            let mut padded = Vec::new();
            spec.text(&mut padded, argument.as_bytes());
            *argument = String::from_utf8_lossy(&padded).into_owned();
            width.into_iter().for_each(|width| "0".clone_into(width));
        } else if b"eEfFgG".contains(&spec.conversion)
            && let Some(number) = as_bash_rounds(argument, spec)
        {
            *argument = number;
        }
    }
}

fn is_too_wide(spec: Spec) -> bool {
    spec.conversion == b's' && spec.width > WIDEST && spec.precision.is_none()
}

/// The mended format, and its directives that take an argument.
fn read_format(mut rest: &str, arguments: usize) -> (String, Vec<Spec>) {
    let (mut mended, mut directives) = (String::with_capacity(rest.len()), Vec::new());
    while let Some(at) = rest.find(['\\', '%']) {
        mended.push_str(&rest[..at]);
        rest = &rest[at..];
        let after = &rest.as_bytes()[1..];
        let (length, replacement) = match (rest.starts_with('%').then(|| Spec::parse(after)), after) {
            // bashkit deletes each `\x00` from a format, even one whose backslash is escaped.
            (None, [b'\\', ..]) => (2, Some("\\134".to_owned())),
            (None, [b'x', digits @ ..]) => match escape::digits(digits, 16, 2) {
                Some((0, count)) => (2 + count, Some("\\000".to_owned())),
                _ => (1, None),
            },
            (None, [b'?' | b'\'', ..]) => (1, Some(String::new())),
            (Some(_), [b'%', ..]) => (2, None),
            (Some(Some((spec, length))), _) if spec.conversion.is_ascii() => {
                directives.push(spec);
                match spec.conversion {
                    b'(' => (rest.find(")T").map_or(1, |end| end + 2), None),
                    _ if is_too_wide(spec) && arguments == 0 => (1 + length, Some(" ".repeat(spec.width))),
                    // Only a format's sole directive is sure of an argument, which can be padded in its place.
                    _ if is_too_wide(spec) && directives.len() == 1 && !rest[length..].contains('%') => {
                        (1 + length, Some("%s".to_owned()))
                    }
                    _ => (1 + length, None),
                }
            }
            _ => (1, None),
        };
        mended.push_str(replacement.as_deref().unwrap_or(&rest[..length]));
        rest = &rest[length..];
    }
    (mended + rest, directives)
}

/// `text` as a number that bashkit rounds the way bash rounds `text`. bashkit rounds the decimal itself, and in `%e` and
/// `%g` takes halves up. bash rounds the nearest binary number, so 2.675 becomes 2.67, and takes halves to even.
fn as_bash_rounds(text: &str, spec: Spec) -> Option<String> {
    let (Float { negative, magnitude: Magnitude::Finite { digits, exponent } }, []) = float::read(text.as_bytes())?
    else {
        return None;
    };
    let sign = if negative { "-" } else { "" };
    if let Some((significand, power)) = nearest_binary(&digits, exponent) {
        return Some(format!("{sign}0x{significand:x}p{power}"));
    }
    let shown = match spec.conversion.to_ascii_lowercase() {
        b'e' => spec.precision.unwrap_or(6) + 1,
        b'g' => spec.precision.unwrap_or(6).max(1),
        _ => return None,
    };
    let kept = digits.strip_suffix(b"5").filter(|kept| kept.len() == shown && kept[shown - 1].is_multiple_of(2))?;
    Some(format!("{sign}{}e{}", String::from_utf8_lossy(kept), i64::from(exponent) + 1))
}

/// A significand and a power of two, for a decimal fraction that has no exact binary form.
fn nearest_binary(digits: &[u8], exponent: i32) -> Option<(BigUint, i64)> {
    if !(-4000..0).contains(&exponent) {
        return None;
    }
    let (top, bottom) = (BigUint::parse_bytes(digits, 10)?, BigUint::from(10u8).pow(exponent.unsigned_abs()));
    let shift = (PRECISION + 2 + bottom.bits()).saturating_sub(top.bits());
    let (scaled, remainder) = ((&top << shift) / &bottom, (top << shift) % bottom);
    let excess = scaled.bits() - PRECISION;
    (remainder != BigUint::ZERO).then(|| (((scaled >> (excess - 1)) + 1u8) >> 1u8, excess as i64 - shift as i64))
}
