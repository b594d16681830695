//! Commands for JSON, numbers, dates and comparisons.

use super::Command;

pub const COMMANDS: &[Command] = commands! {};
