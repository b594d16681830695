//! Exact decimal numbers for `bc` and `seq`. As in `bc`, digits that do not fit are cut off, never rounded.

use num_bigint::BigInt;
use num_traits::{Signed, Zero};
use std::borrow::Cow;
use std::cmp::Ordering;

/// `units` divided by ten to the `scale`.
#[derive(Clone, Default)]
pub struct Decimal {
    pub units: BigInt,
    pub scale: u32,
}

pub fn power_of_ten(exponent: u32) -> BigInt {
    10u64.checked_pow(exponent).map_or_else(|| BigInt::from(10).pow(exponent), BigInt::from)
}

impl Decimal {
    pub fn whole(units: impl Into<BigInt>) -> Self {
        Self { units: units.into(), scale: 0 }
    }

    pub fn is_zero(&self) -> bool {
        self.units.is_zero()
    }

    pub fn units_at(&self, scale: u32) -> Cow<'_, BigInt> {
        match scale.cmp(&self.scale) {
            Ordering::Equal => Cow::Borrowed(&self.units),
            Ordering::Greater => Cow::Owned(&self.units * power_of_ten(scale - self.scale)),
            Ordering::Less => Cow::Owned(&self.units / power_of_ten(self.scale - scale)),
        }
    }

    pub fn with_scale(self, scale: u32) -> Self {
        if scale == self.scale { self } else { Self { units: self.units_at(scale).into_owned(), scale } }
    }

    pub fn negated(self) -> Self {
        Self { units: -self.units, ..self }
    }

    pub fn plus(self, other: &Self) -> Self {
        let scale = self.scale.max(other.scale);
        Self { units: self.with_scale(scale).units + &*other.units_at(scale), scale }
    }

    pub fn times(&self, other: &Self) -> Self {
        Self { units: &self.units * &other.units, scale: self.scale.saturating_add(other.scale) }
    }

    /// None for a divisor of zero.
    pub fn divided(&self, divisor: &Self, scale: u32) -> Option<Self> {
        let units = self.units_at(scale.saturating_add(divisor.scale)).checked_div(&divisor.units)?;
        Some(Self { units, scale })
    }

    pub fn compare(&self, other: &Self) -> Ordering {
        let scale = self.scale.max(other.scale);
        self.units_at(scale).cmp(&other.units_at(scale))
    }

    pub fn is_negative(&self) -> bool {
        self.units.is_negative()
    }
}
