//! Numbers as C's `strtold` reads them. They are kept as digits, since it holds more of them than an `f64` does.

pub enum Magnitude {
    /// `digits` times ten to the `exponent`. They neither start nor end with 0, so zero has none.
    Finite {
        digits: Vec<u8>,
        exponent: i32,
    },
    Infinite,
    Nan,
}

pub struct Float {
    pub negative: bool,
    pub magnitude: Magnitude,
}

/// The number that `text` starts with, and what follows it.
pub fn read(text: &[u8]) -> Option<(Float, &[u8])> {
    let (negative, text) = sign(&text[span(text, |byte| matches!(byte, b' ' | b'\t'..=b'\r'))..]);
    let (magnitude, rest) = if let Some(rest) = after("infinity", text).or_else(|| after("inf", text)) {
        (Magnitude::Infinite, rest)
    } else if let Some(rest) = after("nan", text) {
        (Magnitude::Nan, rest)
    } else {
        after("0x", text).and_then(hexadecimal).or_else(|| decimal(text))?
    };
    Some((Float { negative, magnitude }, rest))
}

fn span(text: &[u8], test: impl Fn(u8) -> bool) -> usize {
    text.iter().take_while(|&&byte| test(byte)).count()
}

fn sign(text: &[u8]) -> (bool, &[u8]) {
    match text {
        [sign @ (b'-' | b'+'), rest @ ..] => (*sign == b'-', rest),
        _ => (false, text),
    }
}

fn after<'a>(word: &str, text: &'a [u8]) -> Option<&'a [u8]> {
    text.split_at_checked(word.len())
        .filter(|(start, _)| start.eq_ignore_ascii_case(word.as_bytes()))
        .map(|(_, rest)| rest)
}

/// The digits without their point, how many came after it, and what follows.
fn mantissa(text: &[u8], is_digit: fn(&u8) -> bool) -> Option<(Vec<u8>, i32, &[u8])> {
    let (whole, rest) = text.split_at(span(text, |byte| is_digit(&byte)));
    let (fraction, rest) = match rest.strip_prefix(b".") {
        Some(rest) => rest.split_at(span(rest, |byte| is_digit(&byte))),
        None => (&[][..], rest),
    };
    let digits = [whole, fraction].concat();
    (!digits.is_empty()).then_some((digits, fraction.len() as i32, rest))
}

fn exponent<'a>(marker: &str, text: &'a [u8]) -> (i32, &'a [u8]) {
    let Some((negative, unsigned)) = after(marker, text).map(sign) else { return (0, text) };
    let (digits, rest) = unsigned.split_at(span(unsigned, |byte| byte.is_ascii_digit()));
    let value =
        digits.iter().fold(0i32, |value, digit| value.saturating_mul(10).saturating_add(i32::from(digit - b'0')));
    (if negative { -value } else { value }, if digits.is_empty() { text } else { rest })
}

fn decimal(text: &[u8]) -> Option<(Magnitude, &[u8])> {
    let (mut digits, places, rest) = mantissa(text, u8::is_ascii_digit)?;
    let (exponent, rest) = exponent("e", rest);
    let mut exponent = exponent.saturating_sub(places);
    digits.drain(..span(&digits, |byte| byte == b'0'));
    while digits.pop_if(|digit| *digit == b'0').is_some() {
        exponent = exponent.saturating_add(1);
    }
    Some((Magnitude::Finite { digits, exponent }, rest))
}

fn hexadecimal(text: &[u8]) -> Option<(Magnitude, &[u8])> {
    let (digits, places, rest) = mantissa(text, u8::is_ascii_hexdigit)?;
    let (exponent, rest) = exponent("p", rest);
    let (shift, digits) = (exponent.saturating_sub(places.saturating_mul(4)), std::str::from_utf8(&digits).ok()?);
    let whole = u128::from_str_radix(digits, 16).unwrap_or(u128::MAX);
    let spelled = if shift == 0 { whole.to_string() } else { format!("{:.40e}", libm::ldexp(whole as f64, shift)) };
    Some((decimal(spelled.as_bytes()).map_or(Magnitude::Infinite, |(magnitude, _)| magnitude), rest))
}
