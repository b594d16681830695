//! `rev`: each line's characters backwards.

use super::{chars, lines};
use sys::common::{Options, Outcome, Output};
use sys::locale::is_c_locale;
use sys::process::Process;

pub async fn run(process: &Process, out: &mut Output) -> Outcome {
    let options = Options::parse(process, "z|0|zero")?;
    let (line_end, by_bytes) = (lines::delimiter(&options), is_c_locale(&process.env));
    lines::filter(process, &options, out, &mut |block, out| {
        for line in lines::inclusive(block, line_end) {
            let (text, start) = (lines::strip(line, line_end), out.len());
            if text.is_ascii() {
                out.extend_from_slice(text);
            } else {
                // Reversed twice, the bytes of a character keep their order.
                chars::split(text, by_bytes).for_each(|(_, bytes)| out.extend(bytes.iter().rev()));
            }
            out[start..].reverse();
            out.extend_from_slice(&line[text.len()..]);
        }
    })
    .await
}
