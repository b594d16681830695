//! `node`: JavaScript as a command, with globals of its own.

use crate::{Program, run_child};
use sys::common::{Failure, Input, Options, Outcome, Output};
use sys::process::Process;

pub async fn run(process: &Process, _: &mut Output) -> Outcome {
    let options = Options::parse(
        process,
        "+e|eval= p|print input-type= no-warnings experimental-strip-types experimental-transform-types",
    )?;
    let prints = options.has("p");
    let mut args = options.operands.clone();
    let (file, source) = match options.value("e") {
        Some(source) => (None, source.to_owned()),
        None if prints && !args.is_empty() => (None, args.remove(0)),
        None => {
            let operand = if args.is_empty() { "-".to_owned() } else { args.remove(0) };
            let mut input =
                Input::try_open(process, &operand).map_err(|e| Failure::Status(1, format!("{operand}: {e}")))?;
            let source = String::from_utf8_lossy(&input.read_all().await?).into_owned();
            ((operand != "-").then(|| process.path(&operand)), source)
        }
    };
    // JavaScript cannot wait inside `readFileSync(0)`, so input is read first. It must be left alone for a script that
    // does not want it, since it may be feeding a `while read` loop around this command.
    let wants_stdin = ["stdin", "/dev/fd/0", "Sync(0"].iter().any(|sign| source.contains(sign));
    let stdin = if wants_stdin { Some(Input::open(process, "-")?.read_all().await?) } else { None };
    Ok(run_child(Program { source, file, args, prints, stdin }, process).await)
}
