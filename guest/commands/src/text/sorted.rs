//! What `comm` and `join` share: two inputs that should be sorted, and what to do when one is not.

use super::lines;
use sys::common::{Failure, Input, Options, Outcome};
use sys::process::Process;

pub fn open_both(process: &Process, options: &Options) -> Result<[Input; 2], Failure> {
    lines::at_most(options, 2)?;
    match &options.operands[..] {
        [first, second] if first == "-" && second == "-" => Err(Failure::new("only one file can be standard input")),
        [first, second] => Ok([Input::open(process, first)?, Input::open(process, second)?]),
        _ => Err(Failure::new("missing operand: two files are needed")),
    }
}

/// By default disorder counts only once a line has found no partner, and fails the command only at its end.
pub struct OrderCheck {
    /// What `--check-order` or `--nocheck-order` asked for.
    forced: Option<bool>,
    pub seen_unpaired: bool,
    complaint: Option<String>,
}

impl OrderCheck {
    pub fn new(options: &Options) -> Self {
        let forced = options.last_of(&["check-order", "nocheck-order"]).map(|last| last == "check-order");
        Self { forced, seen_unpaired: false, complaint: None }
    }

    pub fn is_on(&self) -> bool {
        self.forced.unwrap_or(self.seen_unpaired) && self.complaint.is_none()
    }

    pub fn found_disorder(&mut self, name: &str, line_number: u64) -> Result<(), Failure> {
        let complaint = format!("{name}:{line_number}: input is not in sorted order");
        if self.forced.is_some() {
            return Err(Failure::new(complaint));
        }
        self.complaint = Some(complaint);
        Ok(())
    }

    pub fn outcome(self) -> Outcome {
        self.complaint.map_or(Ok(0), |complaint| Err(Failure::new(complaint)))
    }
}
