//! `asort`, `asorti` and `PROCINFO["sorted_in"]`.

use super::{Machine, Run};
use crate::languages::awk::array::{Array, Key};
use crate::languages::awk::code::{Function, Wait, global};
use crate::languages::awk::number;
use crate::languages::awk::text::Text;
use crate::languages::awk::value::{Value, compare_text, fatal};
use std::cmp::Ordering;

/// Sorting inside a comparison function recurses on the native stack.
const MOST_NESTED_SORTS: usize = 100;

type Entry = (Key, Value);

/// What a predefined order compares: the kind of value, then a number, then a text.
struct Rank(u8, f64, Option<Text>);

/// A stable merge sort of `0..count`. Unlike the standard one it stops at an error, and tolerates any comparison.
fn sorted(count: usize, compare: &mut dyn FnMut(usize, usize) -> Run<Ordering>) -> Run<Vec<usize>> {
    let (mut order, mut merged): (Vec<usize>, _) = ((0..count).collect(), Vec::with_capacity(count));
    let mut run = 1;
    while run < count {
        for pair in order.chunks(2 * run) {
            let (mut left, mut right) = pair.split_at(run.min(pair.len()));
            while let (Some(first), Some(second)) = (left.first(), right.first()) {
                let side = if compare(*first, *second)?.is_gt() { &mut right } else { &mut left };
                merged.extend(side.split_off_first());
            }
            merged.extend(left.iter().chain(right));
        }
        std::mem::swap(&mut order, &mut merged);
        merged.clear();
        run *= 2;
    }
    Ok(order)
}

impl Machine<'_> {
    pub(super) fn start_loop(&mut self) -> Run {
        let array = self.pop().array()?;
        let keys = match self.global_element(global::PROCINFO, "sorted_in")?.filter(|order| !order.is_empty()) {
            Some(order) => self.entries(&array, &order)?.into_iter().map(|(key, _)| key).collect(),
            None => array.keys(),
        };
        self.loops.push(keys.into_iter());
        Ok(())
    }

    pub(super) fn asort(
        &mut self,
        keys: bool,
        mut source: Value,
        into: Option<Value>,
        order: Option<Text>,
    ) -> Run<usize> {
        let order = order.filter(|order| !order.is_empty());
        let order = order.unwrap_or_else(|| if keys { "@ind_str_asc" } else { "@val_type_asc" }.into());
        let entries = self.entries(&source.array()?, &order)?;
        let count = entries.len();
        let values = entries.into_iter().map(|(key, value)| if keys { Value::String(key.text()) } else { value });
        into.unwrap_or(source).array()?.fill(values);
        Ok(count)
    }

    fn entries(&mut self, array: &Array, order: &Text) -> Run<Vec<Entry>> {
        let entry = |key| {
            let value = array.get(&key).unwrap_or_default().settled();
            (key, value)
        };
        let entries: Vec<Entry> = array.keys().into_iter().map(entry).collect();
        let indices = if **order == *b"@unsorted" {
            return Ok(entries);
        } else if let Some(function) = self.program.function(order) {
            sorted(entries.len(), &mut |left, right| self.ask(function, [&entries[left], &entries[right]]))?
        } else {
            self.predefined(&entries, &order.lossy())?
        };
        Ok(indices.into_iter().map(|index| entries[index].clone()).collect())
    }

    fn predefined(&self, entries: &[Entry], order: &str) -> Run<Vec<usize>> {
        let (by @ ("@ind_str" | "@ind_num" | "@val_type" | "@val_str" | "@val_num"), direction @ ("asc" | "desc")) =
            order.rsplit_once('_').unwrap_or_default()
        else {
            return Err(fatal(&format!("sort comparison function '{order}' is not defined")));
        };
        let rank = |(key, value): &Entry| match (by, value) {
            ("@ind_str", _) => Rank(0, 0.0, None),
            ("@ind_num", _) => Rank(0, number::leading(&key.text()), None),
            (_, Value::Array(_)) => Rank(2, 0.0, None),
            ("@val_num", _) => Rank(0, value.number(), Some(self.text(value))),
            _ => match value.numeric().filter(|_| by == "@val_type") {
                Some(number) => Rank(0, number, None),
                None => Rank(1, 0.0, Some(self.text(value))),
            },
        };
        let ranks: Vec<(Rank, Text)> = entries.iter().map(|entry| (rank(entry), entry.0.text())).collect();
        let descending = direction == "desc";
        sorted(entries.len(), &mut |left, right| {
            let ((left, left_key), (right, right_key)) = (&ranks[left], &ranks[right]);
            let texts = |left: Option<&Text>, right: Option<&Text>| {
                left.zip(right).map_or(Ordering::Equal, |(left, right)| compare_text(left, right, self.ignore_case))
            };
            let order = (left.0.cmp(&right.0))
                .then(left.1.partial_cmp(&right.1).unwrap_or(left.1.is_nan().cmp(&right.1.is_nan())))
                .then_with(|| texts(left.2.as_ref(), right.2.as_ref()))
                .then_with(|| texts(Some(left_key), Some(right_key)));
            Ok(if descending { order.reverse() } else { order })
        })
    }

    /// Calls the program's comparison function.
    fn ask(&mut self, function: &Function, entries: [&Entry; 2]) -> Run<Ordering> {
        if self.sorts == MOST_NESTED_SORTS {
            return Err(fatal("sorts are nested too deeply"));
        }
        for (key, value) in entries {
            self.stack.extend([Value::String(key.text()), value.clone()]);
        }
        // The function returns to the instruction that halts, which brings us back here.
        let (resume, depth) = (std::mem::replace(&mut self.next, self.program.halt), self.frames.len());
        self.call(function, 4)?;
        self.sorts += 1;
        while self.frames.len() > depth {
            match self.execute()? {
                Wait::Drain => {}
                Wait::Halt if self.frames.len() == depth => {}
                _ => return Err(fatal("a comparison function cannot read, redirect or exit")),
            }
        }
        self.sorts -= 1;
        self.next = resume;
        Ok(self.pop_number().partial_cmp(&0.0).unwrap_or(Ordering::Equal))
    }
}
