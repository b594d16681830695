//! Lists of positions such as `1,3-5,8-`.

use std::ops::Range;
use sys::common::Failure;

/// The positions, counted from 0, in order. Ranges that overlap are merged; those that only touch are not.
pub fn parse(list: &str) -> Result<Vec<Range<usize>>, Failure> {
    let invalid = |why| Failure::new(format!("invalid list '{list}': {why}"));
    let position = |text: &str| match text.parse::<u64>() {
        Ok(0) => Err(invalid("positions are numbered from 1")),
        Ok(number) if !text.starts_with('+') => Ok(usize::try_from(number).unwrap_or(usize::MAX)),
        _ => Err(invalid("expected N, N-M, N- or -M, with commas between them")),
    };
    let mut ranges = Vec::new();
    for item in list.split([',', ' ', '\t']) {
        let (first, last) = match item.split_once('-').unwrap_or((item, item)) {
            ("", last) => (1, position(last)?),
            (first, "") => (position(first)?, usize::MAX),
            (first, last) => (position(first)?, position(last)?),
        };
        if first > last {
            return Err(invalid("a range decreases"));
        }
        ranges.insert(ranges.partition_point(|range: &Range<usize>| range.start < first), first - 1..last);
    }
    ranges.dedup_by(|next, kept| {
        let overlaps = next.start < kept.end;
        if overlaps {
            kept.end = kept.end.max(next.end);
        }
        overlaps
    });
    Ok(ranges)
}

pub fn complement(ranges: &[Range<usize>]) -> Vec<Range<usize>> {
    let starts = std::iter::once(0).chain(ranges.iter().map(|range| range.end));
    let ends = ranges.iter().map(|range| range.start).chain([usize::MAX]);
    starts.zip(ends).map(|(start, end)| start..end).filter(|gap| !gap.is_empty()).collect()
}
