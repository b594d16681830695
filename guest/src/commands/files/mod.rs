//! Commands for the file system.

use super::Command;

pub const COMMANDS: &[Command] = commands! {};
