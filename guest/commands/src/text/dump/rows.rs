//! What `od` and `hexdump` share: all files as one stream, cut into rows, with a `*` for rows that repeat.

use crate::text::lines::{self, Files};
use sys::common::{Failure, Output};

/// Appends the lines for the row at an offset.
pub type Print<'a> = dyn Fn(u64, &[u8], &mut Vec<u8>) + 'a;

pub struct Rows {
    pub width: usize,
    pub skip: u64,
    pub limit: u64,
    pub squeeze: bool,
}

impl Rows {
    /// Gives the offset at which the input ended.
    pub async fn print(&self, files: &mut Files<'_>, print: &Print<'_>, out: &mut Output) -> Result<u64, Failure> {
        let (mut previous, mut is_repeating) = (Vec::new(), false);
        let mut show = |offset: &mut u64, row: &[u8], out: &mut Vec<u8>| {
            let repeats = self.squeeze && row == previous;
            if !repeats {
                print(*offset, row, out);
                row.clone_into(&mut previous);
            } else if !is_repeating {
                out.extend_from_slice(b"*\n");
            }
            is_repeating = repeats;
            *offset += row.len() as u64;
        };
        let (mut offset, mut left, mut pending) = (0, self.limit, Vec::new());
        while let Some(mut input) = files.next(out).await? {
            offset += lines::skip(&mut input, self.skip.saturating_sub(offset)).await?;
            while left > 0
                && let Some(chunk) = input.up_to(left).await?
            {
                left -= chunk.len() as u64;
                pending.extend_from_slice(chunk);
                pending.chunks_exact(self.width).for_each(|row| show(&mut offset, row, &mut out.buffer));
                pending.drain(..pending.len() / self.width * self.width);
                out.drain().await?;
            }
        }
        if !pending.is_empty() {
            show(&mut offset, &pending, &mut out.buffer);
        }
        Ok(offset)
    }
}
