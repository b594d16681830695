//! Commands that reach the host or the JavaScript engine.

mod arguments;
mod node;
pub mod sleep;
pub mod tool;
mod tools;

use super::Command;

pub const COMMANDS: &[Command] = commands! {
    "node" => node::run, 9;
    "sleep" => sleep::run, 1;
    "tool" => tool::run, 2;
    "tools" => tools::run, 2;
};
