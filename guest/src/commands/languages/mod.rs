//! Commands for patterns: awk, sed and grep.

use super::Command;

pub const COMMANDS: &[Command] = commands! {};
