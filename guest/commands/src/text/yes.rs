//! `yes`: one line, until nobody reads it.

use sys::common::{Options, Outcome, Output};
use sys::process::Process;

pub async fn run(process: &Process, out: &mut Output) -> Outcome {
    let words = Options::parse(process, "")?.operands;
    let line = if words.is_empty() { "y".to_owned() } else { words.join(" ") } + "\n";
    let block = line.repeat(8192usize.div_ceil(line.len()));
    loop {
        out.write(block.as_bytes()).await?;
    }
}
