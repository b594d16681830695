//! Sorts strings seven bytes at a time. Those bytes are copied into the entries as one number, so the sort itself never
//! has to visit the strings, which lie all over memory.

const STEP: usize = 7;

/// A string's place in its buffer.
#[derive(Clone, Copy)]
pub struct Entry {
    word: u64,
    pub start: usize,
    pub end: usize,
}

impl Entry {
    pub fn new(start: usize, end: usize) -> Self {
        Self { word: 0, start, end }
    }

    pub fn discard(&mut self) {
        self.start = usize::MAX;
    }

    pub fn is_discarded(&self) -> bool {
        self.start == usize::MAX
    }

    /// The last byte of the word says how many of the seven exist, or is 8 if more follow.
    #[inline]
    fn load(&mut self, buffer: &[u8], depth: usize) {
        let rest = &buffer[self.start + depth..];
        let length = (self.end - self.start - depth).min(STEP + 1);
        let bytes = rest.first_chunk().copied().unwrap_or_else(|| {
            let mut padded = [0; 8];
            padded[..rest.len()].copy_from_slice(rest);
            padded
        });
        self.word = u64::from_be_bytes(bytes) & !(u64::MAX >> (8 * length.min(STEP))) | length as u64;
    }

    fn has_more(&self) -> bool {
        usize::from(self.word as u8) > STEP
    }
}

fn sort_by_word(entries: &mut [Entry]) {
    entries.sort_unstable_by_key(|entry| entry.word);
}

pub fn sort_by_place(entries: &mut [Entry]) {
    entries.iter_mut().for_each(|entry| entry.word = entry.start as u64);
    sort_by_word(entries);
}

/// Sorts by the strings' bytes. Each run of equal strings, even of one, goes to `finish` once it is in its place.
pub fn sort(entries: &mut [Entry], buffer: &[u8], finish: &mut dyn FnMut(&mut [Entry])) {
    if entries.len() == 1 {
        return finish(entries);
    }
    let (mut next, mut waiting) = (Some((entries, 0)), Vec::new());
    while let Some((entries, depth)) = next {
        entries.iter_mut().for_each(|entry| entry.load(buffer, depth));
        sort_by_word(entries);
        for run in entries.chunk_by_mut(|a, b| a.word == b.word) {
            if run.len() > 1 && run[0].has_more() {
                waiting.push((run, depth + STEP));
            } else {
                finish(run);
            }
        }
        next = waiting.pop();
    }
}
