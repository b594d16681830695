//! From a date string to an instant.

mod grammar;
mod words;

use crate::time::{self, DAY, Moment};
use grammar::{Items, SECOND};
use jiff::tz::TimeZone;
use words::{Number, Token};

/// `text` can name a zone of its own to be read in, as `TZ="Europe/Paris" 10:00` does. The result is in `shown_in`.
pub fn parse(text: &str, now: &Moment, shown_in: &TimeZone) -> Result<Moment, String> {
    let (zone, rest) = match text.trim_ascii_start().strip_prefix("TZ=\"").and_then(|rest| rest.split_once('"')) {
        Some((name, rest)) => (time::zone(name)?, rest),
        None => (shown_in.clone(), text),
    };
    let instant = Moment::new(now.seconds, now.nanoseconds, &zone).and_then(|now| instant(rest, &now, &zone));
    let moment = instant.and_then(|(seconds, nanoseconds)| Moment::new(seconds, nanoseconds, shown_in));
    moment.ok_or_else(|| format!("invalid date '{text}'"))
}

/// Seconds and nanoseconds.
fn instant(text: &str, now: &Moment, zone: &TimeZone) -> Option<(i64, i64)> {
    let local = |name: &str| {
        let mut seasons = (0..4).filter_map(|quarter| Moment::new(now.seconds + quarter * 90 * DAY, 0, zone));
        seasons.find(|season| season.abbreviation.eq_ignore_ascii_case(name)).map(|season| season.offset)
    };
    match words::split(text, &local)?[..] {
        [Token::Mark('@'), Token::Signed(Number { value, .. }) | Token::Unsigned(Number { value, .. })] => {
            Some((value, 0))
        }
        [Token::Mark('@'), Token::Fractional { seconds, nanoseconds }] => Some((seconds, nanoseconds)),
        ref tokens => resolve(&grammar::parse(tokens)?, now, zone),
    }
}

fn resolve(items: &Items, now: &Moment, zone: &TimeZone) -> Option<(i64, i64)> {
    let from_now = items.relative.is_some() && items.date.is_none() && items.weekday.is_none() && items.time.is_none();
    let present = (now.hour * 3600 + now.minute * 60 + now.second, now.nanoseconds);
    let (time_of_day, nanoseconds) = items.time.unwrap_or(if from_now { present } else { (0, 0) });
    // Counting from now keeps the present offset, even into another season.
    let offset = items.offset.or(from_now.then_some(now.offset));
    let locate = |days: i64| {
        let wall = days.checked_mul(DAY)?.checked_add(time_of_day)?;
        offset.map_or_else(
            || time::from_wall(wall, zone),
            |offset| Some(time::Resolved { seconds: wall - offset, exists: true }),
        )
    };

    let (year, (month, day)) = (items.year.unwrap_or(now.year), items.date.unwrap_or((now.month, now.day)));
    let mut days = time::days_from_civil(year, month, day);
    let start = locate(days)?;
    let start_offset = days * DAY + time_of_day - start.seconds;
    if time::civil_from_days(days) != (year, month, day) || !start.exists {
        return None;
    }
    if let (Some((which, weekday)), None) = (items.weekday, items.date) {
        let ahead = (weekday - time::weekday(days)).rem_euclid(7);
        days += ahead + 7 * (which - i64::from(which > 0 && ahead > 0));
    }
    // The day of the month overflows: a month after January 31 is in March.
    let ((year, month, day), relative) = (time::civil_from_days(days), items.relative.unwrap_or_default());
    let days = time::days_from_civil(year, month + relative.months, day + relative.days);
    // In an hour that the clocks repeat, the offset stays what it was at the start.
    let (found, unchanged) = (locate(days)?.seconds, days * DAY + time_of_day - start_offset);
    let seconds = if time::offset_at(unchanged, zone)? == start_offset { unchanged } else { found };
    let total = i128::from(seconds) * SECOND + i128::from(nanoseconds) + relative.nanoseconds;
    Some((total.div_euclid(SECOND).try_into().ok()?, total.rem_euclid(SECOND) as i64))
}
