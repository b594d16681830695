//! `numfmt`: numbers to and from forms such as `1.5K`. The arithmetic is exact.

use super::{lines, ranges};
use std::ops::Range;
use sys::common::format::Spec;
use sys::common::{Failure, Input, Options, Outcome, Output, size, warn};
use sys::process::Process;

// This locale has no thousands separator, so `--grouping` has nothing to add.
const OPTIONS: &str = "d|delimiter= field= format= from= from-unit= grouping header=? invalid= padding= round= suffix= to= \
    to-unit= unit-separator= z|zero-terminated";
const UNITS: &str = "KMGTPEZYRQ";

struct Format<'a> {
    from: &'a str,
    to: &'a str,
    round: &'a str,
    from_unit: u128,
    to_unit: u128,
    suffix: &'a str,
    unit_separator: &'a str,
    /// `--format`: the text before its directive, the directive, and the text after it.
    template: (&'a str, Spec, &'a str),
    padding: Spec,
    fields: Vec<Range<usize>>,
    delimiter: Option<&'a str>,
}

/// A number's size as a fraction.
#[derive(Clone, Copy)]
struct Number {
    negative: bool,
    top: u128,
    bottom: u128,
    /// How many decimals it was written with.
    places: u32,
}

pub async fn run(process: &Process, out: &mut Output) -> Outcome {
    let options = Options::parse(process, OPTIONS)?;
    let (format, line_end) = (Format::new(&options)?, lines::delimiter(&options));
    let on_invalid = choice(&options, "invalid", &["abort", "fail", "warn", "ignore"])?;
    let (mut input, mut headers) = if options.operands.is_empty() {
        (Input::open(process, "-")?, options.number("header")?.unwrap_or(u64::from(options.has("header"))))
    } else {
        (Input::from_bytes("-", options.operands.iter().flat_map(|word| word.bytes().chain([line_end])).collect()), 0)
    };
    let (mut status, mut invalid) = (0, Vec::new());
    while let Some(line) = input.line(line_end).await? {
        if headers > 0 {
            headers -= 1;
            out.push(line);
            continue;
        }
        let text = lines::strip(line, line_end);
        format.line(text, on_invalid == "abort", &mut invalid, &mut out.buffer);
        for message in invalid.drain(..).filter(|_| on_invalid != "ignore") {
            if on_invalid == "abort" {
                return Err(Failure::Status(2, message));
            }
            warn(process, message).await;
            status = if on_invalid == "fail" { 2 } else { 0 };
        }
        out.write(&line[text.len()..]).await?;
    }
    Ok(status)
}

