//! `tools`: lists, searches and describes the tools that the chain allows.

use sys::catalog::{self, Entry};
use sys::common::{Failure, Outcome, Output};
use sys::process::Process;

const USAGE: &str = "\
Usage: tools                   list the tools
       tools search WORD...    list those that mention the words, best first
       tools describe NAME...  show arguments and limits
";

pub fn unknown(name: &str) -> Failure {
    Failure::Status(1, format!("no tool named '{name}' is allowed here; `tools` lists those that are"))
}

pub async fn run(process: &Process, out: &mut Output) -> Outcome {
    let words: Vec<_> = process.args.iter().map(String::as_str).collect();
    match words[..] {
        [] | ["list"] => list(&catalog::all(), out),
        ["search", _, ..] => {
            let found = search(&words[1..].join(" ").to_lowercase());
            if found.is_empty() {
                return Err(Failure::Status(1, "nothing matches; `tools` lists them all".to_owned()));
            }
            list(&found, out);
        }
        ["describe" | "show" | "help", _, ..] => {
            for name in &words[1..] {
                out.write(catalog::find(name).ok_or_else(|| unknown(name))?.help.as_bytes()).await?;
            }
        }
        ["--help" | "-h" | "help"] => return Err(Failure::Help(USAGE.to_owned())),
        _ => return Err(Failure::new(format!("unknown request\n{}", USAGE.trim_end()))),
    }
    Ok(0)
}

fn list(entries: &[Entry], out: &mut Output) {
    for entry in entries {
        out.push(format!("{}  {}", entry.name, entry.summary).trim_end().as_bytes());
        out.push(b"\n");
    }
}

/// A word in the name counts for more than one in the summary.
fn search(query: &str) -> Vec<Entry> {
    let score = |entry: &Entry| -> usize {
        let (name, summary) = (entry.name.to_lowercase(), entry.summary.to_lowercase());
        query
            .split_whitespace()
            .map(|word| 2 * usize::from(name.contains(word)) + usize::from(summary.contains(word)))
            .sum()
    };
    let mut found: Vec<_> = catalog::all().into_iter().filter(|entry| score(entry) > 0).collect();
    found.sort_by_cached_key(|entry| std::cmp::Reverse(score(entry)));
    found
}
