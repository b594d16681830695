//! `du`.

use super::walk::{Follow, Walk};
use super::{Tally, facts};
use std::collections::BTreeSet;
use sys::common::{Options, Outcome, Output};
use sys::process::Process;
use sys::vfs::{self, Kind};

const OPTIONS: &str = "a|all b|bytes apparent-size c|total d|max-depth= h|human-readable si k m s|summarize exclude=";

pub async fn run(process: &Process, out: &mut Output) -> Outcome {
    let (options, mut tally) = (Options::parse(process, OPTIONS)?, Tally::new(process));
    let deepest = if options.has("s") { 0 } else { options.number("d")?.unwrap_or(usize::MAX) };
    let is_apparent = options.has("b") || options.has("apparent-size");
    let line = |size: u64, name: &str| {
        let size = match options.last_of(&["b", "h", "si", "k", "m"]) {
            Some("b") => size.to_string(),
            Some("h") => facts::human(size, 1024),
            Some("si") => facts::human(size, 1000),
            Some("m") => size.div_ceil(1 << 20).to_string(),
            _ => size.div_ceil(1024).to_string(),
        };
        format!("{size}\t{name}\n")
    };
    // The size so far of all operands, then of each file that has been entered and not left; nothing for one left out.
    let mut sizes = vec![Some(0)];
    let mut counted = BTreeSet::new();
    let here = [".".to_owned()];
    for operand in if options.operands.is_empty() { &here[..] } else { &options.operands } {
        let mut walk = Walk::new(process, operand, Follow::Never);
        while let Some(visit) = walk.next() {
            let Some(visit) = tally.check(visit).await else { continue };
            let is_dir = visit.stat.kind == Kind::Dir;
            if !visit.leaving {
                let is_new = visit.stat.kind == Kind::Link || counted.insert(vfs::real_path(&visit.path).ok());
                let counts = is_new && !facts::is_excluded(options.values("exclude"), &visit.name);
                let apparent = if is_dir { 0 } else { visit.stat.size };
                sizes.push(counts.then(|| if is_apparent { apparent } else { facts::disk_size(&visit.stat) }));
                if !counts {
                    walk.prune();
                }
            } else if let Some(Some(size)) = sizes.pop() {
                if let Some(Some(above)) = sizes.last_mut() {
                    *above += size;
                }
                if visit.depth <= deepest && (is_dir || visit.depth == 0 || options.has("a")) {
                    out.write(line(size, &visit.name).as_bytes()).await?;
                }
            }
        }
    }
    if options.has("c") {
        out.push(line(sizes[0].unwrap_or(0), "total").as_bytes());
    }
    Ok(tally.status)
}
