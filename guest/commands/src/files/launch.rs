//! Runs a command for `xargs` or `find`.

use sys::process::Process;
use sys::stream::Stream;

/// The bytes of arguments at which GNU's tools start another command.
pub const COMMAND_SIZE: usize = 128 * 1024;

/// The command writes where `process` does. It reads nothing, unless it `shares_input`.
pub async fn run(process: &Process, words: &[String], folder: &str, shares_input: bool) -> i32 {
    let Some((name, args)) = words.split_first() else { return 127 };
    let mut descriptors = process.descriptors.clone();
    if !shares_input {
        descriptors.set(0, Some(Stream::of_bytes(Vec::new())));
    }
    Process::new(name.clone(), args.to_vec(), process.env.clone(), folder.to_owned(), descriptors).run().await
}
