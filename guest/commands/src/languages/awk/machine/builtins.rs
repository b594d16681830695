//! Calls the built-in functions, and holds the small ones.

use super::{Machine, Run};
use crate::languages::awk::code::Builtin;
use crate::languages::awk::number;
use crate::languages::awk::text::Text;
use crate::languages::awk::value::{Value, fatal};
use crate::languages::bytes::change_case;
use sys::clock;

/// SplitMix64.
pub struct Random {
    seed: i64,
    state: u64,
}

impl Random {
    pub fn new(seed: i64) -> Self {
        Self { seed, state: seed as u64 }
    }

    fn next(&mut self) -> f64 {
        self.state = self.state.wrapping_add(0x9E37_79B9_7F4A_7C15);
        let mixed = (self.state ^ (self.state >> 30)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94D0_49BB_1331_11EB);
        ((mixed ^ (mixed >> 31)) >> 11) as f64 / (1u64 << 53) as f64
    }
}

pub fn now() -> i64 {
    clock::now().div_euclid(1_000_000)
}

fn bits(value: &Value) -> Run<u64> {
    let number = value.number();
    if number < 0.0 { Err(fatal("a bit function was given a negative value")) } else { Ok(number as u64) }
}

/// Drops the high bits that a float could not hold along with the low ones, as gawk does.
fn from_bits(bits: u64) -> f64 {
    let mask = (1u64 << f64::MANTISSA_DIGITS) - 1;
    (bits & mask.checked_shl(bits.trailing_zeros()).unwrap_or(0)) as f64
}

fn type_name(value: &Value) -> &'static str {
    match value {
        Value::Unset => {
            sys::notice::give(format_args!("awk's typeof says untyped also where gawk says unassigned"));
            "untyped"
        }
        Value::Number(_) => "number",
        Value::Input(_) if value.numeric().is_some() => "strnum",
        Value::String(_) | Value::Input(_) => "string",
        Value::Regex(_) => "regexp",
        Value::Array(_) => "array",
    }
}

impl Machine<'_> {
    /// Pops `count` arguments.
    pub(super) fn builtin(&mut self, builtin: Builtin, count: usize) -> Run<Value> {
        let start = self.stack.len() - count;
        let argument = |index: usize| self.stack.get(start + index).cloned();
        let text = |index: usize| self.text(&self.stack[start + index]);
        let number = |index: usize| self.stack.get(start + index).map(Value::number);
        let result = match builtin {
            Builtin::Length => match &self.stack[start] {
                Value::Array(array) => array.len().into(),
                _ => self.characters.count(&text(0)).into(),
            },
            Builtin::Substr => {
                let skip = number(1).map_or(0, |first| first as usize).saturating_sub(1);
                let length = number(2).map_or(usize::MAX, |length| length as usize);
                Value::String(self.characters.substring(&text(0), skip, length))
            }
            Builtin::Index => self.index(text(0), text(1)).into(),
            Builtin::Tolower | Builtin::Toupper => {
                Value::String(change_case(&text(0), builtin == Builtin::Toupper, self.settings.bytes).into())
            }
            Builtin::Sprintf => {
                let mut formatted = Vec::with_capacity(32);
                self.format(start, &mut formatted)?;
                Value::String(formatted.into())
            }
            Builtin::Split | Builtin::Patsplit => {
                let (parts, separators) = (argument(1).unwrap_or_default(), argument(3));
                self.split(builtin == Builtin::Patsplit, &text(0), parts, argument(2), separators)?.into()
            }
            Builtin::Match => self.locate(&text(0), &argument(1).unwrap_or_default(), argument(2))?.into(),
            Builtin::Gensub => {
                Value::String(self.gensub(&argument(0).unwrap_or_default(), &text(1), &text(2), text(3))?)
            }
            Builtin::Asort | Builtin::Asorti => {
                let order = argument(2).map(|order| self.text(&order));
                self.asort(builtin == Builtin::Asorti, argument(0).unwrap_or_default(), argument(1), order)?.into()
            }
            Builtin::Isarray => matches!(self.stack[start], Value::Array(_)).into(),
            Builtin::Typeof => type_name(&self.stack[start]).into(),
            Builtin::Strtonum => Value::Number(if let Value::Number(number) = self.stack[start] {
                number
            } else {
                number::any_base(&text(0)).0
            }),
            Builtin::Strftime => {
                let (format, utc) = ((count > 0).then(|| text(0)), argument(2).is_some_and(|utc| utc.is_true()));
                Value::String(self.strftime(format, number(1), utc)?)
            }
            Builtin::Mktime => Value::Number(self.mktime(&text(0), argument(1).is_some_and(|utc| utc.is_true()))?),
            _ => Value::Number(self.numeric(builtin, start)?),
        };
        self.stack.truncate(start);
        Ok(result)
    }

    fn numeric(&mut self, builtin: Builtin, start: usize) -> Run<f64> {
        let arguments = &self.stack[start..];
        let first = arguments.first().map_or(0.0, Value::number);
        let fold = |initial, combine: fn(u64, u64) -> u64| {
            arguments.iter().try_fold(initial, |result, value| Ok(combine(result, bits(value)?))).map(from_bits)
        };
        let shift = |shift: fn(u64, u32) -> Option<u64>| -> Run<f64> {
            let distance = bits(&arguments[1])?.min(64) as u32;
            Ok(from_bits(shift(bits(&arguments[0])?, distance).unwrap_or(0)))
        };
        Ok(match builtin {
            Builtin::Int => first.trunc(),
            Builtin::Sqrt => first.sqrt(),
            Builtin::Exp => libm::exp(first),
            Builtin::Log => libm::log(first),
            Builtin::Sin => libm::sin(first),
            Builtin::Cos => libm::cos(first),
            Builtin::Atan2 => libm::atan2(first, arguments[1].number()),
            Builtin::And => fold(u64::MAX, |left, right| left & right)?,
            Builtin::Or => fold(0, |left, right| left | right)?,
            Builtin::Xor => fold(0, |left, right| left ^ right)?,
            Builtin::Compl => from_bits(!bits(&arguments[0])?),
            Builtin::Lshift => shift(u64::checked_shl)?,
            Builtin::Rshift => shift(u64::checked_shr)?,
            Builtin::Rand => self.random.next(),
            Builtin::Srand => {
                let seed = if arguments.is_empty() { now() } else { first as i64 };
                std::mem::replace(&mut self.random, Random::new(seed)).seed as f64
            }
            _ => return Err(fatal("this function has an instruction of its own")),
        })
    }

    fn index(&mut self, mut text: Text, mut wanted: Text) -> usize {
        if self.ignore_case {
            [text, wanted] = [text, wanted].map(|text| change_case(&text, false, self.settings.bytes).into());
        }
        memchr::memmem::find(&text, &wanted).map_or(0, |at| self.characters.before(&text, at) + 1)
    }
}
