//! The functions of `bc -l`. Each sums a series in fixed point with spare digits, and then cuts those off.

use super::numbers::Computed;
use crate::data::decimal::{Decimal, power_of_ten};
use num_bigint::BigInt;
use num_traits::{Signed, ToPrimitive, Zero};

const SPARE_DIGITS: u32 = 25;

/// Takes the arguments and the scale.
pub type Builtin = fn(&[Decimal], u32) -> Computed;

/// Names and arities.
pub const FUNCTIONS: [(&str, usize, Builtin); 6] = [
    ("s", 1, |given, scale| Ok(wave(&given[0], scale, 1))),
    ("c", 1, |given, scale| Ok(wave(&given[0], scale, 0))),
    ("a", 1, |given, scale| Ok(arctangent(&given[0], scale))),
    ("l", 1, |given, scale| Ok(logarithm(&given[0], scale))),
    ("e", 1, |given, scale| exponential(&given[0], scale)),
    ("j", 2, |given, scale| bessel(&given[0], &given[1], scale)),
];

struct Fixed {
    one: BigInt,
    digits: u32,
    scale: u32,
}

impl Fixed {
    /// `lost` is how many digits the method itself may spoil.
    fn new(scale: u32, lost: u32) -> Self {
        let digits = scale.saturating_add(lost).saturating_add(SPARE_DIGITS);
        Self { one: power_of_ten(digits), digits, scale }
    }

    fn read(&self, number: &Decimal) -> BigInt {
        number.units_at(self.digits).into_owned()
    }

    /// A result within a hair of the next digit, such as the cosine of `4*a(1)`, is taken to reach it.
    fn result(&self, units: BigInt) -> Decimal {
        let units = units.signum() * power_of_ten(self.digits - self.scale - SPARE_DIGITS / 2) + units;
        Decimal { units, scale: self.digits }.with_scale(self.scale)
    }

    fn times(&self, a: &BigInt, b: &BigInt) -> BigInt {
        a * b / &self.one
    }

    /// Each term is the one before, times `factor`, divided by `divisor` of its number.
    fn series(&self, mut term: BigInt, factor: &BigInt, divisor: impl Fn(u64) -> u64) -> BigInt {
        let (mut sum, mut number) = (BigInt::ZERO, 0);
        while !term.is_zero() {
            sum += &term;
            number += 1;
            term = self.times(&term, factor) / divisor(number);
        }
        sum
    }

    /// x + x·factor/3 + x·factor²/5 + …
    fn odd_series(&self, mut power: BigInt, factor: &BigInt) -> BigInt {
        let (mut sum, mut divisor) = (BigInt::ZERO, 1u64);
        while !power.is_zero() {
            sum += &power / divisor;
            (power, divisor) = (self.times(&power, factor), divisor + 2);
        }
        sum
    }

    /// Halves the angle until the series is quick.
    fn arctangent(&self, mut x: BigInt) -> BigInt {
        const HALVINGS: u32 = 6;
        for _ in 0..HALVINGS {
            x = &x * &self.one / (&self.one + (&self.one * &self.one + &x * &x).sqrt());
        }
        let factor = -self.times(&x, &x);
        self.odd_series(x, &factor) << HALVINGS
    }
}

fn whole_digits(number: &Decimal) -> u32 {
    number.units_at(0).to_string().len() as u32
}

/// The sine if the series starts with the first power, the cosine if with the zeroth.
fn wave(angle: &Decimal, scale: u32, first_power: u64) -> Decimal {
    let fixed = Fixed::new(scale, whole_digits(angle));
    let x = fixed.read(angle) % (fixed.arctangent(fixed.one.clone()) * 8);
    let factor = -fixed.times(&x, &x);
    let first = if first_power == 1 { x } else { fixed.one.clone() };
    fixed.result(fixed.series(first, &factor, |n| (2 * n + first_power - 1) * (2 * n + first_power)))
}

fn arctangent(x: &Decimal, scale: u32) -> Decimal {
    let fixed = Fixed::new(scale, 0);
    fixed.result(fixed.arctangent(fixed.read(x)))
}

fn logarithm(x: &Decimal, scale: u32) -> Decimal {
    if !x.units.is_positive() {
        // What GNU bc gives for minus infinity.
        return Decimal::whole(1 - power_of_ten(scale)).with_scale(scale);
    }
    let fixed = Fixed::new(scale, x.scale);
    let (mut x, mut roots) = (fixed.read(x), 0u32);
    while (&x - &fixed.one).abs() * 16 > fixed.one {
        (x, roots) = ((x * &fixed.one).sqrt(), roots + 1);
    }
    let ratio = (&x - &fixed.one) * &fixed.one / (x + &fixed.one);
    let factor = fixed.times(&ratio, &ratio);
    fixed.result(fixed.odd_series(ratio, &factor) << (roots + 1))
}

fn magnitude(number: &Decimal) -> Result<u32, String> {
    number.units_at(0).abs().to_u32().ok_or_else(|| "argument too large".into())
}

fn exponential(x: &Decimal, scale: u32) -> Computed {
    if x.compare(&Decimal::whole(-3 * (i64::from(scale) + 1))).is_lt() {
        return Ok(Decimal::default().with_scale(scale));
    }
    let size = magnitude(x)?;
    let (fixed, halvings) = (Fixed::new(scale, size / 2), u32::BITS - size.leading_zeros() + 4);
    let root = fixed.series(fixed.one.clone(), &(fixed.read(x) >> halvings), |n| n);
    Ok(fixed.result((0..halvings).fold(root, |power, _| fixed.times(&power, &power))))
}

fn bessel(order: &Decimal, x: &Decimal, scale: u32) -> Computed {
    let (n, fixed) = (u64::from(magnitude(order)?), Fixed::new(scale, magnitude(x)?));
    let half = fixed.read(x) / if order.is_negative() { -2 } else { 2 };
    let first = (1..=n).fold(fixed.one.clone(), |term, k| fixed.times(&term, &half) / k);
    Ok(fixed.result(fixed.series(first, &-fixed.times(&half, &half), |k| k * (k + n))))
}
