//! `strptime` in the C locale, as glibc has it.

use super::{MONTHS, Moment, WEEKDAYS, civil_from_days, days_from_civil, weekday};
use jiff::tz::TimeZone;

#[derive(Default)]
pub struct Fields {
    year: i64,
    /// From 0, as is the day of the year.
    month: i64,
    day: i64,
    hour: i64,
    minute: i64,
    second: i64,
    weekday: Option<i64>,
    day_of_year: Option<i64>,
}

impl Fields {
    pub fn of(moment: &Moment) -> Self {
        let Moment { year, month, day, hour, minute, second, days, .. } = *moment;
        let (weekday, day_of_year) = (Some(weekday(days)), Some(moment.day_of_year()));
        Self { year, month: month - 1, day, hour, minute, second, weekday, day_of_year }
    }

    /// 8 and 367 are how jq shows that the weekday and the day of the year are unknown.
    pub fn numbers(&self) -> [i64; 8] {
        let Self { year, month, day, hour, minute, second, weekday, day_of_year } = *self;
        [year, month, day, hour, minute, second, weekday.unwrap_or(8), day_of_year.unwrap_or(367)]
    }
}

struct Scan<'a, 'z> {
    rest: &'a str,
    zone: &'z TimeZone,
    fields: Fields,
    has_date: bool,
    twelve_hours: bool,
    afternoon: bool,
    century: Option<i64>,
    /// The week's number, and the weekday that starts a week.
    week: Option<(i64, i64)>,
}

/// The fields, and the text after them. An offset is read and ignored, as it is in jq.
pub fn scan<'a>(text: &'a str, format: &str, zone: &TimeZone) -> Option<(Fields, &'a str)> {
    let fields = Fields { year: 1900, ..Fields::default() };
    let (has_date, twelve_hours, afternoon, century, week) = Default::default();
    let mut scan = Scan { rest: text, zone, fields, has_date, twelve_hours, afternoon, century, week };
    scan.follow(format)?;
    scan.complete();
    Some((scan.fields, scan.rest))
}

impl Scan<'_, '_> {
    fn follow(&mut self, format: &str) -> Option<()> {
        let mut format = format.chars();
        while let Some(next) = format.next() {
            match next {
                '%' => self.convert(format.find(|c| !matches!(c, '_' | '-' | '^' | '#' | '0'..='9' | 'E' | 'O'))?)?,
                _ if next.is_ascii_whitespace() => self.rest = self.rest.trim_ascii_start(),
                _ => self.rest = self.rest.strip_prefix(next)?,
            }
        }
        Some(())
    }

    fn convert(&mut self, letter: char) -> Option<()> {
        self.has_date |= "bBhCdemyY".contains(letter);
        match letter {
            'a' | 'A' => self.fields.weekday = Some(self.name(&WEEKDAYS)?),
            'b' | 'B' | 'h' => self.fields.month = self.name(&MONTHS)?,
            'c' => self.follow("%a %b %e %H:%M:%S %Y")?,
            'C' => self.century = Some(self.number(0, 99)?),
            'd' | 'e' => self.fields.day = self.number(1, 31)?,
            'D' | 'x' => self.follow("%m/%d/%y")?,
            'F' => self.follow("%Y-%m-%d")?,
            'g' => _ = self.number(0, 99)?,
            'G' => _ = self.number(0, 9999)?,
            'H' | 'k' => (self.fields.hour, self.twelve_hours) = (self.number(0, 23)?, false),
            'I' | 'l' => (self.fields.hour, self.twelve_hours) = (self.number(1, 12)? % 12, true),
            'j' => self.fields.day_of_year = Some(self.number(1, 366)? - 1),
            'm' => self.fields.month = self.number(1, 12)? - 1,
            'M' => self.fields.minute = self.number(0, 59)?,
            'n' | 't' => self.follow(" ")?,
            'p' => self.afternoon = self.name(&["AM", "PM"])? == 1,
            'r' => self.follow("%I:%M:%S %p")?,
            'R' => self.follow("%H:%M")?,
            's' => self.fields = Fields::of(&Moment::new(self.digits(usize::MAX).parse().ok()?, 0, self.zone)?),
            'S' => self.fields.second = self.number(0, 61)?,
            'T' | 'X' => self.follow("%H:%M:%S")?,
            'u' => self.fields.weekday = Some(self.number(1, 7)? % 7),
            'U' | 'W' => self.week = Some((self.number(0, 53)?, (letter == 'W').into())),
            'V' => _ = self.number(0, 53)?,
            'w' => self.fields.weekday = Some(self.number(0, 6)?),
            'y' => self.fields.year = self.number(0, 99).map(|year| year + if year < 69 { 2000 } else { 1900 })?,
            'Y' => self.fields.year = self.number(0, 9999)?,
            'z' => self.offset()?,
            'Z' => self.rest = self.rest.trim_ascii_start().trim_start_matches(|c: char| !c.is_ascii_whitespace()),
            '%' => self.rest = self.rest.strip_prefix('%')?,
            _ => return None,
        }
        Some(())
    }

