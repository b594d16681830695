//! `strftime` in the C locale, with GNU's flags and widths.

use super::{MONTHS, Moment, WEEKDAYS, civil_from_days, days_from_civil, weekday};

#[derive(Clone, Copy, PartialEq)]
pub enum Dialect {
    /// The C library's, which jq uses.
    C,
    /// `date`'s, which adds `%N`, `%q` and `%:z`, and pads years.
    Date,
}

#[derive(Default)]
struct Directive {
    /// The last of `-`, `_`, `0` and `+`.
    padding: Option<char>,
    upper: bool,
    swap_case: bool,
    width: Option<usize>,
    colons: usize,
}

pub fn format(pattern: &str, moment: &Moment, dialect: Dialect) -> String {
    let (mut out, mut rest) = (String::new(), pattern);
    while let Some(start) = rest.find('%') {
        out.push_str(&rest[..start]);
        let (directive, after) = Directive::parse(&rest[start + 1..]);
        let mut after = after.chars();
        // After flags, a % is no letter, but starts the next directive.
        let is_cut_short = after.as_str().starts_with('%') && !rest[start..].starts_with("%%");
        let text = (!is_cut_short)
            .then(|| after.next())
            .flatten()
            .and_then(|letter| directive.convert(letter, moment, dialect));
        let whole = &rest[start..rest.len() - after.as_str().len()];
        out.push_str(&text.unwrap_or_else(|| directive.pad("", whole, 0, '_')));
        rest = after.as_str();
    }
    out + rest
}

impl Directive {
    /// Also gives the text from the conversion's letter on.
    fn parse(text: &str) -> (Self, &str) {
        let after_flags = text.trim_start_matches(['-', '_', '0', '+', '^', '#']);
        let after_width = after_flags.trim_start_matches(|c: char| c.is_ascii_digit());
        let after_colons = after_width.trim_start_matches(':');
        let flags = &text[..text.len() - after_flags.len()];
        let directive = Self {
            padding: flags.chars().rfind(|flag| !matches!(flag, '^' | '#')),
            upper: flags.contains('^'),
            swap_case: flags.contains('#'),
            width: after_flags[..after_flags.len() - after_width.len()].parse().ok(),
            colons: after_width.len() - after_colons.len(),
        };
        // E and O ask for a locale's other numerals, which the C locale lacks. Only some letters take them.
        let is_modified = match after_colons.as_bytes() {
            [b'E', letter, ..] => b"cCnpPqrRstTuxXyYzZ".contains(letter),
            [b'O', letter, ..] => !b"aAcDFxX%".contains(letter),
            _ => false,
        };
        (directive, &after_colons[is_modified.into()..])
    }

    fn convert(&self, letter: char, moment: &Moment, dialect: Dialect) -> Option<String> {
        let is_date = dialect == Dialect::Date;
        if (self.colons > 0 && !(letter == 'z' && is_date)) || (matches!(letter, 'N' | 'q') && !is_date) {
            return None;
        }
        let Moment { year, month, day, hour, days, .. } = *moment;
        let (weekday, hour12) = (weekday(days), (hour + 11) % 12 + 1);
        let (weekday_name, month_name) = (WEEKDAYS[weekday as usize], MONTHS[month as usize - 1]);
        let composite = |pattern| self.text(&format(pattern, moment, dialect));
        let year_digits = if is_date { 4 } else { 1 };
        Some(match letter {
            'a' => self.name(&weekday_name[..3]),
            'A' => self.name(weekday_name),
            'b' | 'h' => self.name(&month_name[..3]),
            'B' => self.name(month_name),
            'c' => composite("%a %b %e %H:%M:%S %-Y"),
            'C' => self.year(year.div_euclid(100), 2),
            'd' => self.number(day, 2, '0'),
            'D' | 'x' => composite("%m/%d/%y"),
            'e' => self.number(day, 2, '_'),
            'F' if is_date => {
                let padding = self.padding.or(self.width.is_none().then_some('+'));
                let year_part =
                    Self { padding, width: self.width.map(|width| width.saturating_sub(6)), ..Self::default() };
                year_part.year(year, 4) + &format("-%m-%d", moment, dialect)
            }
            'F' => composite("%Y-%m-%d"),
            'g' => self.year(iso_week(days).0.rem_euclid(100), 2),
            'G' => self.year(iso_week(days).0, year_digits),
            'H' => self.number(hour, 2, '0'),
            'I' => self.number(hour12, 2, '0'),
            'j' => self.number(moment.day_of_year() + 1, 3, '0'),
            'k' => self.number(hour, 2, '_'),
            'l' => self.number(hour12, 2, '_'),
            'm' => self.number(month, 2, '0'),
            'M' => self.number(moment.minute, 2, '0'),
            'n' => self.text("\n"),
            'N' => self.fraction(moment.nanoseconds),
            'p' => self.capitals(if hour < 12 { "AM" } else { "PM" }),
            'P' => self.pad("", if hour < 12 { "am" } else { "pm" }, 0, '_'),
            'q' => self.number((month + 2) / 3, 1, '0'),
            'r' => composite("%I:%M:%S %p"),
            'R' => composite("%H:%M"),
            's' => self.number(moment.seconds, 1, '0'),
            'S' => self.number(moment.second, 2, '0'),
            't' => self.text("\t"),
            'T' | 'X' => composite("%H:%M:%S"),
            'u' => self.number((weekday + 6) % 7 + 1, 1, '0'),
            'U' => self.number((moment.day_of_year() + 7 - weekday) / 7, 2, '0'),
            'V' => self.number(iso_week(days).1, 2, '0'),
            'w' => self.number(weekday, 1, '0'),
            'W' => self.number((moment.day_of_year() + 7 - (weekday + 6) % 7) / 7, 2, '0'),
            'y' => self.year(year.rem_euclid(100), 2),
            'Y' => self.year(year, year_digits),
            'z' => self.offset(moment.offset)?,
            'Z' => self.capitals(&moment.abbreviation),
            '%' => self.text("%"),
            _ => return None,
        })
    }

