//! Commands for JSON, numbers, dates and comparisons.

mod jq;
mod time;

use super::Command;

pub const COMMANDS: &[Command] = commands! {
    "jq" => jq::run, 2;
};
