//! The calendar, time zones and C's time formats, for every command that reads or shows a time.
//!
//! Zones come from jiff's bundled database. The calendar is plain arithmetic, because C lets any field overflow into
//! the next, and years go past jiff's 9999.

mod parse;
mod strftime;
mod strptime;

pub use parse::parse;
pub use strftime::{Dialect, format};
pub use strptime::{Fields, scan};

use crate::process::Process;
use jiff::Timestamp;
use jiff::tz::{Offset, TimeZone};

pub const DAY: i64 = 86_400;
pub const WEEKDAYS: [&str; 7] = ["Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"];
pub const MONTHS: [&str; 12] = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];

/// The calendar repeats after 400 years.
const DAYS_IN_ERA: i64 = 146_097;
/// From 0000-03-01, where an era starts, to 1970-01-01.
const DAYS_TO_EPOCH: i64 = 719_468;
/// As far as a year fits C's `int`.
const MAX_SECONDS: i64 = 67_767_976_233_532_799;

/// Days since 1970. The month counts from 1; it and the day may lie outside their ranges.
pub fn days_from_civil(year: i64, month: i64, day: i64) -> i64 {
    // With March first, the leap day is the last of its year.
    let (year, month) = (year + (month - 3).div_euclid(12), (month - 3).rem_euclid(12));
    let leap_days = year.div_euclid(4) - year.div_euclid(100) + year.div_euclid(400);
    year * 365 + leap_days + (153 * month + 2) / 5 + day - 1 - DAYS_TO_EPOCH
}

pub fn civil_from_days(days: i64) -> (i64, i64, i64) {
    let estimate = 1970 + (days * 400).div_euclid(DAYS_IN_ERA);
    let year =
        (estimate - 1..=estimate + 1).rev().find(|&year| days_from_civil(year, 1, 1) <= days).unwrap_or(estimate);
    let month = (1..=12).rev().find(|&month| days_from_civil(year, month, 1) <= days).unwrap_or(1);
    (year, month, days - days_from_civil(year, month, 0))
}

/// Sunday is 0.
pub fn weekday(days: i64) -> i64 {
    (days + 4).rem_euclid(7)
}

/// An instant as a zone's clocks show it.
pub struct Moment {
    pub seconds: i64,
    pub nanoseconds: i64,
    pub offset: i64,
    pub abbreviation: String,
    /// Local days since 1970.
    pub days: i64,
    pub year: i64,
    pub month: i64,
    pub day: i64,
    pub hour: i64,
    pub minute: i64,
    pub second: i64,
}

impl Moment {
    pub fn new(seconds: i64, nanoseconds: i64, zone: &TimeZone) -> Option<Self> {
        let info = zone.to_offset_info(timestamp(seconds)?);
        let (offset, abbreviation) = (i64::from(info.offset().seconds()), info.abbreviation().to_owned());
        let (days, time) = ((seconds + offset).div_euclid(DAY), (seconds + offset).rem_euclid(DAY));
        let (year, month, day) = civil_from_days(days);
        let (hour, minute, second) = (time / 3600, time / 60 % 60, time % 60);
        Some(Self { seconds, nanoseconds, offset, abbreviation, days, year, month, day, hour, minute, second })
    }

    pub fn from_microseconds(microseconds: i64, zone: &TimeZone) -> Option<Self> {
        Self::new(microseconds.div_euclid(1_000_000), microseconds.rem_euclid(1_000_000) * 1000, zone)
    }

    /// From 0.
    pub fn day_of_year(&self) -> i64 {
        self.days - days_from_civil(self.year, 1, 1)
    }
}

/// An instant in jiff's range at which any zone has the same offset as at `seconds`.
fn timestamp(seconds: i64) -> Option<Timestamp> {
    const ERA: i64 = DAYS_IN_ERA * DAY;
    let near = if seconds > 10 * ERA { 10 * ERA + seconds % ERA } else { seconds.max(-10 * ERA) };
    Timestamp::from_second(near).ok().filter(|_| (-MAX_SECONDS..=MAX_SECONDS).contains(&seconds))
}

pub fn offset_at(seconds: i64, zone: &TimeZone) -> Option<i64> {
    Some(zone.to_offset(timestamp(seconds)?).seconds().into())
}

pub struct Resolved {
    pub seconds: i64,
    /// False if the clocks skipped that time. `seconds` then goes by the offset before the change.
    pub exists: bool,
}

/// When the zone's clocks show `wall`, which is counted like seconds since 1970.
pub fn from_wall(wall: i64, zone: &TimeZone) -> Option<Resolved> {
    // Like glibc's mktime, this starts from UTC, which decides between the two readings of a repeated hour.
    let first = offset_at(wall, zone)?;
    let second = offset_at(wall - first, zone)?;
    let third = offset_at(wall - second, zone)?;
    let exists = second == third;
    Some(Resolved { seconds: wall - if exists { second } else { second.min(third) }, exists })
}

pub fn named_offset(name: &str, offset: i32) -> TimeZone {
    let (sign, minutes) = (if offset > 0 { '-' } else { '+' }, offset.abs() / 60);
    let fixed = || TimeZone::fixed(Offset::from_seconds(offset).unwrap_or(Offset::UTC));
    TimeZone::posix(&format!("<{name}>{sign}{}:{:02}", minutes / 60, minutes % 60)).unwrap_or_else(|_| fixed())
}

/// A name from the database or a POSIX rule. The C library takes anything else for UTC, which hides a misspelling.
pub fn zone(name: &str) -> Result<TimeZone, String> {
    match name.strip_prefix(':').unwrap_or(name) {
        "" | "UTC" => Ok(TimeZone::UTC),
        name => {
            TimeZone::get(name).or_else(|_| TimeZone::posix(name)).map_err(|_| format!("unknown time zone '{name}'"))
        }
    }
}

pub fn local_zone(process: &Process) -> Result<TimeZone, String> {
    zone(process.env.get("TZ").map_or("", String::as_str))
}
