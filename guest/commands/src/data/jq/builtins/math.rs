//! The C library's functions of doubles.

use super::{Table, number};
use crate::data::jq::value::{Fallible, Value};

type Unary = fn(f64) -> f64;

pub const UNARY: &[(&str, Unary)] = &[
    ("floor", f64::floor),
    ("ceil", f64::ceil),
    ("round", f64::round),
    ("trunc", f64::trunc),
    ("rint", f64::round_ties_even),
    ("nearbyint", f64::round_ties_even),
    ("fabs", f64::abs),
    ("sqrt", f64::sqrt),
    ("cbrt", libm::cbrt),
    ("exp", libm::exp),
    ("exp2", libm::exp2),
    ("exp10", |x| power(10.0, x)),
    ("expm1", libm::expm1),
    ("log", libm::log),
    ("log2", libm::log2),
    ("log10", libm::log10),
    ("log1p", libm::log1p),
    ("logb", |x| if x == 0.0 || !x.is_finite() { libm::log2(x.abs()) } else { libm::ilogb(x).into() }),
    ("significand", |x| 2.0 * libm::frexp(x).0),
    ("sin", libm::sin),
    ("cos", libm::cos),
    ("tan", libm::tan),
    ("asin", libm::asin),
    ("acos", libm::acos),
    ("atan", libm::atan),
    ("sinh", libm::sinh),
    ("cosh", libm::cosh),
    ("tanh", libm::tanh),
    ("asinh", libm::asinh),
    ("acosh", libm::acosh),
    ("atanh", libm::atanh),
    ("erf", libm::erf),
    ("erfc", libm::erfc),
    ("gamma", libm::lgamma),
    ("lgamma", libm::lgamma),
    ("tgamma", libm::tgamma),
    ("j0", libm::j0),
    ("j1", libm::j1),
    ("y0", libm::y0),
    ("y1", libm::y1),
];

pub const TABLE: Table = &[
    ("infinite", 0, |_, _, _| Ok(f64::INFINITY.into())),
    ("nan", 0, |_, _, _| Ok(f64::NAN.into())),
    ("isinfinite", 0, |_, input, _| Ok(input.number().is_some_and(f64::is_infinite).into())),
    ("isnan", 0, |_, input, _| Ok(input.is_nan().into())),
    ("isnormal", 0, |_, input, _| Ok(input.number().is_some_and(f64::is_normal).into())),
    ("frexp", 0, |_, input, _| Ok(pair(libm::frexp(number(&input)?)))),
    ("modf", 0, |_, input, _| Ok(pair(libm::modf(number(&input)?)))),
    ("lgamma_r", 0, |_, input, _| Ok(pair(libm::lgamma_r(number(&input)?)))),
    ("pow", 2, |_, _, given| binary(given, power)),
    ("atan2", 2, |_, _, given| binary(given, libm::atan2)),
    ("hypot", 2, |_, _, given| binary(given, libm::hypot)),
    ("fmod", 2, |_, _, given| binary(given, libm::fmod)),
    ("drem", 2, |_, _, given| binary(given, libm::remainder)),
    ("remainder", 2, |_, _, given| binary(given, libm::remainder)),
    ("copysign", 2, |_, _, given| binary(given, f64::copysign)),
    ("fdim", 2, |_, _, given| binary(given, libm::fdim)),
    ("fmax", 2, |_, _, given| binary(given, libm::fmax)),
    ("fmin", 2, |_, _, given| binary(given, libm::fmin)),
    ("nextafter", 2, |_, _, given| binary(given, libm::nextafter)),
    ("nexttoward", 2, |_, _, given| binary(given, libm::nextafter)),
    ("ldexp", 2, |_, _, given| binary(given, scale)),
    ("scalbln", 2, |_, _, given| binary(given, scale)),
    ("scalb", 2, |_, _, given| binary(given, |x, by| if by == by.trunc() { scale(x, by) } else { f64::NAN })),
    ("jn", 2, |_, _, given| binary(given, |order, x| libm::jn(order as i32, x))),
    ("yn", 2, |_, _, given| binary(given, |order, x| libm::yn(order as i32, x))),
    ("fma", 3, |_, _, given| Ok(libm::fma(number(&given[0])?, number(&given[1])?, number(&given[2])?).into())),
];

fn binary(given: &[Value], function: fn(f64, f64) -> f64) -> Fallible {
    Ok(function(number(&given[0])?, number(&given[1])?).into())
}

fn pair((first, second): (f64, impl Into<f64>)) -> Value {
    [first, second.into()].into_iter().collect()
}

fn scale(x: f64, by: f64) -> f64 {
    libm::scalbn(x, by as i32)
}

/// Scripts round with powers of ten, so those must be the nearest double, which `libm` does not promise.
fn power(base: f64, exponent: f64) -> f64 {
    let exact = (base == 10.0 && exponent == exponent.trunc()).then(|| format!("1e{exponent}").parse().ok());
    exact.flatten().unwrap_or_else(|| libm::pow(base, exponent))
}
