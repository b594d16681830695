//! Commands without a shell. Agreement with the real ones is tested from Python, in tests/shell.

use sys::executor::Task;
use sys::process::{Env, Process};
use sys::stream::{Descriptors, Stream};

/// The status and the output of a command line, which is split at its spaces.
fn run(line: &str, input: &[u8]) -> (i32, Vec<u8>) {
    let mut words: Vec<String> = line.split(' ').map(String::from).collect();
    let (name, (reading, writing)) = (words.remove(0), Stream::collector());
    let descriptors = Descriptors::standard(Stream::of_bytes(input.to_vec()), writing, Stream::closed());
    let command = amla_commands::all().find(|command| command.name == name);
    let running = async move {
        let status = command?.execute(&Process::new(name, words, Env::new(), "/tmp".to_owned(), descriptors)).await;
        Some((status, reading.read_all().await.ok()?))
    };
    Task::new(running).settle().flatten().unwrap_or((-1, Vec::new()))
}

#[test]
fn no_two_commands_share_a_name() {
    let names: std::collections::BTreeSet<_> = amla_commands::all().map(|command| command.name).collect();
    assert_eq!(names.len(), amla_commands::all().count());
}

#[test]
fn every_byte_survives_a_round_trip() {
    let bytes: Vec<u8> = (0..=255).cycle().take(200_000).collect();
    for (there, back) in [
        ("gzip", "gunzip"),
        ("bzip2", "bzcat"),
        ("base64", "base64 -d"),
        ("xxd -p", "xxd -r -p"),
        ("iconv -f CP437 -t UTF-16", "iconv -f UTF-16 -t CP437"),
    ] {
        assert!(run(back, &run(there, &bytes).1) == (0, bytes.clone()), "{there}");
    }
}

#[test]
fn compressed_data_that_is_cut_short_is_an_error() {
    for (there, back) in [("gzip", "gunzip"), ("bzip2", "bunzip2")] {
        let whole = run(there, b"some text").1;
        assert!((0..whole.len()).all(|length| run(back, &whole[..length]).0 > 0), "{back}");
    }
}

#[test]
fn the_languages_run() {
    assert_eq!(run("awk {s+=$1}END{print(s)}", b"1\n2\n"), (0, b"3\n".to_vec()));
    assert_eq!(run("jq -c map(.+1)", b"[1,2]"), (0, b"[2,3]\n".to_vec()));
    assert_eq!(run("sed s/a/b/g", b"a\xffa\n"), (0, b"b\xffb\n".to_vec()));
}
