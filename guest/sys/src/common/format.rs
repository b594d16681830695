//! One conversion of C's `printf`, such as `%-8.2f`.

use std::io::Write;

/// A double has no non-zero digit beyond this many, and Rust's formatter refuses very large precisions.
const EXACT_DIGITS: usize = 1100;

#[derive(Clone, Copy, Default)]
pub struct Spec {
    pub left: bool,
    pub plus: bool,
    pub space: bool,
    pub alternate: bool,
    pub zero: bool,
    /// The flag `'`, which changes nothing, since our locales have no thousands separator.
    pub grouped: bool,
    pub width: usize,
    pub precision: Option<usize>,
    /// The width is `*`: the caller takes an argument and calls `set_width`.
    pub star_width: bool,
    /// The same for `set_precision`.
    pub star_precision: bool,
    /// Any byte: the caller decides which it knows.
    pub conversion: u8,
}

impl Spec {
    /// Reads what follows a `%`, and says how many bytes that was. None if the text ends first.
    pub fn parse(text: &[u8]) -> Option<(Self, usize)> {
        let mut spec = Self::default();
        let mut at = 0;
        loop {
            match text.get(at)? {
                b'-' => spec.left = true,
                b'+' => spec.plus = true,
                b' ' => spec.space = true,
                b'#' => spec.alternate = true,
                b'0' => spec.zero = true,
                b'\'' => spec.grouped = true,
                _ => break,
            }
            at += 1;
        }
        (spec.width, spec.star_width) = count(text, &mut at);
        if text.get(at) == Some(&b'.') {
            at += 1;
            let (precision, star) = count(text, &mut at);
            (spec.precision, spec.star_precision) = (Some(precision), star);
        }
        while b"hlLjzt".contains(text.get(at)?) {
            at += 1;
        }
        spec.conversion = text[at];
        Some((spec, at + 1))
    }

    pub fn set_width(&mut self, width: i64) {
        self.left |= width < 0;
        self.width = width.unsigned_abs().min(i32::MAX as u64) as usize;
    }

    pub fn set_precision(&mut self, precision: i64) {
        self.precision = (precision >= 0).then(|| precision.min(i32::MAX.into()) as usize);
    }

    /// `%s`, with width and precision in bytes.
    pub fn text(&self, out: &mut Vec<u8>, text: &[u8]) {
        let text = &text[..text.len().min(self.precision.unwrap_or(usize::MAX))];
        self.pad(out, text, text.len());
    }

    /// Pads `text`, which counts as `length` wide, with spaces.
    pub fn pad(&self, out: &mut Vec<u8>, text: &[u8], length: usize) {
        let missing = self.width.saturating_sub(length);
        if !self.left {
            repeat(out, b' ', missing);
        }
        out.extend_from_slice(text);
        if self.left {
            repeat(out, b' ', missing);
        }
    }

    /// `%d %i %u %o %x %X`. The unsigned ones show a negative value as its 64 bits.
    pub fn integer(&self, out: &mut Vec<u8>, value: i128) {
        let bits = value as u64;
        let (digits, prefix) = match self.conversion {
            b'u' => (bits.to_string(), ""),
            b'o' => (format!("{bits:o}"), "0"),
            b'x' => (format!("{bits:x}"), "0x"),
            b'X' => (format!("{bits:X}"), "0X"),
            _ => return self.decimal(out, value < 0, itoa::Buffer::new().format(value.unsigned_abs())),
        };
        let padded = self.conversion == b'o' && self.precision.is_some_and(|precision| precision > digits.len());
        self.digits(out, if self.alternate && bits != 0 && !padded { prefix } else { "" }, &digits);
    }

    /// `%d` of a number of any size, given its digits.
    pub fn decimal(&self, out: &mut Vec<u8>, negative: bool, digits: &str) {
        self.digits(out, self.sign(negative), digits);
    }

