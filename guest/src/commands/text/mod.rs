//! Commands for lines, fields and bytes.

mod basenc;
mod cat;
mod chars;
mod column;
mod comm;
mod cut;
mod ends;
mod float;
mod fold;
mod join;
mod lines;
mod nl;
mod paste;
mod ranges;
mod rev;
mod shuf;
mod sort;
mod sorted;
mod split;
mod tabs;
mod tac;
mod tee;
mod tr;
mod uniq;
mod wc;
mod yes;

use super::Command;

pub const COMMANDS: &[Command] = commands! {
    "base32" => basenc::run, 1;
    "base64" => basenc::run, 1;
    "basenc" => basenc::run, 1;
    "cat" => cat::run, 1;
    "column" => column::run, 1;
    "comm" => comm::run, 1;
    "cut" => cut::run, 1;
    "expand" => tabs::expand, 1;
    "fold" => fold::run, 1;
    "head" => ends::head, 1;
    "join" => join::run, 1;
    "nl" => nl::run, 1;
    "paste" => paste::run, 1;
    "rev" => rev::run, 1;
    "shuf" => shuf::run, 1;
    "sort" => sort::run, 2;
    "split" => split::run, 1;
    "tac" => tac::run, 1;
    "tail" => ends::tail, 1;
    "tee" => tee::run, 1;
    "tr" => tr::run, 1;
    "unexpand" => tabs::unexpand, 1;
    "uniq" => uniq::run, 1;
    "wc" => wc::run, 1;
    "yes" => yes::run, 1;
};
