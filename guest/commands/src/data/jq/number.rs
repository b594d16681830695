//! Numbers as jq reads and prints them: a literal keeps its digits until arithmetic touches it.

use super::value::Value;
use std::cmp::Ordering;
use std::rc::Rc;

/// A double holds any decimal of this many digits.
const EXACT_DIGITS: usize = 15;

/// `digits` times ten to the `exponent`.
#[derive(Clone)]
pub struct Literal {
    pub value: f64,
    /// Without leading zeros, so empty for zero.
    digits: Box<str>,
    exponent: i64,
}

pub fn parse(text: &[u8]) -> Option<Value> {
    parse_short(text).or_else(|| {
        let text = std::str::from_utf8(text).ok()?;
        let value: f64 = text.parse().ok()?;
        if !text.contains(|c: char| c.is_ascii_digit()) {
            return Some(Value::Number(value));
        }
        Some(Literal::new(text, value).map_or(Value::Number(value), |literal| Value::Literal(Rc::new(literal))))
    })
}

fn parse_short(text: &[u8]) -> Option<Value> {
    let unsigned = text.strip_prefix(b"-").unwrap_or(text);
    if unsigned.is_empty() || unsigned.len() > EXACT_DIGITS {
        return None;
    }
    let (mut digits, mut divisor) = (0u64, 0u64);
    for &byte in unsigned {
        match byte {
            b'0'..=b'9' => (digits, divisor) = (digits * 10 + u64::from(byte - b'0'), divisor * 10),
            b'.' if divisor == 0 => divisor = 1,
            _ => return None,
        }
    }
    let magnitude = digits as f64 / divisor.max(1) as f64;
    let prints_differently = divisor > 0 && (digits % 10 == 0 || magnitude < 1e-4);
    (!prints_differently).then_some(Value::Short(if unsigned.len() < text.len() { -magnitude } else { magnitude }))
}

impl Literal {
    /// `text` is already known to be a number. None if its exponent is beyond reason.
    fn new(text: &str, value: f64) -> Option<Self> {
        let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let digits = [whole, fraction].concat().trim_start_matches(['+', '-', '0']).into();
        let exponent = i64::from(exponent.parse::<i32>().ok()?) - fraction.len() as i64;
        (exponent.abs() < 1_000_000_000).then_some(Self { value, digits, exponent })
    }

    pub fn with_sign(&self, negative: bool) -> Value {
        let value = if negative && !self.digits.is_empty() { -self.value.abs() } else { self.value.abs() };
        Value::Literal(Rc::new(Self { value, ..self.clone() }))
    }

    /// Orders two numbers whose doubles are equal. Literals may still differ in their further digits.
    pub fn break_tie(a: &Value, b: &Value) -> Ordering {
        let widen = |short: f64| Self::new(&short.to_string(), short);
        match (a, b) {
            (Value::Literal(a), Value::Literal(b)) => a.compare(b),
            (Value::Literal(a), Value::Short(b)) => widen(*b).map_or(Ordering::Equal, |b| a.compare(&b)),
            (Value::Short(a), Value::Literal(b)) => widen(*a).map_or(Ordering::Equal, |a| a.compare(b)),
            _ => Ordering::Equal,
        }
    }

    fn compare(&self, other: &Self) -> Ordering {
        let signed = |literal: &Self| if literal.digits.is_empty() { 0 } else { literal.value.signum() as i8 };
        let order = self.magnitude().cmp(&other.magnitude());
        signed(self).cmp(&signed(other)).then(if signed(self) < 0 { order.reverse() } else { order })
    }

    fn magnitude(&self) -> Option<(i64, &str)> {
        (!self.digits.is_empty()).then(|| (self.digits.len() as i64 + self.exponent, self.digits.trim_end_matches('0')))
    }

    /// The canonical form of the General Decimal Arithmetic specification.
    pub fn write(&self, out: &mut Vec<u8>) {
        if self.value.is_sign_negative() {
            out.push(b'-');
        }
        let digits = if self.digits.is_empty() { b"0" } else { self.digits.as_bytes() };
        let point = digits.len() as i64 + self.exponent;
        if self.exponent <= 0 && point > -6 {
            write_plain(out, digits, point);
        } else {
            write_plain(out, digits, 1);
            out.extend_from_slice(format!("E{:+}", point - 1).as_bytes());
        }
    }
}

/// The shortest digits that read back as the same double.
pub fn write_double(out: &mut Vec<u8>, number: f64) {
    if number.is_nan() {
        return out.extend_from_slice(b"null");
    }
    if number.is_sign_negative() {
        out.push(b'-');
    }
    let magnitude = number.abs().min(f64::MAX);
    if magnitude < 1e15 {
        if magnitude == magnitude.trunc() {
            return out.extend_from_slice(itoa::Buffer::new().format(magnitude as u64).as_bytes());
        } else if magnitude >= 1e-4 {
            return out.extend_from_slice(ryu::Buffer::new().format_finite(magnitude).as_bytes());
        }
    }
    let Some(shortest) = Literal::new(ryu::Buffer::new().format_finite(magnitude), magnitude) else { return };
    let (point, digits) = shortest.magnitude().unwrap_or((1, "0"));
    if point <= -4 || point > digits.len() as i64 + 15 {
        write_plain(out, digits.as_bytes(), 1);
        out.extend_from_slice(format!("e{:+03}", point - 1).as_bytes());
    } else {
        write_plain(out, digits.as_bytes(), point);
    }
}

/// `point` counts the digits before the decimal point.
fn write_plain(out: &mut Vec<u8>, digits: &[u8], point: i64) {
    let (whole, fraction) = digits.split_at(point.clamp(0, digits.len() as i64) as usize);
    out.extend_from_slice(if whole.is_empty() { b"0" } else { whole });
    out.extend((digits.len() as i64..point).map(|_| b'0'));
    if !fraction.is_empty() {
        out.push(b'.');
        out.extend((point..0).map(|_| b'0'));
        out.extend_from_slice(fraction);
    }
}
