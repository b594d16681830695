//! Finds the changed lines, by Myers's linear-space algorithm ("An O(ND) Difference Algorithm and Its Variations").
//!
//! Several answers are often equally short. Ties are broken as GNU diff breaks them, since scripts compare its output.
//! A line is given as a class: a number that equal lines share.

use std::ops::Range;

/// After this many edits in one search, the best split so far is taken, which bounds the time.
const PATIENCE: isize = 4096;

pub fn differences(classes: &[Vec<u32>; 2], class_count: usize, minimal: bool) -> Vec<[Range<usize>; 2]> {
    let mut changed = [0, 1].map(|side| match minimal {
        true => vec![false; classes[side].len()],
        false => hopeless(&classes[side], &classes[1 - side], class_count),
    });
    let places = changed.each_ref().map(|changed| (0..changed.len()).filter(|&at| !changed[at]).collect::<Vec<_>>());
    let kept = [0, 1].map(|side| places[side].iter().map(|&at| classes[side][at]).collect::<Vec<_>>());
    edits(&kept[0], &kept[1], minimal, &mut |side, at| changed[side][places[side][at]] = true);

    let [old, new] = &mut changed;
    slide(&classes[0], old, new);
    slide(&classes[1], new, old);

    let (mut found, mut at) = (Vec::new(), [0, 0]);
    while at[0] < changed[0].len() || at[1] < changed[1].len() {
        let ranges = [0, 1].map(|side| at[side]..run_end(&changed[side], at[side]));
        at = [ranges[0].end + 1, ranges[1].end + 1];
        if ranges.iter().any(|range| !range.is_empty()) {
            found.push(ranges);
        }
    }
    found
}

fn run_end(changed: &[bool], from: usize) -> usize {
    from + changed.iter().skip(from).take_while(|changed| **changed).count()
}

#[derive(Clone, Copy, PartialEq)]
enum Outlook {
    Fair,
    /// The other text lacks the line.
    Unmatched,
    /// The other text has it so often that a match would say little, as with blank lines.
    Common,
}

/// The lines that count as changed without a search: unmatched ones, and common ones scattered among those.
fn hopeless(own: &[u32], other: &[u32], class_count: usize) -> Vec<bool> {
    let mut counts = vec![0usize; class_count];
    other.iter().for_each(|&class| counts[class as usize] += 1);
    let often = 5 * rough_root(own.len() / 64);
    let outlook = |&class: &u32| match counts[class as usize] {
        0 => Outlook::Unmatched,
        count if count > often => Outlook::Common,
        _ => Outlook::Fair,
    };
    let mut outlooks: Vec<_> = own.iter().map(outlook).collect();
    for stretch in outlooks.split_mut(|outlook| *outlook == Outlook::Fair) {
        let first = stretch.iter().position(|outlook| *outlook == Outlook::Unmatched).unwrap_or(stretch.len());
        let end = stretch.iter().rposition(|outlook| *outlook == Outlook::Unmatched).map_or(first, |last| last + 1);
        stretch[..first].fill(Outlook::Fair);
        stretch[end..].fill(Outlook::Fair);
        spare_common_lines(&mut stretch[first..end]);
    }
    outlooks.into_iter().map(|outlook| outlook != Outlook::Fair).collect()
}

/// The square root, rounded down to a power of two.
fn rough_root(number: usize) -> usize {
    1 << (number.max(1).ilog2() / 2)
}

/// Common lines get their chance after all if there are many, if they cluster, or if they are near an end.
fn spare_common_lines(stretch: &mut [Outlook]) {
    let crowded = stretch.iter().filter(|outlook| **outlook == Outlook::Common).count() * 4 > stretch.len();
    let longest = if crowded { 0 } else { rough_root(stretch.len() / 4) };
    for cluster in stretch.split_mut(|outlook| *outlook == Outlook::Unmatched).filter(|cluster| cluster.len() > longest)
    {
        cluster.fill(Outlook::Fair);
    }
    for _ in 0..2 {
        let mut in_a_row = 0;
        for (at, outlook) in stretch.iter_mut().enumerate() {
            if *outlook != Outlook::Unmatched {
                (*outlook, in_a_row) = (Outlook::Fair, 0);
            } else if at >= 8 || in_a_row == 2 {
                break;
            } else {
                in_a_row += 1;
            }
        }
        stretch.reverse();
    }
}

