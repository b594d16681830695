//! Time zones, for `Intl.DateTimeFormat`.

use super::text::Text;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use rquickjs::convert::List;
use rquickjs::function::Func;
use rquickjs::{Object, Result};

/// A zone's proper name, and its offset in seconds and abbreviation at a moment; nothing if there is no such zone.
fn zone_at(name: Text, millis: f64) -> Option<List<(String, i32, String)>> {
    let zone = TimeZone::get(&name.0).ok()?;
    let far = if millis < 0.0 { Timestamp::MIN } else { Timestamp::MAX };
    let info = zone.to_offset_info(Timestamp::from_second((millis / 1000.0).floor() as i64).unwrap_or(far));
    Some(List((zone.iana_name()?.to_owned(), info.offset().seconds(), info.abbreviation().to_owned())))
}

pub fn install(native: &Object<'_>) -> Result<()> {
    native.set("zoneAt", Func::from(zone_at))
}
