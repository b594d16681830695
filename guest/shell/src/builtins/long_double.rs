//! `%f`, `%e`, `%g` and `%a` of a `long double`, which is what bash prints.
//!
//! Its 64 bits round a decimal such as 2.675 otherwise than a double's 53 do, so this computes on exact fractions.

use num_bigint::BigUint;
use sys::common::float::{Float, Magnitude};
use sys::common::format::Spec;

/// The decimal exponents that the type can hold.
const RANGE: std::ops::RangeInclusive<i64> = -4950..=4933;
/// No number of the type has a digit other than zero after this many.
const EXACT_DIGITS: usize = 17_000;

/// `mantissa` times two to the `exponent`.
struct Number {
    mantissa: BigUint,
    exponent: i64,
}

/// A fraction with more factors of two and of ten, rounded to the nearest whole number, or to the even one.
fn rounded(mut above: BigUint, twos: i64, tens: i64) -> BigUint {
    let mut below = BigUint::from(1u8);
    *if twos < 0 { &mut below } else { &mut above } <<= twos.unsigned_abs();
    *if tens < 0 { &mut below } else { &mut above } *= BigUint::from(10u8).pow(tens.unsigned_abs() as u32);
    let (quotient, twice_rest) = (&above / &below, (above % &below) << 1u8);
    let goes_up = twice_rest > below || (twice_rest == below && quotient.bit(0));
    quotient + u8::from(goes_up)
}

impl Number {
    fn nearest(digits: &[u8], tens: i64) -> Self {
        let kept = digits.len().min(EXACT_DIGITS);
        let (whole, tens) =
            (BigUint::parse_bytes(&digits[..kept], 10).unwrap_or_default(), tens + (digits.len() - kept) as i64);
        // The estimate is at most a little too low.
        let mut exponent = whole.bits() as i64 + (tens as f64 * std::f64::consts::LOG2_10) as i64 - 67;
        loop {
            let mantissa = rounded(whole.clone(), -exponent, tens);
            if mantissa.bits() <= 64 {
                return Self { exponent: if whole.bits() == 0 { -60 } else { exponent }, mantissa };
            }
            exponent += 1;
        }
    }

    /// Its digits, when it is rounded to this many places.
    fn digits(&self, places: i64) -> String {
        let exact = places.min(EXACT_DIGITS as i64);
        rounded(self.mantissa.clone(), self.exponent, exact).to_string() + &"0".repeat((places - exact) as usize)
    }

    fn fixed(&self, places: usize) -> String {
        let digits = self.digits(places as i64);
        let mut text = "0".repeat((places + 1).saturating_sub(digits.len())) + &digits;
        text.insert(text.len() - places, '.');
        text
    }

    /// `d.ddd`, and its power of ten.
    fn scientific(&self, places: usize) -> (String, i64) {
        if self.mantissa.bits() == 0 {
            return (self.fixed(places), 0);
        }
        let mut power = ((self.exponent + 63) as f64 * std::f64::consts::LOG10_2).floor() as i64;
        loop {
            let mut text = self.digits(places as i64 - power);
            if text.len() <= places + 1 {
                text.insert(1, '.');
                return (text, power);
            }
            power += 1;
        }
    }

    /// `h.hhh`, whose first digit holds four bits, and its power of two.
    fn hexadecimal(&self, precision: Option<usize>) -> (String, i64) {
        let (places, mut power) = (precision.unwrap_or(15), self.exponent + 60);
        let kept = places.min(15);
        let mut text =
            format!("{:0width$x}", rounded(self.mantissa.clone(), 4 * (kept as i64 - 15), 0), width = kept + 1);
        if text.len() > kept + 1 {
            text.pop();
            power += 4;
        }
        text.insert(1, '.');
        text += &"0".repeat(places - kept);
        (if precision.is_none() { text.trim_end_matches('0').to_owned() } else { text }, power)
    }
}

pub fn format(out: &mut Vec<u8>, spec: &Spec, float: &Float) {
    let signed = |size: f64| if float.negative { -size } else { size };
    let number = match &float.magnitude {
        Magnitude::Nan => return spec.float(out, signed(f64::NAN)),
        Magnitude::Finite { digits, exponent } => match i64::from(*exponent) + digits.len() as i64 {
            size if RANGE.contains(&size) && !digits.is_empty() => Number::nearest(digits, (*exponent).into()),
            size if size < 0 || digits.is_empty() => Number::nearest(b"0", 0),
            _ => return spec.float(out, signed(f64::INFINITY)),
        },
        Magnitude::Infinite => return spec.float(out, signed(f64::INFINITY)),
    };
    let (places, kind) = (spec.precision.unwrap_or(6), spec.conversion.to_ascii_lowercase());
    let with_power = |(text, power): (String, i64)| (text, format!("e{power:+03}"));
    let (mut text, suffix) = match kind {
        b'f' => (number.fixed(places), String::new()),
        b'e' => with_power(number.scientific(places)),
        b'a' => {
            let (text, power) = number.hexadecimal(spec.precision);
            (text, format!("p{power:+}"))
        }
        _ => match number.scientific(places.max(1) - 1) {
            (_, power) if (-4..places.max(1) as i64).contains(&power) => {
                (number.fixed((places.max(1) as i64 - 1 - power) as usize), String::new())
            }
            scientific => with_power(scientific),
        },
    };
    if !spec.alternate {
        text.truncate(if kind == b'g' { text.trim_end_matches('0') } else { &text }.trim_end_matches('.').len());
    }
    spec.spelled(out, float.negative, if kind == b'a' { "0x" } else { "" }, &(text + &suffix));
}
