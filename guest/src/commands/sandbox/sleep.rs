//! `sleep`, which yields to the host.

use crate::clock;
use crate::commands::common::{Failure, Options, Outcome, Output};
use crate::process::Process;

/// A length of time such as `0.5` or `2m`, in microseconds.
pub fn seconds(word: &str) -> Option<u64> {
    let units = [('s', 1.0), ('m', 60.0), ('h', 3600.0), ('d', 86400.0)];
    let in_unit = units.into_iter().find_map(|(letter, unit)| Some((word.strip_suffix(letter)?, unit)));
    let (number, unit) = in_unit.unwrap_or((word, 1.0));
    number.parse::<f64>().ok().filter(|number| *number >= 0.0).map(|number| (number * unit * 1e6) as u64)
}

pub async fn run(process: &Process, _: &mut Output) -> Outcome {
    let options = Options::parse(process, "")?;
    if options.operands.is_empty() {
        return Err(Failure::new("missing operand"));
    }
    let mut total = 0u64;
    for word in &options.operands {
        total =
            total.saturating_add(seconds(word).ok_or_else(|| Failure::new(format!("invalid time interval '{word}'")))?);
    }
    clock::sleep(total).await;
    Ok(0)
}
