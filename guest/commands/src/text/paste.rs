//! `paste`: the lines of several files side by side, or of each file in a row.

use super::lines::{self, Files};
use sys::common::{Failure, Input, Options, Outcome, Output, escape};
use sys::process::Process;

pub async fn run(process: &Process, out: &mut Output) -> Outcome {
    let options = Options::parse(process, "d|delimiters= s|serial z|zero-terminated")?;
    let (joiners, line_end) = (joiners(options.value("d").unwrap_or("\t"))?, lines::delimiter(&options));
    if !options.has("s") {
        return side_by_side(process, &options.files(), &joiners, line_end, out).await;
    }
    let mut files = Files::new(process, &options);
    while let Some(mut input) = files.next(out).await? {
        let mut before = std::iter::once("").chain(joiners.iter().map(String::as_str).cycle());
        while let Some(block) = input.block(line_end).await? {
            for (line, joiner) in lines::split(block, line_end).zip(&mut before) {
                out.push(joiner.as_bytes());
                out.push(line);
            }
            out.drain().await?;
        }
        out.push(&[line_end]);
    }
    Ok(files.status)
}

fn joiners(list: &str) -> Result<Vec<String>, Failure> {
    let (mut joiners, mut characters) = (Vec::new(), list.chars());
    while let Some(character) = characters.next() {
        joiners.push(match (character == '\\').then(|| characters.next()) {
            None => character.to_string(),
            Some(None) => return Err(Failure::new(format!("the delimiter list ends with a backslash: {list}"))),
            Some(Some('0')) => String::new(),
            Some(Some(next)) => u8::try_from(next).ok().and_then(escape::letter).map_or(next, char::from).to_string(),
        });
    }
    Ok(if joiners.is_empty() { vec![String::new()] } else { joiners })
}

async fn side_by_side(
    process: &Process,
    names: &[&str],
    joiners: &[String],
    line_end: u8,
    out: &mut Output,
) -> Outcome {
    let mut inputs = names.iter().map(|name| Input::open(process, name)).collect::<Result<Vec<_>, _>>()?;
    // Every `-` takes its lines from the first one.
    let stdin = names.iter().position(|name| *name == "-");
    let sources: Vec<_> = (0..names.len()).map(|at| stdin.filter(|_| names[at] == "-").unwrap_or(at)).collect();
    loop {
        let (start, mut any) = (out.buffer.len(), false);
        for (column, &source) in sources.iter().enumerate() {
            if column > 0 {
                out.push(joiners[(column - 1) % joiners.len()].as_bytes());
            }
            if let Some(line) = inputs[source].line(line_end).await? {
                out.push(lines::strip(line, line_end));
                any = true;
            }
        }
        if !any {
            out.buffer.truncate(start);
            return Ok(0);
        }
        out.write(&[line_end]).await?;
    }
}