    fn digits(&self, out: &mut Vec<u8>, prefix: &str, digits: &str) {
        let digits = if digits == "0" && self.precision == Some(0) { "" } else { digits };
        let start = out.len();
        out.extend_from_slice(prefix.as_bytes());
        repeat(out, b'0', self.precision.unwrap_or(0).saturating_sub(digits.len()));
        out.extend_from_slice(digits.as_bytes());
        self.widen(out, start, prefix.len(), self.zero && self.precision.is_none());
    }

    /// `%f %e %g %a` and their capitals.
    pub fn float(&self, out: &mut Vec<u8>, value: f64) {
        let start = out.len();
        out.extend_from_slice(self.sign(value.is_sign_negative()).as_bytes());
        let mut prefix = out.len() - start;
        let (size, precision) = (value.abs(), self.precision.unwrap_or(6));
        match self.conversion.to_ascii_lowercase() {
            _ if value.is_nan() => out.extend_from_slice(b"nan"),
            _ if value.is_infinite() => out.extend_from_slice(b"inf"),
            b'f' => fixed(out, size, precision, self.alternate),
            b'e' => {
                let exponent = mantissa(out, size, precision, self.alternate);
                push_exponent(out, exponent);
            }
            b'a' => {
                prefix += 2;
                hexadecimal(out, size, self.precision);
            }
            _ => general(out, size, precision.max(1), self.alternate),
        }
        if self.conversion.is_ascii_uppercase() {
            out[start..].make_ascii_uppercase();
        }
        self.widen(out, start, prefix, self.zero && value.is_finite());
    }

    /// A finite number whose digits the caller has worked out. `radix` is `0x` or nothing.
    pub fn spelled(&self, out: &mut Vec<u8>, negative: bool, radix: &str, digits: &str) {
        let (start, sign) = (out.len(), self.sign(negative));
        out.extend([sign, radix, digits].concat().bytes());
        if self.conversion.is_ascii_uppercase() {
            out[start..].make_ascii_uppercase();
        }
        self.widen(out, start, sign.len() + radix.len(), self.zero);
    }

    fn sign(&self, negative: bool) -> &'static str {
        match (negative, self.plus, self.space) {
            (true, ..) => "-",
            (_, true, _) => "+",
            (.., true) => " ",
            _ => "",
        }
    }

    /// Brings the number at `out[start..]` to the width. Zeros go after its sign or `0x`.
    fn widen(&self, out: &mut Vec<u8>, start: usize, prefix: usize, zeros: bool) {
        let missing = self.width.saturating_sub(out.len() - start);
        let zeros = zeros && !self.left;
        repeat(out, if zeros { b'0' } else { b' ' }, missing);
        if !self.left {
            out[start + if zeros { prefix } else { 0 }..].rotate_right(missing);
        }
    }
}

/// A width or precision, and whether it was `*`.
fn count(text: &[u8], at: &mut usize) -> (usize, bool) {
    if text.get(*at) == Some(&b'*') {
        *at += 1;
        return (0, true);
    }
    let mut value = 0i32;
    while let Some(digit @ b'0'..=b'9') = text.get(*at) {
        value = value.saturating_mul(10).saturating_add((digit - b'0').into());
        *at += 1;
    }
    (value as usize, false)
}

fn repeat(out: &mut Vec<u8>, byte: u8, count: usize) {
    out.resize(out.len() + count, byte);
}

/// `size` times ten to the `places`, rounded, when a plain multiplication is sure to get that right.
fn scaled(size: f64, places: usize) -> Option<u64> {
    const POWERS: [f64; 11] = [1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10];
    let product = size * POWERS.get(places)?;
    // Below 1e12 the product is off by at most 2^-14, which matters only next to a tie.
    (product < 1e12 && (product - product.floor() - 0.5).abs() > 1e-3).then_some((product + 0.5) as u64)
}

