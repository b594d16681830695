//! Commands for JSON, numbers, dates and comparisons.

mod bc;
mod date;
mod decimal;
mod diff;
mod factor;
mod jq;
mod seq;

use super::Command;

pub const COMMANDS: &[Command] = commands! {
    "bc" => bc::run, 1;
    "date" => date::run, 1;
    "diff" => diff::run, 2;
    "factor" => factor::run, 1;
    "jq" => jq::run, 2;
    "seq" => seq::run, 1;
};
