//! The arithmetic and comparison operators.

use super::Run;
use crate::languages::awk::code::{Arithmetic, Comparison};
use crate::languages::awk::value::fatal;
use std::cmp::Ordering;

/// Without an order, one side is not a number.
#[inline(always)]
pub fn holds(comparison: Comparison, order: Option<Ordering>) -> bool {
    match comparison {
        Comparison::Less => order == Some(Ordering::Less),
        Comparison::AtMost => order.is_some_and(Ordering::is_le),
        Comparison::Equal => order == Some(Ordering::Equal),
        Comparison::Unequal => order != Some(Ordering::Equal),
        Comparison::AtLeast => order.is_some_and(Ordering::is_ge),
        Comparison::Greater => order == Some(Ordering::Greater),
    }
}

#[inline(always)]
pub fn calculate(operator: Arithmetic, left: f64, right: f64) -> Run<f64> {
    Ok(match operator {
        Arithmetic::Add => left + right,
        Arithmetic::Subtract => left - right,
        Arithmetic::Multiply => left * right,
        Arithmetic::Divide | Arithmetic::Remainder if right == 0.0 => return Err(fatal("division by zero attempted")),
        Arithmetic::Divide => left / right,
        Arithmetic::Remainder => remainder(left, right),
        Arithmetic::Power => power(left, right),
    })
}

/// WebAssembly has no instruction for this on floats.
fn remainder(left: f64, right: f64) -> f64 {
    let (dividend, divisor) = (left as u64, right as u64);
    let whole = left < 1e18 && right < 1e18 && dividend as f64 == left && divisor as f64 == right;
    if whole && divisor > 0 { (dividend % divisor) as f64 } else { left % right }
}

/// gawk squares and multiplies for a whole exponent, which rounds differently from `pow`.
fn power(mut base: f64, exponent: f64) -> f64 {
    if f64::from(exponent as i32) != exponent {
        return libm::pow(base, exponent);
    }
    let (mut result, mut bits) = (1.0, (exponent as i32).unsigned_abs());
    while bits > 0 {
        if bits & 1 == 1 {
            result *= base;
        }
        base *= base;
        bits >>= 1;
    }
    if exponent < 0.0 { 1.0 / result } else { result }
}
