//! `sleep`, which yields to the host.

use sys::clock;
use sys::common::{Failure, Options, Outcome, Output};
use sys::process::Process;

pub async fn run(process: &Process, _: &mut Output) -> Outcome {
    let options = Options::parse(process, "")?;
    if options.operands.is_empty() {
        return Err(Failure::new("missing operand"));
    }
    let mut total = 0u64;
    for word in &options.operands {
        total = total.saturating_add(
            clock::seconds(word).ok_or_else(|| Failure::new(format!("invalid time interval '{word}'")))?,
        );
    }
    clock::sleep_idly(total).await;
    Ok(0)
}
