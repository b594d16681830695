//! Commands for the file system and for archives, and those that run other commands.

mod archive;
mod chmod;
mod copy;
mod create;
mod dd;
mod du;
mod expr;
mod facts;
mod file;
mod find;
mod launch;
mod ls;
mod names;
mod paths;
mod remove;
mod stat;
mod tree;
mod walk;
mod xargs;

use super::Command;
use sys::common::{Failure, Options};
use sys::process::Process;
use sys::vfs::Errno;

pub const COMMANDS: &[Command] = commands! {
    "basename" => names::basename, 1;
    "bunzip2" => archive::gzip::run, 1;
    "bzcat" => archive::gzip::run, 1;
    "bzip2" => archive::gzip::run, 1;
    "chmod" => chmod::run, 1;
    "cp" => copy::cp, 1;
    "dd" => dd::run, 1;
    "dirname" => names::dirname, 1;
    "du" => du::run, 1;
    "expr" => expr::run, 2;
    "file" => file::run, 1;
    "find" => find::run, 1;
    "gunzip" => archive::gzip::run, 1;
    "gzip" => archive::gzip::run, 1;
    "ln" => copy::ln, 1;
    "ls" => ls::run, 2;
    "mkdir" => create::mkdir, 1;
    "mktemp" => create::mktemp, 1;
    "mv" => copy::mv, 1;
    "readlink" => names::readlink, 1;
    "realpath" => names::realpath, 1;
    "rm" => remove::rm, 1;
    "rmdir" => remove::rmdir, 1;
    "stat" => stat::run, 1;
    "tar" => archive::tar::run, 2;
    "touch" => create::touch, 1;
    "tree" => tree::run, 2;
    "truncate" => create::truncate, 1;
    "unlink" => remove::unlink, 1;
    "unzip" => archive::unzip::run, 9;
    "uuidgen" => create::uuidgen, 1;
    "xargs" => xargs::run, 1;
    "zcat" => archive::gzip::run, 1;
    "zip" => archive::zip::run, 16;
};

/// The status of a command that carries on after an operand has failed.
struct Tally<'a> {
    process: &'a Process,
    status: i32,
}

impl<'a> Tally<'a> {
    fn new(process: &'a Process) -> Self {
        Self { process, status: 0 }
    }

    async fn check<T>(&mut self, result: Result<T, Failure>) -> Option<T> {
        match result {
            Ok(value) => Some(value),
            Err(failure) => {
                self.status = self.status.max(failure.report(self.process, 1).await);
                None
            }
        }
    }
}

/// For `map_err`: `cannot remove 'name': No such file or directory`.
fn cannot(action: &str, name: &str) -> impl Fn(Errno) -> Failure {
    move |errno| Failure::new(format!("cannot {action} '{name}': {errno}"))
}

fn required(options: &Options) -> Result<&[String], Failure> {
    if options.operands.is_empty() { Err(Failure::new("missing operand")) } else { Ok(&options.operands) }
}
