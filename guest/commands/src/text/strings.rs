//! `strings`: the runs of printable characters in a file.

use super::lines::Files;
use sys::common::{Failure, Options, Outcome, Output};
use sys::process::Process;

pub async fn run(process: &Process, out: &mut Output) -> Outcome {
    // A file is always read whole, which is what `-a` asks for.
    let options = Options::parse(process, "a|all n|bytes= t|radix=")?;
    let shortest = options.number("n")?.map_or(4, std::num::NonZero::<usize>::get);
    let label: fn(usize) -> String = match options.value("t") {
        None => |_| String::new(),
        Some("d") => |offset| format!("{offset:7} "),
        Some("o") => |offset| format!("{offset:7o} "),
        Some("x") => |offset| format!("{offset:7x} "),
        Some(other) => return Err(Failure::new(format!("invalid radix '{other}'"))),
    };
    let mut files = Files::new(process, &options);
    while let Some(mut input) = files.next(out).await? {
        let (mut run, mut offset) = (Vec::new(), 0);
        let mut take = |byte: u8, out: &mut Output| {
            if matches!(byte, b'\t' | b' '..=b'~') {
                run.push(byte);
            } else {
                if run.len() >= shortest {
                    out.push(&[label(offset - run.len()).as_bytes(), &run, b"\n"].concat());
                }
                run.clear();
            }
            offset += 1;
        };
        while let Some(chunk) = input.chunk().await? {
            chunk.iter().for_each(|byte| take(*byte, out));
            out.drain().await?;
        }
        take(0, out);
    }
    Ok(files.status)
}
