//! bc's rules for the scale of each result, and its numbers in any base.

use super::code::Operator;
use crate::data::decimal::{Decimal, power_of_ten};
use num_bigint::{BigInt, BigUint};
use num_traits::{One, ToPrimitive, Zero};

pub type Computed = Result<Decimal, String>;

pub fn apply(operator: Operator, left: Decimal, right: Decimal, scale: u32) -> Computed {
    Ok(match operator {
        Operator::Add => left.plus(&right),
        Operator::Subtract => left.plus(&right.negated()),
        Operator::Multiply => at_most(left.times(&right), scale.max(left.scale).max(right.scale)),
        Operator::Divide => left.divided(&right, scale).ok_or("Divide by zero")?,
        Operator::Remainder => {
            let quotient = left.divided(&right, scale).ok_or("Modulo by zero")?;
            left.plus(&quotient.times(&right).negated())
        }
        Operator::Power => power(&left, &right, scale)?,
        Operator::Compare(holds) => Decimal::whole(u8::from(holds(left.compare(&right)))),
    })
}

fn at_most(number: Decimal, scale: u32) -> Decimal {
    if number.scale > scale { number.with_scale(scale) } else { number }
}

fn power(base: &Decimal, exponent: &Decimal, scale: u32) -> Computed {
    const TOO_LARGE: &str = "exponent too large in raise";
    let exponent = exponent.units_at(0).to_i32().ok_or(TOO_LARGE)?;
    let exact_scale = base.scale.checked_mul(exponent.unsigned_abs()).ok_or(TOO_LARGE)?;
    let exact = Decimal { units: base.units.pow(exponent.unsigned_abs()), scale: exact_scale };
    if exponent < 0 {
        return Ok(Decimal::whole(1).divided(&exact, scale).ok_or("Divide by zero")?);
    }
    Ok(at_most(exact, scale.max(base.scale)))
}

pub fn square_root(number: &Decimal, scale: u32) -> Computed {
    if number.is_negative() {
        return Err("Square root of a negative number".into());
    } else if number.is_zero() || number.compare(&Decimal::whole(1)).is_eq() {
        return Ok(number.clone().with_scale(0));
    }
    let scale = scale.max(number.scale);
    Ok(Decimal { units: number.units_at(scale.saturating_mul(2)).sqrt(), scale })
}

pub fn length(number: &Decimal) -> usize {
    number.units.magnitude().to_string().len().max(number.scale as usize)
}

/// A digit too large for the base counts as the largest that fits, unless it stands alone: `A` is always ten.
pub fn parse(text: &[u8], base: u32) -> Decimal {
    let value = |digit: &u8| char::from(*digit).to_digit(36).unwrap_or(0);
    let (whole, fraction) = text.split_at(memchr::memchr(b'.', text).unwrap_or(text.len()));
    let fraction = fraction.get(1..).unwrap_or_default();
    if let ([only], []) = (&whole[whole.iter().take_while(|digit| **digit == b'0').count()..], fraction) {
        return Decimal::whole(value(only));
    }
    let digits: Vec<_> = whole.iter().chain(fraction).map(|digit| value(digit).min(base - 1) as u8).collect();
    let (units, scale) =
        (BigInt::from(BigUint::from_radix_be(&digits, base).unwrap_or_default()), fraction.len() as u32);
    Decimal {
        units: if base == 10 { units } else { units * power_of_ten(scale) / BigInt::from(base).pow(scale) },
        scale,
    }
}

pub fn text(number: &Decimal, base: u32) -> String {
    if number.is_zero() {
        return "0".into();
    }
    let (sign, scale) = (if number.is_negative() { "-" } else { "" }, number.scale as usize);
    if base == 10 {
        let digits = number.units.magnitude().to_string();
        let (whole, fraction) = digits.split_at(digits.len().saturating_sub(scale));
        return [sign, whole, if scale > 0 { "." } else { "" }, &"0".repeat(scale - fraction.len()), fraction].concat();
    }
    let one = power_of_ten(number.scale).into_parts().1;
    let (whole, fraction) = (number.units.magnitude() / &one, number.units.magnitude() % &one);
    let mut text = sign.to_owned() + &digits(whole, 0, base);
    if scale > 0 {
        // As many digits as it takes to be at least as precise as the decimal ones.
        let (mut weight, mut count) = (BigUint::one(), 0);
        while weight < one {
            (weight, count) = (weight * base, count + 1);
        }
        text = text + "." + digits(fraction * weight / one, count, base).trim_start();
    }
    text
}

/// At least `count` digits. Past base 16, each is a decimal number after a space.
fn digits(mut number: BigUint, count: usize, base: u32) -> String {
    if base <= 16 {
        let digits = if number.is_zero() { String::new() } else { number.to_str_radix(base).to_uppercase() };
        return "0".repeat(count.saturating_sub(digits.len())) + &digits;
    }
    let (mut groups, width) = (Vec::new(), (base - 1).to_string().len());
    while !number.is_zero() || groups.len() < count {
        groups.push(format!(" {:0width$}", (&number % base).to_u32().unwrap_or(0)));
        number /= base;
    }
    groups.into_iter().rev().collect()
}
