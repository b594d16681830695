//! `seq`, which counts in exact decimals.

use super::decimal::Decimal;
use num_bigint::BigInt;
use num_traits::{Signed, ToPrimitive};
use sys::common::format::Spec;
use sys::common::{Failure, Options, Outcome, Output};
use sys::process::Process;

/// Past this, GNU's `long double` overflows.
const MAX_EXPONENT: i32 = 4932;

struct Operand {
    value: Decimal,
    /// As written, so also for `-0`.
    negative: bool,
    /// The room that its sign and the digits before the point take.
    whole_width: usize,
}

enum Layout {
    Plain { width: usize },
    Formatted { before: String, spec: Spec, after: String },
}

struct Printer<'a> {
    layout: Layout,
    scale: usize,
    separator: &'a [u8],
    started: bool,
    negative_zero: bool,
}

pub async fn run(process: &Process, out: &mut Output) -> Outcome {
    let options =
        Options::parse_words(&process.name, &mark_operands(&process.args), "+f|format= s|separator= w|equal-width")?;
    let (first, step, last) = match &options.operands[..] {
        [] => return Err(Failure::new("missing operand")),
        [last] => ("1", "1", last),
        [first, last] => (first.as_str(), "1", last),
        [first, step, last] => (first.as_str(), step.as_str(), last),
        [_, _, _, extra, ..] => return Err(Failure::new(format!("extra operand '{extra}'"))),
    };
    let (first, increment) = (operand(first)?, operand(step)?.value);
    if increment.is_zero() {
        return Err(Failure::new(format!("invalid Zero increment value: '{step}'")));
    }
    let infinity =
        last.parse::<f64>().ok().filter(|number| number.is_infinite() && !last.contains(|c: char| c.is_ascii_digit()));
    let last = if infinity.is_some() { None } else { Some(operand(last)?) };
    let scale = first.value.scale.max(increment.scale);
    let layout = match (options.value("f"), options.has("w")) {
        (Some(_), true) => {
            return Err(Failure::new("format string may not be specified when printing equal width strings"));
        }
        (Some(format), false) => parse_format(format)?,
        (None, true) => {
            Layout::Plain { width: first.whole_width.max(last.as_ref().map_or(0, |last| last.whole_width)) }
        }
        (None, false) => Layout::Plain { width: 0 },
    };
    if infinity.is_some_and(|end| (end < 0.0) != increment.is_negative()) {
        return Ok(0);
    }
    // Nothing could print more numbers than fit 64 bits.
    let count = last.map_or(u64::MAX, |last| count(&first.value, &increment, last.value));
    let (separator, negative_zero) =
        (options.value("s").unwrap_or("\n").as_bytes(), first.negative && first.value.is_zero());
    let mut printer = Printer { layout, scale: scale as usize, separator, started: false, negative_zero };
    printer.print_all(out, first.value.with_scale(scale).units, increment.with_scale(scale).units, count).await?;
    if printer.started {
        out.push(b"\n");
    }
    Ok(0)
}

/// Puts `--` before a leading negative number, which is no option.
fn mark_operands(words: &[String]) -> Vec<String> {
    let (mut words, mut at) = (words.to_vec(), 0);
    while let Some(option) = words.get(at).and_then(|word| word.strip_prefix('-')).filter(|rest| *rest != "-") {
        if option.starts_with(|c: char| c == '.' || c.is_ascii_digit()) {
            words.insert(at, "--".into());
            break;
        }
        let is_long = option.len() > 1 && ("-format".starts_with(option) || "-separator".starts_with(option));
        at += if is_long || matches!(option.trim_start_matches('w'), "f" | "s") { 2 } else { 1 };
    }
    words
}

fn operand(word: &str) -> Result<Operand, Failure> {
    parse_number(word.trim_ascii_start())
        .ok_or_else(|| Failure::new(format!("invalid floating point argument: '{word}'")))
}

