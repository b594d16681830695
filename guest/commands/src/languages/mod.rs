//! Commands for patterns: awk, sed and grep.

mod awk;
mod bytes;
mod grep;
mod sed;

use super::Command;

pub const COMMANDS: &[Command] = commands! {
    "awk" => awk::run, 2;
    "gawk" => awk::run, 2;
    "mawk" => awk::run, 2;
    "nawk" => awk::run, 2;
    "grep" => grep::run, 2;
    "egrep" => grep::run, 2;
    "fgrep" => grep::run, 2;
    "sed" => sed::run, 1;
};
