//! Commands for what only this sandbox has.

use super::Command;

pub const COMMANDS: &[Command] = commands! {};
