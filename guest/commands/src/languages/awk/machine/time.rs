//! `strftime` and `mktime`.

use super::builtins::now;
use super::{Machine, Run};
use crate::languages::awk::code::global;
use crate::languages::awk::text::Text;
use crate::languages::awk::value::fatal;
use jiff::tz::TimeZone;
use sys::time::{self, DAY, Dialect, Moment};

impl Machine<'_> {
    /// From `ENVIRON`, so that a program can change it.
    fn zone(&mut self, utc: bool) -> Run<TimeZone> {
        if utc {
            return Ok(time::named_offset("GMT", 0));
        }
        let name = self.global_element(global::ENVIRON, "TZ")?.unwrap_or_default();
        time::zone(&name.lossy()).map_err(|message| fatal(&message))
    }

    pub(super) fn strftime(&mut self, format: Option<Text>, seconds: Option<f64>, utc: bool) -> Run<Text> {
        let format = match format {
            Some(format) => format,
            None => self.global_element(global::PROCINFO, "strftime")?.unwrap_or_default(),
        };
        let moment = Moment::new(seconds.map_or_else(now, |seconds| seconds as i64), 0, &self.zone(utc)?);
        let text = moment.map(|moment| time::format(&format.lossy(), &moment, Dialect::C));
        Ok(text.unwrap_or_default().into_bytes().into())
    }

    /// Reads `YYYY MM DD HH MM SS [DST]`, whose parts may lie outside their ranges. -1 if it is not of that form.
    pub(super) fn mktime(&mut self, text: &Text, utc: bool) -> Run<f64> {
        let zone = self.zone(utc)?;
        let [year, month, day, hour, minute, second, ref rest @ ..] = integers(&text.lossy())[..] else {
            return Ok(-1.0);
        };
        let wall = time::days_from_civil(year, month, day) * DAY + hour * 3600 + minute * 60 + second;
        let Some(resolved) = time::from_wall(wall, &zone) else { return Ok(-1.0) };
        // Daylight saving time is the larger of the year's offsets, and standard time the smaller.
        let offsets =
            [-180, 0, 180].into_iter().filter_map(|days| time::offset_at(resolved.seconds + days * DAY, &zone));
        let forced = match rest.first() {
            Some(0) => offsets.min(),
            Some(1..) => offsets.max(),
            _ => None,
        };
        Ok(forced.map_or(resolved.seconds, |offset| wall - offset) as f64)
    }
}

/// The integers that `text` starts with.
fn integers(text: &str) -> Vec<i64> {
    let mut integers = Vec::new();
    for word in text.split_ascii_whitespace() {
        let end =
            word.char_indices().skip(1).find(|(_, digit)| !digit.is_ascii_digit()).map_or(word.len(), |(at, _)| at);
        let Ok(integer) = word[..end].parse::<i32>() else { break };
        integers.push(integer.into());
        if end < word.len() {
            break;
        }
    }
    integers
}
