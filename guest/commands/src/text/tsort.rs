//! `tsort`: an order in which the first word of each pair comes before the second.

use super::lines;
use std::collections::{BTreeMap, VecDeque};
use sys::common::{Failure, Input, Options, Outcome, Output};
use sys::process::Process;

pub async fn run(process: &Process, out: &mut Output) -> Outcome {
    let options = Options::parse(process, "")?;
    lines::at_most(&options, 1)?;
    let name = options.files()[0];
    let text = Input::open(process, name)?.read_all().await?;
    let words: Vec<&[u8]> = text.split(|byte| lines::is_blank(*byte)).filter(|word| !word.is_empty()).collect();
    let (pairs, []) = words.as_chunks() else {
        return Err(Failure::new(format!("{name}: input contains an odd number of tokens")));
    };
    // For each word: how many must still come before it, and those that follow it.
    let mut graph: BTreeMap<&[u8], (usize, Vec<&[u8]>)> = BTreeMap::new();
    for [first, second] in pairs {
        graph.entry(second).or_default().0 += usize::from(first != second);
        graph.entry(first).or_default().1.extend(Some(second).filter(|_| first != second));
    }
    let mut free: VecDeque<&[u8]> =
        graph.iter().filter(|(_, (before, _))| *before == 0).map(|(word, _)| *word).collect();
    let mut status = 0;
    while let Some(earliest) = graph.keys().next().copied() {
        let word = free.pop_front().unwrap_or_else(|| {
            status = 1;
            earliest
        });
        out.write(&[word, b"\n"].concat()).await?;
        for next in graph.remove(word).unwrap_or_default().1.into_iter().rev() {
            if let Some((before, _)) = graph.get_mut(next) {
                *before -= 1;
                free.extend(Some(next).filter(|_| *before == 0));
            }
        }
    }
    if status == 0 { Ok(0) } else { Err(Failure::new(format!("{name}: input contains a loop"))) }
}
