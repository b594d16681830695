//! `envsubst`: fills in `$NAME` and `${NAME}` from the environment.

use super::lines;
use std::ops::Range;
use sys::common::{Failure, Input, Options, Outcome, Output};
use sys::process::Process;

pub async fn run(process: &Process, out: &mut Output) -> Outcome {
    let options = Options::parse(process, "v|variables")?;
    lines::at_most(&options, 1)?;
    let only: Option<Vec<_>> =
        options.operands.first().map(|text| references(text.as_bytes()).map(|(_, name)| name).collect());
    if options.has("v") {
        let names = only.ok_or_else(|| Failure::new("-v needs a text to list the variables of"))?;
        names.iter().for_each(|name| out.push(format!("{name}\n").as_bytes()));
        return Ok(0);
    }
    let mut input = Input::open(process, "-")?;
    while let Some(block) = input.block(b'\n').await? {
        let mut done = 0;
        for (place, name) in references(block).filter(|(_, name)| only.as_ref().is_none_or(|only| only.contains(name)))
        {
            out.push(&block[done..place.start]);
            out.push(process.env.get(name).map_or("", String::as_str).as_bytes());
            done = place.end;
        }
        out.write(&block[done..]).await?;
    }
    Ok(0)
}

fn references(text: &[u8]) -> impl Iterator<Item = (Range<usize>, &str)> {
    memchr::memchr_iter(b'$', text).filter_map(|dollar| {
        let braces = usize::from(text.get(dollar + 1) == Some(&b'{'));
        let start = dollar + 1 + braces;
        let end = start + lines::span(&text[start..], |byte| byte.is_ascii_alphanumeric() || byte == b'_');
        let is_name = end > start && !text[start].is_ascii_digit() && (braces == 0 || text.get(end) == Some(&b'}'));
        Some((dollar..end + braces, std::str::from_utf8(&text[start..end]).ok().filter(|_| is_name)?))
    })
}