/// The value of `key`, which must be one of `known`. The first is the default.
fn choice(options: &Options, key: &str, known: &[&'static str]) -> Result<&'static str, Failure> {
    let given = options.value(key).unwrap_or(known[0]);
    let invalid = || Failure::new(format!("invalid argument '{given}' for --{key}: use one of {}", known.join(", ")));
    known.iter().copied().find(|name| *name == given).ok_or_else(invalid)
}

impl<'a> Format<'a> {
    fn new(options: &'a Options) -> Result<Self, Failure> {
        let unit = |key| {
            let text = options.value(key).unwrap_or("1");
            let spelled =
                if text.ends_with(|last: char| last.is_ascii_digit()) { text.to_owned() } else { format!("{text}B") };
            let size = size::parse(&spelled).filter(|size| *size > 0);
            size.map(u128::from).ok_or_else(|| Failure::new(format!("invalid unit size '{text}'")))
        };
        let format = options.value("format").unwrap_or("%f");
        let template =
            template(format).ok_or_else(|| Failure::new(format!("the format '{format}' needs one %f directive")))?;
        let mut padding = Spec::default();
        padding.set_width(options.number("padding")?.unwrap_or(0));
        if template.1.width > 0 && (template.1.left || !template.1.zero) {
            padding = template.1;
        }
        if options.value("d").is_some_and(|delimiter| delimiter.chars().count() > 1) {
            return Err(Failure::new("the delimiter must be a single character"));
        }
        Ok(Self {
            from: choice(options, "from", &["none", "auto", "si", "iec", "iec-i"])?,
            to: choice(options, "to", &["none", "si", "iec", "iec-i"])?,
            round: choice(options, "round", &["from-zero", "up", "down", "towards-zero", "nearest"])?,
            from_unit: unit("from-unit")?,
            to_unit: unit("to-unit")?,
            suffix: options.value("suffix").unwrap_or_default(),
            unit_separator: options.value("unit-separator").unwrap_or_default(),
            template,
            padding,
            fields: ranges::parse(options.value("field").map_or("1", |list| if list == "-" { "1-" } else { list }))?,
            delimiter: options.value("d").map(|delimiter| if delimiter.is_empty() { "\0" } else { delimiter }),
        })
    }

    /// Fields that are no numbers are copied, and noted in `invalid`.
    fn line(&self, mut rest: &[u8], stop_at_invalid: bool, invalid: &mut Vec<String>, out: &mut Vec<u8>) {
        let joiner = self.delimiter.unwrap_or(" ").as_bytes();
        for index in 0.. {
            let length = match self.delimiter {
                Some(_) => memchr::memmem::find(rest, joiner).unwrap_or(rest.len()),
                None => lines::blank_field(rest),
            };
            let field = &rest[..length];
            if !self.fields.iter().any(|range| range.contains(&index)) {
                out.extend_from_slice(field);
            } else if self.field(field, index, out).is_none() {
                invalid.push(format!(
                    "cannot convert '{}': no number, too large, or its unit needs --from",
                    String::from_utf8_lossy(field)
                ));
                if stop_at_invalid {
                    return;
                }
                out.extend_from_slice(field);
            }
            let Some(next) = rest.get(length + joiner.len()..) else { return };
            out.extend_from_slice(joiner);
            rest = next;
        }
    }

    fn field(&self, field: &[u8], index: usize, out: &mut Vec<u8>) -> Option<()> {
        let field = std::str::from_utf8(field).ok()?;
        let field = field.strip_suffix(self.suffix).unwrap_or(field);
        let text = self.write(self.read(field.trim_start_matches([' ', '\t']))?)?;
        let mut padding = self.padding;
        // An aligned column stays aligned.
        if padding.width == 0 && self.delimiter.is_none() && (index > 0 || field.starts_with([' ', '\t'])) {
            padding.width = field.len();
        }
        out.extend_from_slice(self.template.0.replace("%%", "%").as_bytes());
        padding.pad(out, text.as_bytes(), text.chars().count());
        out.extend_from_slice(self.template.2.replace("%%", "%").as_bytes());
        Some(())
    }

    fn read(&self, text: &str) -> Option<Number> {
        let unsigned = text.strip_prefix('-');
        let text = unsigned.unwrap_or(text);
        let (number, unit) = text.split_at(lines::span(text.as_bytes(), |byte| byte.is_ascii_digit() || byte == b'.'));
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        let top: u128 = [whole, fraction].concat().parse().ok().filter(|_| !number.ends_with('.'))?;
        let unit = unit.strip_prefix(self.unit_separator).unwrap_or(unit).trim_matches([' ', '\t']);
        let scale = match (unit.split_at_checked(1), self.from) {
            _ if unit.is_empty() => 1,
            (Some((letter, "")), "auto" | "si") => 1000u128.checked_pow(power(letter)?)?,
            (Some((letter, "")), "iec") | (Some((letter, "i")), "auto" | "iec-i") => {
                1024u128.checked_pow(power(letter)?)?
            }
            _ => return None,
        };
        Some(Number {
            negative: unsigned.is_some(),
            top: top.checked_mul(scale)?.checked_mul(self.from_unit)?,
            bottom: 10u128.checked_pow(fraction.len() as u32)?.checked_mul(self.to_unit)?,
            places: if unit.is_empty() { fraction.len() as u32 } else { 0 },
        })
    }

    /// `None` if the number is too large.
    fn write(&self, mut number: Number) -> Option<String> {
        let spec = self.template.1;
        let wanted = spec.precision.map(|places| places as u32);
        let (base, mut power) = (if self.to == "si" { 1000 } else { 1024 }, 0);
        let places = if self.to == "none" {
            number = number.rounded(wanted.unwrap_or(number.places), self.round)?;
            number.places
        } else {
            while number.top / number.bottom >= base {
                (number.bottom, power) = (number.bottom * base, power + 1);
            }
            let is_small = |number: Number| number.top / number.bottom < 10;
            number =
                number.rounded(wanted.map_or(is_small(number).into(), |places| places.min(power * 3)), self.round)?;
            if number.top / number.bottom >= base {
                (number.bottom, power) = (number.bottom * base, power + 1);
            }
            wanted.unwrap_or((power > 0 && is_small(number)).into())
        };
        let Number { top, bottom, .. } = number.rounded(places, "even")?;
        let sign = if number.negative && number.top > 0 { "-" } else { "" };
        let fraction = if places > 0 { format!(".{:01$}", top % bottom, places as usize) } else { String::new() };
        let digits = format!("{}{fraction}", top / bottom);
        let zeros =
            "0".repeat(if spec.zero && !spec.left { spec.width.saturating_sub(sign.len() + digits.len()) } else { 0 });
        let unit = match (power as usize, self.to) {
            (0, _) => String::new(),
            (1, "si") => format!("{}k", self.unit_separator),
            (power, to) => format!(
                "{}{}{}",
                self.unit_separator,
                UNITS.get(power - 1..power)?,
                if to == "iec-i" { "i" } else { "" }
            ),
        };
        Some(format!("{sign}{zeros}{digits}{unit}{}", self.suffix))
    }
}

impl Number {
    fn rounded(self, places: u32, method: &str) -> Option<Self> {
        let bottom = 10u128.checked_pow(places)?;
        let scaled = self.top.checked_mul(bottom)?;
        let (whole, below) = (scaled / self.bottom, scaled % self.bottom);
        let above = self.bottom - below;
        let grows = match method {
            "from-zero" => true,
            "up" => !self.negative,
            "down" => self.negative,
            "nearest" => below >= above,
            "even" => below > above || (below == above && whole % 2 == 1),
            _ => false,
        };
        Some(Self { top: whole + u128::from(grows && below > 0), bottom, places, ..self })
    }
}

fn power(letter: &str) -> Option<u32> {
    UNITS.find(if letter == "k" { "K" } else { letter }).map(|at| at as u32 + 1)
}

fn template(format: &str) -> Option<(&str, Spec, &str)> {
    let masked = format.replace("%%", "__");
    let start = masked.find('%')?;
    let (spec, length) = Spec::parse(&format.as_bytes()[start + 1..]).filter(|(spec, _)| spec.conversion == b'f')?;
    let end = start + 1 + length;
    (!masked[end..].contains('%')).then(|| (&format[..start], spec, &format[end..]))
}