fn push_scaled(out: &mut Vec<u8>, units: u64, places: usize) {
    let mut buffer = itoa::Buffer::new();
    let digits = buffer.format(units).as_bytes();
    let (whole, fraction) = digits.split_at(digits.len().saturating_sub(places));
    out.extend_from_slice(if whole.is_empty() { b"0" } else { whole });
    if places > 0 {
        out.push(b'.');
        repeat(out, b'0', places - fraction.len());
        out.extend_from_slice(fraction);
    }
}

fn fixed(out: &mut Vec<u8>, size: f64, places: usize, keep_point: bool) {
    if let Some(units) = scaled(size, places) {
        push_scaled(out, units, places);
    } else {
        let _ = write!(out, "{size:.*}", places.min(EXACT_DIGITS));
        repeat(out, b'0', places.saturating_sub(EXACT_DIGITS));
    }
    if keep_point && places == 0 {
        out.push(b'.');
    }
}

/// Writes `d.ddd` and returns the exponent that goes with it.
fn mantissa(out: &mut Vec<u8>, size: f64, places: usize, keep_point: bool) -> i32 {
    let text = format!("{size:.*e}", places.min(EXACT_DIGITS));
    let (digits, exponent) = text.split_once('e').unwrap_or((&text, "0"));
    out.extend_from_slice(digits.as_bytes());
    repeat(out, b'0', places.saturating_sub(EXACT_DIGITS));
    if keep_point && places == 0 {
        out.push(b'.');
    }
    exponent.parse().unwrap_or(0)
}

fn push_exponent(out: &mut Vec<u8>, exponent: i32) {
    let _ = write!(out, "e{exponent:+03}");
}

fn general(out: &mut Vec<u8>, size: f64, digits: usize, keep_zeros: bool) {
    let start = out.len();
    let mut exponent = None;
    if let Some((units, places)) = everyday_size(size, digits).filter(|_| !keep_zeros) {
        push_scaled(out, units, places);
    } else {
        let power = mantissa(out, size, digits - 1, keep_zeros);
        if power < -4 || i64::from(power) >= digits as i64 {
            exponent = Some(power);
        } else {
            out.truncate(start);
            fixed(out, size, (digits as i64 - 1 - i64::from(power)) as usize, keep_zeros);
        }
    }
    if !keep_zeros && out[start..].contains(&b'.') {
        while out.pop_if(|last| *last == b'0').is_some() {}
        out.pop_if(|last| *last == b'.');
    }
    if let Some(exponent) = exponent {
        push_exponent(out, exponent);
    }
}

/// The short cut for `%g` of a number from 1 up that needs no exponent: its digits, and how many follow the point.
fn everyday_size(size: f64, digits: usize) -> Option<(u64, usize)> {
    let places = digits.checked_sub((size as u64).checked_ilog10()? as usize + 1)?;
    let units = scaled(size, places)?;
    ((units.ilog10() as usize) < digits).then_some((units, places))
}

fn hexadecimal(out: &mut Vec<u8>, size: f64, precision: Option<usize>) {
    const PLACES: usize = 13;
    let (biased, fraction) = ((size.to_bits() >> 52) as i32, size.to_bits() & ((1 << 52) - 1));
    let exponent = if size == 0.0 { 0 } else { biased.max(1) - 1023 };
    let bits = fraction | (u64::from(biased != 0) << 52);
    let places = precision.unwrap_or(PLACES.saturating_sub(fraction.trailing_zeros() as usize / 4));
    let kept = places.min(PLACES);
    let rounded = (bits as f64 / (1u64 << (4 * (PLACES - kept))) as f64).round_ties_even() as u64;
    let digits = format!("{rounded:0width$x}", width = kept + 1);
    let _ = write!(out, "0x{}{}{}", &digits[..1], if places > 0 { "." } else { "" }, &digits[1..]);
    repeat(out, b'0', places - kept);
    let _ = write!(out, "p{exponent:+}");
}