/// Calls `mark` with the side and the place of each line that is not kept.
fn edits(old: &[u32], new: &[u32], minimal: bool, mark: &mut dyn FnMut(usize, usize)) {
    let mut reach = [0; 2].map(|_| vec![0; old.len() + new.len() + 3]);
    let mut parts = vec![(0..old.len(), 0..new.len())];
    while let Some((mut a, mut b)) = parts.pop() {
        let same = old[a.clone()].iter().zip(&new[b.clone()]).take_while(|(a, b)| a == b).count();
        (a.start, b.start) = (a.start + same, b.start + same);
        let same = old[a.clone()].iter().rev().zip(new[b.clone()].iter().rev()).take_while(|(a, b)| a == b).count();
        (a.end, b.end) = (a.end - same, b.end - same);
        if a.is_empty() || b.is_empty() {
            a.for_each(|at| mark(0, at));
            b.for_each(|at| mark(1, at));
        } else {
            let (x, y) = middle(&old[a.clone()], &new[b.clone()], &mut reach, minimal);
            parts.extend([(a.start + x..a.end, b.start + y..b.end), (a.start..a.start + x, b.start..b.start + y)]);
        }
    }
}

/// A point halfway along a shortest path. On diagonal `k`, where x - y = k, `reach` has the furthest x from each end.
fn middle(old: &[u32], new: &[u32], reach: &mut [Vec<isize>; 2], minimal: bool) -> (usize, usize) {
    let (width, height) = (old.len() as isize, new.len() as isize);
    let ([forward, backward], goal) = (reach, width - height);
    let slot = |k: isize| (k + height + 1) as usize;
    let point = |x: isize, k: isize| (x as usize, (x - k) as usize);
    let widen = |(low, high): (isize, isize), reach: &mut [isize], unreached: isize| {
        if low > -height {
            reach[slot(low - 2)] = unreached;
        }
        if high < width {
            reach[slot(high + 2)] = unreached;
        }
        (if low > -height { low - 1 } else { low + 1 }, if high < width { high + 1 } else { high - 1 })
    };
    let diagonals = |(low, high): (isize, isize)| (0..=(high - low) / 2).map(move |step| high - 2 * step);
    let (mut ahead, mut behind, mut cost) = ((0, 0), (goal, goal), 0);
    (forward[slot(0)], backward[slot(goal)]) = (0, width);
    while minimal || cost < PATIENCE {
        ahead = widen(ahead, forward, -1);
        for k in diagonals(ahead) {
            let mut x = (forward[slot(k - 1)] + 1).max(forward[slot(k + 1)]);
            while x < width && x - k < height && old[x as usize] == new[(x - k) as usize] {
                x += 1;
            }
            forward[slot(k)] = x;
            if goal % 2 != 0 && (behind.0..=behind.1).contains(&k) && backward[slot(k)] <= x {
                return point(x, k);
            }
        }
        behind = widen(behind, backward, isize::MAX);
        for k in diagonals(behind) {
            let mut x = backward[slot(k - 1)].min(backward[slot(k + 1)] - 1);
            while x > 0 && x - k > 0 && old[x as usize - 1] == new[(x - k) as usize - 1] {
                x -= 1;
            }
            backward[slot(k)] = x;
            if goal % 2 == 0 && (ahead.0..=ahead.1).contains(&k) && x <= forward[slot(k)] {
                return point(x, k);
            }
        }
        cost += 1;
    }
    let from_start = diagonals(ahead).map(|k| point(forward[slot(k)].min(width).min(height + k), k));
    let from_end = diagonals(behind).map(|k| point(backward[slot(k)].max(0).max(k), k));
    let total = old.len() + new.len();
    let left_to_do = from_end.map(|(x, y)| (x + y, (x, y))).chain(from_start.map(|(x, y)| (total - x - y, (x, y))));
    left_to_do.min_by_key(|(left, _)| *left).map_or((old.len(), 0), |(_, point)| point)
}

/// A run of changed lines can move past a line that equals its other end. Each run is merged with its neighbours where
/// that joins them, and comes to rest at the last place opposite a change in the other text, or else as late as it can.
fn slide(classes: &[u32], changed: &mut [bool], other: &[bool]) {
    // For each count of unchanged lines, whether the other text has a change right after that many.
    let opposite: Vec<_> = other.split(|changed| !changed).map(|run| !run.is_empty()).collect();
    let (mut start, mut unchanged) = (0, 0);
    while start < changed.len() {
        let mut end = run_end(changed, start);
        let (mut length, mut resting_end) = (0, None);
        while length != end - start {
            length = end - start;
            while start > 0 && classes[start - 1] == classes[end - 1] {
                (start, end, unchanged) = (start - 1, end - 1, unchanged - 1);
                changed.swap(start, end);
                start -= changed[..start].iter().rev().take_while(|changed| **changed).count();
            }
            resting_end = opposite[unchanged].then_some(end);
            while end < changed.len() && classes[start] == classes[end] {
                changed.swap(start, end);
                (start, end, unchanged) = (start + 1, run_end(changed, end), unchanged + 1);
                resting_end = opposite[unchanged].then_some(end).or(resting_end);
            }
        }
        while resting_end.is_some_and(|resting| resting < end) {
            (start, end, unchanged) = (start - 1, end - 1, unchanged - 1);
            changed.swap(start, end);
        }
        (start, unchanged) = (end + 1, unchanged + 1);
    }
}
