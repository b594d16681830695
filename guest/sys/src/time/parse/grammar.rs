//! GNU's date strings: a calendar date, a time of day, a zone, a weekday and relative items, in any order.

use super::words::Token::{self, *};
use super::words::{Number, Unit as Step};

#[derive(Default)]
pub struct Items {
    pub year: Option<i64>,
    /// The month and the day.
    pub date: Option<(i64, i64)>,
    /// Seconds since midnight, and nanoseconds.
    pub time: Option<(i64, i64)>,
    pub offset: Option<i64>,
    /// Which occurrence, and of what day.
    pub weekday: Option<(i64, i64)>,
    pub relative: Option<Relative>,
}

#[derive(Clone, Copy, Default)]
pub struct Relative {
    pub months: i64,
    pub days: i64,
    pub nanoseconds: i128,
}

pub const SECOND: i128 = 1_000_000_000;

/// Keeps all later arithmetic far from overflow.
const MAX_COUNT: i64 = 1 << 40;

type Rest<'a> = Option<&'a [Token]>;

pub fn parse(mut tokens: &[Token]) -> Option<Items> {
    let mut items = Items::default();
    while !tokens.is_empty() {
        tokens = items.item(tokens)?;
    }
    Some(items)
}

/// Each kind of item may come only once.
fn once<T>(slot: &mut Option<T>, value: T) -> Option<()> {
    slot.replace(value).is_none().then_some(())
}

