//! Commands for lines, fields and bytes.

use super::Command;

pub const COMMANDS: &[Command] = commands! {};
