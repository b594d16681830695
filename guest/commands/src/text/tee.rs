//! `tee`: copies standard input to standard output and to files.

use sys::common::{Failure, Input, Options, Outcome, Output};
use sys::process::Process;

pub async fn run(process: &Process, out: &mut Output) -> Outcome {
    // Nothing here sends an interrupt, so `-i` has nothing to change.
    let options = Options::parse(process, "a|append i|ignore-interrupts p")?;
    let (mut files, mut status) = (Vec::new(), 0);
    for name in &options.operands {
        match Output::create(process, name, options.has("a")) {
            Ok(file) => files.push(file),
            Err(failure) => status = failure.report(process, 1).await,
        }
    }
    let (mut input, mut is_read) = (Input::open(process, "-")?, true);
    while let Some(chunk) = input.chunk().await? {
        for file in &mut files {
            send(chunk, file).await?;
        }
        if is_read {
            match send(chunk, out).await {
                Err(Failure::BrokenPipe) if options.has("p") => is_read = false,
                sent => sent?,
            }
        } else if files.is_empty() {
            break;
        }
    }
    Ok(status)
}

async fn send(chunk: &[u8], out: &mut Output) -> Result<(), Failure> {
    out.write(chunk).await?;
    out.flush().await
}