fn parse_number(text: &str) -> Option<Operand> {
    let (negative, unsigned) = (text.starts_with('-'), text.strip_prefix(['-', '+']).unwrap_or(text));
    let (value, width) = if let Some(digits) = unsigned.strip_prefix("0x").or(unsigned.strip_prefix("0X")) {
        (Decimal::whole(u128::from_str_radix(digits, 16).ok()?), 0)
    } else {
        let (mantissa, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let exponent = exponent.parse().ok().filter(|exponent| (-MAX_EXPONENT..=MAX_EXPONENT).contains(exponent))?;
        let digits =
            Some([whole, fraction].concat()).filter(|digits| digits.bytes().all(|byte| byte.is_ascii_digit()))?;
        let scale = fraction.len() as i32 - exponent;
        let units = (digits + &"0".repeat((-scale).max(0) as usize))
            .parse()
            .ok()
            .filter(|_| mantissa != "." && !mantissa.is_empty())?;
        (Decimal { units, scale: scale.max(0) as u32 }, whole.len().max(1) + exponent.max(0) as usize)
    };
    Some(Operand {
        value: if negative { value.negated() } else { value },
        negative,
        whole_width: width + usize::from(negative),
    })
}

fn count(first: &Decimal, step: &Decimal, last: Decimal) -> u64 {
    let distance = last.plus(&first.clone().negated());
    if !distance.is_zero() && distance.is_negative() != step.is_negative() {
        return 0;
    }
    distance.divided(step, 0).and_then(|steps| steps.units.to_u64()).unwrap_or(u64::MAX).saturating_add(1)
}

fn parse_format(format: &str) -> Result<Layout, Failure> {
    let bad = |problem: &str| Failure::new(format!("format '{format}' {problem}"));
    let directive_in = |text: &str| text.replace("%%", "__").find('%');
    let start = directive_in(format).ok_or_else(|| bad("has no % directive"))?;
    let (spec, length) = Spec::parse(&format.as_bytes()[start + 1..]).ok_or_else(|| bad("ends in %"))?;
    if !b"aefgAEFG".contains(&spec.conversion) || spec.star_width || spec.star_precision {
        return Err(bad("has an unknown directive; only %e, %f and %g print numbers"));
    }
    let after = &format[start + 1 + length..];
    if directive_in(after).is_some() {
        return Err(bad("has too many % directives"));
    }
    Ok(Layout::Formatted { before: format[..start].replace("%%", "%"), spec, after: after.replace("%%", "%") })
}

impl Printer<'_> {
    async fn print_all(
        &mut self,
        out: &mut Output,
        mut next: BigInt,
        step: BigInt,
        mut count: u64,
    ) -> Result<(), Failure> {
        if let (Some(mut small), Some(small_step)) = (next.to_i64(), step.to_i64()) {
            let mut digits = itoa::Buffer::new();
            while let Some(following) = small.checked_add(small_step).filter(|_| count > 0) {
                self.print(&mut out.buffer, small < 0, digits.format(small.unsigned_abs()));
                (small, count) = (following, count - 1);
                if out.is_full() {
                    out.flush().await?;
                }
            }
            next = small.into();
        }
        for _ in 0..count {
            self.print(&mut out.buffer, next.is_negative(), &next.magnitude().to_string());
            next += &step;
            out.drain().await?;
        }
        Ok(())
    }

    #[inline]
    fn print(&mut self, out: &mut Vec<u8>, mut negative: bool, digits: &str) {
        match self.separator {
            _ if !self.started => (self.started, negative) = (true, negative || self.negative_zero),
            [byte] => out.push(*byte),
            longer => out.extend_from_slice(longer),
        }
        match &self.layout {
            Layout::Plain { width: 0 } if self.scale == 0 && !negative => out.extend_from_slice(digits.as_bytes()),
            Layout::Plain { width } => {
                let (whole, fraction) = digits.as_bytes().split_at(digits.len().saturating_sub(self.scale));
                out.extend(negative.then_some(b'-'));
                out.extend((whole.len()..width.saturating_sub(negative.into()).max(1)).map(|_| b'0'));
                out.extend_from_slice(whole);
                out.extend((self.scale > 0).then_some(b'.'));
                out.extend((fraction.len()..self.scale).map(|_| b'0'));
                out.extend_from_slice(fraction);
            }
            Layout::Formatted { before, spec, after } => {
                let magnitude =
                    if self.scale == 0 { digits.parse() } else { format!("{digits}e-{}", self.scale).parse() };
                let magnitude: f64 = magnitude.unwrap_or(f64::NAN);
                out.extend_from_slice(before.as_bytes());
                match spec.precision.unwrap_or(6).checked_sub(self.scale) {
                    Some(zeros) if spec.conversion == b'f' => self.print_fixed(out, spec, negative, digits, zeros),
                    _ => spec.float(out, if negative { -magnitude } else { magnitude }),
                }
                out.extend_from_slice(after.as_bytes());
            }
        }
    }

    /// `%f` where nothing is rounded away. A double would spoil long numbers.
    fn print_fixed(&self, out: &mut Vec<u8>, spec: &Spec, negative: bool, digits: &str, zeros: usize) {
        let mut text = "0".repeat((self.scale + 1).saturating_sub(digits.len())) + digits;
        if self.scale + zeros > 0 || spec.alternate {
            text.insert(text.len() - self.scale, '.');
        }
        Spec { precision: None, ..*spec }.decimal(out, negative, &(text + &"0".repeat(zeros)));
    }
}
