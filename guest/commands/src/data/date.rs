//! `date`. It shows times; the clock cannot be set.

use jiff::tz::TimeZone;
use sys::common::{Failure, Input, Options, Outcome, Output, warn};
use sys::process::Process;
use sys::time::{self, Dialect, Moment};
use sys::{clock, vfs};

const OPTIONS: &str =
    "d|date= f|file= r|reference= I|iso-8601=? R|rfc-email|rfc-2822|rfc-822 rfc-3339= u|utc|universal";

const ISO_8601: &[(&str, &str)] = &[
    ("date", "%Y-%m-%d"),
    ("hours", "%Y-%m-%dT%H%:z"),
    ("minutes", "%Y-%m-%dT%H:%M%:z"),
    ("seconds", "%Y-%m-%dT%H:%M:%S%:z"),
    ("ns", "%Y-%m-%dT%H:%M:%S,%N%:z"),
];

const RFC_3339: &[(&str, &str)] =
    &[("date", "%Y-%m-%d"), ("seconds", "%Y-%m-%d %H:%M:%S%:z"), ("ns", "%Y-%m-%d %H:%M:%S.%N%:z")];

pub async fn run(process: &Process, out: &mut Output) -> Outcome {
    let options = Options::parse(process, OPTIONS)?;
    let format = chosen_format(&options)?;
    let zone = if options.has("u") { TimeZone::UTC } else { time::local_zone(process).map_err(Failure::new)? };
    let at =
        |microseconds| Moment::from_microseconds(microseconds, &zone).ok_or_else(|| Failure::new("time out of range"));
    // A date that starts with its year or with `@` does not depend on the time.
    let is_fixed = |text: &str| matches!(text.as_bytes(), [b'@', ..] | [b'0'..=b'9', _, _, b'0'..=b'9', b'-', ..]);
    if !options.has("r") && !options.value("d").is_some_and(is_fixed) {
        clock::refresh().await;
    }
    let now = at(clock::now())?;
    let moment = match (options.value("d"), options.value("r"), options.value("f")) {
        (None, None, None) => now,
        (Some(text), None, None) => time::parse(text, &now, &zone).map_err(Failure::new)?,
        (None, Some(file), None) => {
            at(vfs::stat(&process.path(file)).map_err(|errno| Failure::file(file, errno))?.mtime)?
        }
        (None, None, Some(file)) => {
            let (mut input, mut status) = (Input::open(process, file)?, 0);
            while let Some(line) = input.line(b'\n').await? {
                match time::parse(String::from_utf8_lossy(line).trim_end_matches('\n'), &now, &zone) {
                    Ok(moment) => print(out, format, &moment).await?,
                    Err(problem) => {
                        warn(process, problem).await;
                        status = 1;
                    }
                }
            }
            return Ok(status);
        }
        _ => return Err(Failure::new("the options to specify dates for printing are mutually exclusive")),
    };
    print(out, format, &moment).await.map(|()| 0)
}

async fn print(out: &mut Output, format: &str, moment: &Moment) -> Result<(), Failure> {
    out.write((time::format(format, moment, Dialect::Date) + "\n").as_bytes()).await
}

fn chosen_format(options: &Options) -> Result<&str, Failure> {
    let mut formats = Vec::new();
    for (name, value) in &options.given {
        match *name {
            "I" => formats.push(precision(ISO_8601, value.as_deref().unwrap_or("date"))?),
            "rfc-3339" => formats.push(precision(RFC_3339, value.as_deref().unwrap_or_default())?),
            "R" => formats.push("%a, %d %b %Y %H:%M:%S %z"),
            _ => {}
        }
    }
    for operand in &options.operands {
        let no_format =
            || Failure::new(format!("the argument '{operand}' lacks a leading '+', and the clock cannot be set"));
        formats.push(operand.strip_prefix('+').ok_or_else(no_format)?);
    }
    match formats[..] {
        [] => Ok("%a %b %e %H:%M:%S %Z %Y"),
        [only] => Ok(only),
        _ => Err(Failure::new("multiple output formats specified")),
    }
}

fn precision(formats: &[(&str, &'static str)], wanted: &str) -> Result<&'static str, Failure> {
    let found = formats.iter().find(|(name, _)| !wanted.is_empty() && name.starts_with(wanted));
    found.map(|(_, format)| *format).ok_or_else(|| Failure::new(format!("invalid precision '{wanted}'")))
}