impl Items {
    fn item<'a>(&mut self, tokens: &'a [Token]) -> Rest<'a> {
        match *tokens {
            [Unsigned(year), Signed(month), Signed(day), ref rest @ ..] => {
                self.set_date(Some(year), -month.value, -day.value)?;
                if let [Mark('T'), rest @ ..] = rest { self.clock(rest) } else { Some(rest) }
            }
            [Unsigned(first), Mark('/'), Unsigned(second), Mark('/'), Unsigned(third), ref rest @ ..] => {
                let (year, month, day) =
                    if first.digits >= 4 { (first, second, third) } else { (third, first, second) };
                self.set_date(Some(year), month.value, day.value).and(Some(rest))
            }
            [Unsigned(month), Mark('/'), Unsigned(day), ref rest @ ..] => {
                self.set_date(None, month.value, day.value).and(Some(rest))
            }
            [Unsigned(day), Mark('.'), Unsigned(month), Mark('.'), Unsigned(year), ref rest @ ..] => {
                self.set_date(Some(year), month.value, day.value).and(Some(rest))
            }
            [Unsigned(day), Month(month), Signed(year) | Unsigned(year), ref rest @ ..]
            | [Month(month), Signed(day), Signed(year), ref rest @ ..]
            | [Month(month), Unsigned(day), Mark(','), Unsigned(year), ref rest @ ..] => {
                self.set_date(Some(year), month, day.value.abs()).and(Some(rest))
            }
            [Unsigned(day), Month(month), ref rest @ ..] | [Month(month), Unsigned(day), ref rest @ ..] => {
                self.set_date(None, month, day.value).and(Some(rest))
            }
            [Weekday(day), Mark(','), ref rest @ ..] | [Weekday(day), ref rest @ ..] => {
                once(&mut self.weekday, (0, day)).and(Some(rest))
            }
            [Ordinal(which) | Unsigned(Number { value: which @ ..MAX_COUNT, .. }), Weekday(day), ref rest @ ..] => {
                once(&mut self.weekday, (which, day)).and(Some(rest))
            }
            [
                Ordinal(count) | Unsigned(Number { value: count, .. }) | Signed(Number { value: count, .. }),
                Unit(unit),
                ref rest @ ..,
            ] => self.shift(count, 0, unit, rest),
            [Fractional { seconds, nanoseconds }, Unit(unit @ Step::Seconds(1)), ref rest @ ..] => {
                self.shift(seconds, nanoseconds, unit, rest)
            }
            [Unit(unit), ref rest @ ..] => self.shift(1, 0, unit, rest),
            [Shift(days), ref rest @ ..] => self.shift(days, 0, Step::Days(1), &[]).and(Some(rest)),
            [Unsigned(number), Signed(_), Unit(_), ..] => self.bare_number(number).and(tokens.get(1..)),
            [Unsigned(_), Mark(':') | Meridian(_) | Signed(_), ..] => self.clock(tokens),
            [Unsigned(number), ref rest @ ..] => self.bare_number(number).and(Some(rest)),
            [Zone(offset), Daylight, ref rest @ ..] => once(&mut self.offset, offset + 3600).and(Some(rest)),
            [Zone(offset), Signed(_), Unit(_), ..] => once(&mut self.offset, offset).and(tokens.get(1..)),
            [Zone(offset), Signed(_), ..] => self.correction(offset, &tokens[1..]),
            [Zone(offset), ref rest @ ..] => once(&mut self.offset, offset).and(Some(rest)),
            // Outside an ISO date, T is the military zone.
            [Mark('T'), ref rest @ ..] => once(&mut self.offset, -7 * 3600).and(Some(rest)),
            _ => None,
        }
    }

    fn set_year(&mut self, year: Number) -> Option<()> {
        let century = match (year.digits, year.value.abs()) {
            (2, ..69) => 2000,
            (2, _) => 1900,
            _ => 0,
        };
        self.year = Some(i64::from(i32::try_from(year.value.abs()).ok()?) + century);
        Some(())
    }

    fn set_date(&mut self, year: Option<Number>, month: i64, day: i64) -> Option<()> {
        year.map_or(Some(()), |year| self.set_year(year))?;
        once(&mut self.date, (month, day)).filter(|()| (1..=12).contains(&month) && (1..=31).contains(&day))
    }

    fn set_time(&mut self, hour: i64, minute: i64, (second, nanoseconds): (i64, i64)) -> Option<()> {
        let is_valid = hour < 24 && minute < 60 && (0..60).contains(&second);
        once(&mut self.time, is_valid.then(|| (hour * 3600 + minute * 60 + second, nanoseconds))?)
    }

    /// A year, a date such as 20240305, or a time such as 1430.
    fn bare_number(&mut self, number: Number) -> Option<()> {
        let Number { value, digits, .. } = number;
        if self.date.is_some() && self.year.is_none() && self.relative.is_none() && (self.time.is_some() || digits > 2)
        {
            self.set_year(number)
        } else if digits > 4 {
            self.set_date(
                Some(Number { value: value / 10_000, digits: digits - 4, ..number }),
                value / 100 % 100,
                value % 100,
            )
        } else if digits > 2 {
            self.set_time(value / 100, value % 100, (0, 0))
        } else {
            self.set_time(value, 0, (0, 0))
        }
    }

    fn clock<'a>(&mut self, tokens: &'a [Token]) -> Rest<'a> {
        let (hour, minute, second, rest) = match *tokens {
            [Unsigned(hour), Mark(':'), Unsigned(minute), ref rest @ ..] => match *rest {
                [Mark(':'), Unsigned(second), ref rest @ ..] => (hour, minute.value, (second.value, 0), rest),
                [Mark(':'), Fractional { seconds, nanoseconds }, ref rest @ ..] => {
                    (hour, minute.value, (seconds, nanoseconds), rest)
                }
                _ => (hour, minute.value, (0, 0), rest),
            },
            [Unsigned(hour), Meridian(_) | Signed(_), ..] => (hour, 0, (0, 0), &tokens[1..]),
            _ => return None,
        };
        match *rest {
            [Meridian(added), ref rest @ ..] if (1..=12).contains(&hour.value) => {
                self.set_time(hour.value % 12 + added, minute, second).and(Some(rest))
            }
            // As in GNU date, the +1 of "10:00 +1 day" is a zone.
            [Signed(_), ..] => self.set_time(hour.value, minute, second).and_then(|()| self.correction(0, rest)),
            _ => self.set_time(hour.value, minute, second).and(Some(rest)),
        }
    }

    /// `+2`, `+0530` or `+05:30`.
    fn correction<'a>(&mut self, base: i64, tokens: &'a [Token]) -> Rest<'a> {
        let (number, hours, minutes, rest) = match *tokens {
            [Signed(hours), Mark(':'), Unsigned(minutes), ref rest @ ..] => {
                (hours, hours.value.abs(), minutes.value, rest)
            }
            [Signed(hours), ref rest @ ..] if hours.digits <= 2 => (hours, hours.value.abs(), 0, rest),
            [Signed(both), ref rest @ ..] => (both, both.value.abs() / 100, both.value.abs() % 100, rest),
            _ => return None,
        };
        let minutes = hours.checked_mul(60)?.checked_add(minutes).filter(|minutes| *minutes <= 24 * 60)?;
        once(&mut self.offset, base + minutes * if number.negative { -60 } else { 60 }).and(Some(rest))
    }

    fn shift<'a>(&mut self, count: i64, nanoseconds: i64, unit: Step, rest: &'a [Token]) -> Rest<'a> {
        let (sign, rest) = if let [Direction(sign), rest @ ..] = rest { (*sign, rest) } else { (1, rest) };
        let count = Some(count * sign).filter(|count| count.abs() < MAX_COUNT)?;
        let relative = self.relative.get_or_insert_default();
        match unit {
            Step::Months(size) => relative.months += count * size,
            Step::Days(size) => relative.days += count * size,
            Step::Seconds(size) => {
                relative.nanoseconds += i128::from(count * size) * SECOND + i128::from(nanoseconds * sign)
            }
        }
        (relative.months.abs().max(relative.days.abs()) < MAX_COUNT).then_some(rest)
    }
}