    fn digits(&mut self, most: usize) -> &str {
        let (digits, rest) = self.rest.split_at(self.rest.bytes().take(most).take_while(u8::is_ascii_digit).count());
        self.rest = rest;
        digits
    }

    /// Stops early where one more digit would have to be too much.
    fn number(&mut self, least: i64, most: i64) -> Option<i64> {
        self.rest = self.rest.trim_ascii_start();
        let mut number: i64 = self.digits(1).parse().ok()?;
        for _ in 0..most.ilog10() {
            let digit = if number * 10 <= most { self.digits(1).parse::<i64>().ok() } else { None };
            number = digit.map_or(number, |digit| number * 10 + digit);
        }
        (least..=most).contains(&number).then_some(number)
    }

    /// In full, or by its first three letters.
    fn name(&mut self, names: &[&str]) -> Option<i64> {
        let mut forms = (0..).zip(names).flat_map(|(at, name)| [(at, *name), (at, name.get(..3).unwrap_or(name))]);
        let (at, form) = forms
            .find(|(_, form)| self.rest.get(..form.len()).is_some_and(|start| start.eq_ignore_ascii_case(form)))?;
        self.rest = &self.rest[form.len()..];
        Some(at)
    }

    fn offset(&mut self) -> Option<()> {
        self.rest = self.rest.trim_ascii_start();
        if let Some(rest) = self.rest.strip_prefix('Z') {
            self.rest = rest;
            return Some(());
        }
        self.rest = self.rest.strip_prefix(['+', '-'])?;
        let hours = self.digits(2).len();
        self.rest = self.rest.strip_prefix(':').unwrap_or(self.rest);
        let minutes = self.digits(2);
        (hours == 2 && minutes.len() != 1 && minutes < "60").then_some(())
    }

    /// Works out the fields that follow from the others.
    fn complete(&mut self) {
        let fields = &mut self.fields;
        if self.twelve_hours && self.afternoon {
            fields.hour += 12;
        }
        if let Some(century) = self.century {
            fields.year = century * 100 + fields.year % 100;
        }
        let new_year = days_from_civil(fields.year, 1, 1);
        if let (Some((week, first)), Some(day), None) = (self.week, fields.weekday, fields.day_of_year) {
            fields.day_of_year =
                Some((first - weekday(new_year)).rem_euclid(7) + (week - 1) * 7 + (day - first).rem_euclid(7));
        }
        if let Some(day_of_year) = fields.day_of_year.filter(|_| self.has_date && fields.day == 0) {
            let (_, month, day) = civil_from_days(new_year + day_of_year);
            (fields.month, fields.day) = (month - 1, day);
        }
        if self.has_date {
            let days = days_from_civil(fields.year, fields.month + 1, fields.day);
            fields.weekday.get_or_insert(weekday(days));
            fields.day_of_year.get_or_insert(days - new_year);
        }
    }
}
