//! Numbers to and from text.

use sys::common::format::Spec;

fn is_space(byte: &u8) -> bool {
    matches!(byte, b' ' | b'\t'..=b'\r')
}

/// The number that `text` starts with, or zero.
#[inline]
pub fn leading(text: &[u8]) -> f64 {
    plain(text).unwrap_or_else(|| prefix(text).0)
}

/// The number that is all of `text`, apart from blanks.
#[inline]
pub fn whole(text: &[u8]) -> Option<f64> {
    plain(text).or_else(|| {
        let (value, length) = prefix(text);
        (length > 0 && text[length..].iter().all(is_space)).then_some(value)
    })
}

/// Up to 15 digits and a point. Both the digits and the power of ten are exact, so their quotient is correctly rounded.
#[inline]
fn plain(text: &[u8]) -> Option<f64> {
    const POWERS: [f64; 15] = [1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14];
    if text.len() > POWERS.len() || !text.first()?.is_ascii_digit() {
        return None;
    }
    let (mut digits, mut places) = (0i64, None);
    for (at, byte) in text.iter().enumerate() {
        match byte {
            b'0'..=b'9' => digits = digits * 10 + i64::from(byte - b'0'),
            b'.' if places.is_none() => places = Some(text.len() - at - 1),
            _ => return None,
        }
    }
    Some(places.map_or(digits as f64, |places| digits as f64 / POWERS[places]))
}

/// A leading decimal number, and where it ends: at 0 if there is none.
pub fn prefix(text: &[u8]) -> (f64, usize) {
    let digits = |from: usize| from + text[from..].iter().take_while(|byte| byte.is_ascii_digit()).count();
    let sign = |at: usize| at + usize::from(matches!(text.get(at), Some(b'+' | b'-')));
    let start = text.iter().take_while(|byte| is_space(byte)).count();
    let mut end = digits(sign(start));
    if text.get(end) == Some(&b'.') {
        end = digits(end + 1);
    }
    if matches!(text.get(end), Some(b'e' | b'E')) && digits(sign(end + 1)) > sign(end + 1) {
        end = digits(sign(end + 1));
    }
    // gawk reads these only with a sign, so that a name such as "Nancy" is no number.
    let word = text[sign(start)..].trim_ascii_end();
    if sign(start) > start && (word.eq_ignore_ascii_case(b"inf") || word.eq_ignore_ascii_case(b"nan")) {
        end = start + 4;
    }
    let value = str::from_utf8(&text[start..end]).ok().and_then(|number| number.parse().ok());
    value.map_or((0.0, 0), |value| (value, end))
}

/// As `prefix`, but `0x1F` is hexadecimal and `017` octal, as in a program's text and `strtonum`.
pub fn any_base(text: &[u8]) -> (f64, usize) {
    let in_radix = |skip: usize, radix: u32| {
        let digits = text[skip..].iter().map_while(|digit| char::from(*digit).to_digit(radix));
        digits.fold((0.0, skip), |(value, end), digit| (value * f64::from(radix) + f64::from(digit), end + 1))
    };
    let decimal = prefix(text);
    match text {
        [b'0', b'x' | b'X', digit, ..] if digit.is_ascii_hexdigit() => in_radix(2, 16),
        [b'0', ..] if in_radix(0, 8).1 == decimal.1 => in_radix(0, 8),
        _ => decimal,
    }
}

/// How gawk spells what is not a finite number.
pub fn special_name(value: f64) -> Option<&'static str> {
    match (value.is_finite(), value.is_nan(), value.is_sign_negative()) {
        (true, ..) => None,
        (_, true, true) => Some("-nan"),
        (_, true, false) => Some("+nan"),
        (_, false, true) => Some("-inf"),
        (_, false, false) => Some("+inf"),
    }
}

/// The value of `CONVFMT` or `OFMT`: one conversion with some text around it.
pub struct NumberFormat {
    before: Vec<u8>,
    spec: Option<Spec>,
    after: Vec<u8>,
}

impl NumberFormat {
    pub fn new(format: &[u8]) -> Self {
        let found = memchr::memchr(b'%', format).and_then(|at| Some((at, Spec::parse(&format[at + 1..])?)));
        let Some((at, (spec, length))) = found else {
            return Self { before: format.to_vec(), spec: None, after: Vec::new() };
        };
        let after = bstr::ByteSlice::replace(&format[at + 1 + length..], "%%", "%");
        Self { before: format[..at].to_vec(), spec: Some(spec), after }
    }

    /// Whole numbers ignore the format.
    pub fn write(&self, out: &mut Vec<u8>, value: f64) {
        if value.abs() < 1e18 && value as i64 as f64 == value {
            out.extend_from_slice(itoa::Buffer::new().format(value as i64).as_bytes());
        } else if special_name(value).is_some() || value == value.trunc() {
            convert(out, &Spec { conversion: b'd', ..Spec::default() }, value);
        } else {
            out.extend_from_slice(&self.before);
            if let Some(spec) = &self.spec {
                convert(out, spec, value);
            }
            out.extend_from_slice(&self.after);
        }
    }
}

/// One numeric conversion of `printf`.
pub fn convert(out: &mut Vec<u8>, spec: &Spec, value: f64) {
    if let Some(name) = special_name(value) {
        let name = if spec.conversion.is_ascii_uppercase() { name.to_ascii_uppercase() } else { name.to_owned() };
        return spec.pad(out, name.as_bytes(), name.len());
    }
    match spec.conversion {
        b'd' | b'i' if value.abs() < 1e18 => spec.integer(out, (value as i64).into()),
        b'd' | b'i' => spec.decimal(out, value < 0.0, &format!("{:.0}", value.abs())),
        b'o' | b'u' | b'x' | b'X' if (i64::MIN as f64..u64::MAX as f64).contains(&value) => {
            spec.integer(out, value as i128);
        }
        _ => spec.float(out, value),
    }
}
