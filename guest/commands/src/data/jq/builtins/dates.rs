//! Builtins for dates. A broken-down time is C's: year, month from 0, day, hour, minute, second, weekday, day of year.

use super::{Context, Table};
use crate::data::jq::value::{Fallible, Value, fail};
use jiff::tz::TimeZone;
use sys::time::{self, Moment};

pub const TABLE: Table = &[
    ("gmtime", 0, |_, input, _| break_down(input.number().ok_or("gmtime() requires numeric inputs")?, &TimeZone::UTC)),
    ("localtime", 0, |context, input, _| {
        break_down(input.number().ok_or("localtime() requires numeric inputs")?, &local_zone(context)?)
    }),
    ("mktime", 0, |_, input, _| {
        let fields = input.items().ok_or("mktime requires array inputs")?;
        Ok((wall_seconds(fields).ok_or("mktime requires parsed datetime inputs")? as f64).into())
    }),
    ("strftime", 1, |_, input, format| print("strftime/1", &input, &format[0], &time::named_offset("GMT", 0))),
    ("strflocaltime", 1, |context, input, format| print("strflocaltime/1", &input, &format[0], &local_zone(context)?)),
    ("strptime", 1, |context, input, format| {
        let (text, format) =
            input.text().zip(format[0].text()).ok_or("strptime/1 requires string inputs and arguments")?;
        parse(text, format, &local_zone(context)?)
    }),
];

const OUT_OF_RANGE: &str = "error converting number of seconds since epoch to datetime";

fn local_zone(context: &Context) -> Fallible<TimeZone> {
    time::local_zone(context.library.process).map_err(Value::from)
}

fn break_down(seconds: f64, zone: &TimeZone) -> Fallible {
    let moment = Moment::new(seconds as i64, 0, zone).filter(|_| !seconds.is_nan()).ok_or(OUT_OF_RANGE)?;
    let mut fields = time::Fields::of(&moment).numbers().map(|field| field as f64);
    fields[5] += seconds - seconds.floor();
    Ok(fields.into_iter().collect())
}

/// The seconds since 1970 on a clock that shows these fields, each of which may overflow into the next.
fn wall_seconds(given: &[Value]) -> Option<i64> {
    let mut fields = [1900, 0, 0, 0, 0, 0, 0, 0];
    for (field, value) in fields.iter_mut().zip(given) {
        *field = i64::from(value.number().filter(|number| !number.is_nan())? as i32);
    }
    let [year, month, day, hour, minute, second, ..] = fields;
    Some(time::days_from_civil(year, month + 1, day) * time::DAY + hour * 3600 + minute * 60 + second)
}

fn print(name: &str, input: &Value, format: &Value, zone: &TimeZone) -> Fallible {
    let seconds = match input.items().and_then(wall_seconds) {
        Some(wall) => time::from_wall(wall, zone).map(|found| found.seconds),
        None if input.number().is_none() => return fail(format!("{name} requires parsed datetime inputs")),
        None => input.number().map(|seconds| seconds as i64),
    };
    let Some(format) = format.text() else { return fail(format!("{name} requires a string format")) };
    let moment = seconds.and_then(|seconds| Moment::new(seconds, 0, zone)).ok_or(OUT_OF_RANGE)?;
    Ok(time::format(format, &moment, time::Dialect::C).into())
}

fn parse(text: &str, format: &str, zone: &TimeZone) -> Fallible {
    match time::scan(text, format, zone) {
        Some((fields, rest)) if rest.is_empty() || rest.starts_with(|c: char| c.is_ascii_whitespace()) => {
            let numbers = fields.numbers().into_iter().map(|field| Value::from(field as f64));
            Ok(numbers.chain((!rest.is_empty()).then(|| rest.into())).collect())
        }
        _ => fail(format!("date \"{text}\" does not match format \"{format}\"")),
    }
}
