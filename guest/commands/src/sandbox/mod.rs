//! Commands that reach the host, or tell of the sandbox.

mod arguments;
mod sleep;
pub mod tool;
mod tools;
mod user;

use super::Command;

pub const COMMANDS: &[Command] = commands! {
    "id" => user::id, 1;
    "printenv" => user::printenv, 2;
    "sleep" => sleep::run, 1;
    "tool" => tool::run, 2;
    "tools" => tools::run, 2;
    "whoami" => user::id, 1;
};