    fn pad(&self, sign: &str, text: &str, usual_width: usize, usual_padding: char) -> String {
        let missing = self.width.unwrap_or(usual_width).saturating_sub(sign.len() + text.len());
        match self.padding.unwrap_or(usual_padding) {
            '-' => [sign, text].concat(),
            '_' => [&" ".repeat(missing), sign, text].concat(),
            _ => [sign, &"0".repeat(missing), text].concat(),
        }
    }

    fn text(&self, text: &str) -> String {
        self.pad("", &if self.upper { text.to_ascii_uppercase() } else { text.to_owned() }, 0, '_')
    }

    fn name(&self, name: &str) -> String {
        if self.swap_case { self.text(&name.to_ascii_uppercase()) } else { self.text(name) }
    }

    fn capitals(&self, name: &str) -> String {
        if self.swap_case { self.pad("", &name.to_ascii_lowercase(), 0, '_') } else { self.text(name) }
    }

    fn number(&self, number: i64, width: usize, padding: char) -> String {
        self.pad(if number < 0 { "-" } else { "" }, &number.unsigned_abs().to_string(), width, padding)
    }

    /// The `+` flag signs a year that takes more room than usual.
    fn year(&self, year: i64, width: usize) -> String {
        let digits = year.to_string();
        if self.padding == Some('+') && year >= 0 && digits.len().max(self.width.unwrap_or(0)) > width {
            self.pad("+", &digits, width, '0')
        } else {
            self.number(year, width, '0')
        }
    }

    /// The width counts digits after the point, so they are cut and padded on the right.
    fn fraction(&self, nanoseconds: i64) -> String {
        let (all, width) = (format!("{nanoseconds:09}"), self.width.unwrap_or(9));
        let digits = &all[..all[..width.min(9)].trim_end_matches('0').len().max(1)];
        let filler = match self.padding {
            Some('-') if self.width.is_some() => "",
            Some('_') => " ",
            _ => "0",
        };
        [digits, &filler.repeat(width.saturating_sub(digits.len()))].concat()
    }

    fn offset(&self, offset: i64) -> Option<String> {
        let (hours, minutes, seconds) = (offset.abs() / 3600, offset.abs() / 60 % 60, offset.abs() % 60);
        let (text, width) = match (self.colons, minutes, seconds) {
            (0, ..) => ((hours * 100 + minutes).to_string(), 5),
            (3, 0, 0) => (hours.to_string(), 3),
            (1, ..) | (3, _, 0) => (format!("{hours}:{minutes:02}"), 6),
            (2 | 3, ..) => (format!("{hours}:{minutes:02}:{seconds:02}"), 9),
            _ => return None,
        };
        Some(self.pad(if offset < 0 { "-" } else { "+" }, &text, width, '0'))
    }
}

/// A week belongs to the year of its Thursday.
fn iso_week(days: i64) -> (i64, i64) {
    let thursday = days - (weekday(days) + 6) % 7 + 3;
    let year = civil_from_days(thursday).0;
    (year, (thursday - days_from_civil(year, 1, 1)) / 7 + 1)
}
