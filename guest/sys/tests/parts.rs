//! Streams, the scheduler and the pattern matcher, each by itself.

use amla_sys::clock;
use amla_sys::common::glob::{Dialect, Glob};
use amla_sys::executor::Task;
use amla_sys::scheduler::{self, Spawner};
use amla_sys::stream::Stream;
use amla_sys::vfs::{self, Errno, Handle};
use futures_util::FutureExt;
use futures_util::future::LocalBoxFuture;

#[test]
fn a_full_pipe_holds_its_writer_until_it_is_read_or_closed() {
    let (reading, writing) = Stream::pipe();
    let block = vec![0; 100_000];
    let mut write = Task::new(writing.write(&block));
    assert_eq!(write.settle(), None);
    assert_eq!(reading.read(&mut Vec::new()).now_or_never(), Some(Ok(block.len())));
    assert_eq!(write.settle(), Some(Ok(())));
    let mut write = Task::new(writing.write(&block));
    assert_eq!(write.settle(), None);
    drop(reading);
    assert_eq!(write.settle(), Some(Err(Errno::Pipe)));
}

#[test]
fn a_pipe_ends_with_its_last_writer() {
    let (reading, writing) = Stream::pipe();
    let (copy, mut read) = (writing.clone(), Task::new(reading.read_all()));
    drop(writing);
    assert_eq!((copy.write_now(b"a"), read.settle()), (Ok(()), None));
    drop(copy);
    assert_eq!(read.settle(), Some(Ok(b"a".to_vec())));
}

#[test]
fn an_open_file_follows_a_rename() -> Result<(), Errno> {
    vfs::begin_run(100, 10);
    let handle = Handle::to_write("/tmp/a", 0o644, true)?;
    vfs::rename("/tmp/a", "/tmp/b")?;
    handle.write(b"kept")?;
    assert_eq!((vfs::read("/tmp/a"), vfs::read("/tmp/b")?), (Err(Errno::NoEntry), b"kept".to_vec()));
    Ok(())
}

#[test]
fn a_long_chain_of_tasks_takes_no_stack() {
    fn count(spawner: Spawner, left: u32) -> LocalBoxFuture<'static, u32> {
        Box::pin(async move { if left == 0 { 0 } else { 1 + spawner.spawn(count(spawner.clone(), left - 1)).await } })
    }
    assert_eq!(Task::new(scheduler::run(|spawner| count(spawner, 100_000))).settle(), Some(100_000));
}

fn words(letters: &[u8], length: usize) -> Vec<Vec<u8>> {
    let longer = |word: &Vec<u8>| letters.iter().map(|letter| [&word[..], &[*letter]].concat()).collect::<Vec<_>>();
    let by_length =
        std::iter::successors(Some(vec![Vec::new()]), |words| Some(words.iter().flat_map(longer).collect()));
    by_length.take(length + 1).flatten().collect()
}

#[test]
fn both_matchers_agree_with_trying_every_split() {
    fn fits(pattern: &[u8], text: &[u8]) -> bool {
        match (pattern, text) {
            ([b'*', rest @ ..], _) => (0..=text.len()).any(|skipped| fits(rest, &text[skipped..])),
            ([first, rest @ ..], [byte, more @ ..]) => (first == byte || *first == b'?') && fits(rest, more),
            _ => pattern.is_empty() && text.is_empty(),
        }
    }
    let dialect = Dialect { extended: true, ..Dialect::default() };
    for pattern in words(b"ab?*", 4) {
        for glob in [Glob::new(&pattern, dialect), Glob::new(&[b"@(", &pattern[..], b")"].concat(), dialect)] {
            for text in words(b"ab", 5) {
                let ends: Vec<_> = (0..=text.len()).filter(|end| fits(&pattern, &text[..*end])).collect();
                let starts: Vec<_> = (0..=text.len()).filter(|start| fits(&pattern, &text[*start..])).collect();
                let found = [false, true].map(|longest| (glob.prefix(&text, longest), glob.suffix(&text, longest)));
                let wanted = [(ends.first(), starts.last()), (ends.last(), starts.first())];
                assert_eq!(found, wanted.map(|(end, start)| (end.copied(), start.copied())), "{pattern:?} {text:?}");
            }
        }
    }
}

/// Reads the clock `count` times, on a host to which each reading takes a microsecond. Gives the number of steps.
fn steps_of_readings(count: u32, works: bool) -> u32 {
    clock::begin_run(0);
    let mut task = Task::new(async {
        for _ in 0..count {
            works.then(clock::note_work);
            clock::refresh().await;
            clock::now();
        }
    });
    let (mut is_over, mut steps) = (task.settle().is_some(), 0);
    while !is_over {
        assert_eq!(clock::next_delay(), Some(0));
        steps += 1;
        clock::pass(clock::now(), 0, || {
            is_over = task.settle().is_some();
            is_over
        });
    }
    steps
}

#[test]
fn readings_of_the_clock_end_the_step_within_an_allowance() {
    assert_eq!(steps_of_readings(900, false), 900);
    assert!((1000..3000).contains(&steps_of_readings(1_000_000, false)));
    assert_eq!(steps_of_readings(5000, true), 5000);
    assert_eq!(clock::held(|| steps_of_readings(5, true)), 0);
}
