//! `time`.

use crate::state::{Flow, Shell};
use crate::syntax::{Kind, Node};
use std::rc::Rc;
use sys::clock;
use sys::stream::Stream;

fn subshell_of(body: &Node) -> Option<&Node> {
    match &body.kind {
        Kind::Subshell(_) => Some(body),
        Kind::Not(inner) => subshell_of(inner),
        _ => None,
    }
}

impl Shell {
    /// bash times a subshell from the inside, so its report goes where that subshell's errors do.
    pub(super) fn note_subshell(&mut self, node: &Node) {
        if let Some((_, errors)) = self.timed.as_mut().filter(|(timed, _)| Rc::ptr_eq(timed, node)) {
            *errors = Some(self.descriptors.get(2).cloned().unwrap_or_else(Stream::closed));
        }
    }

    /// All that is not waiting counts as the user's time, whichever process computed.
    pub(super) async fn time(&mut self, portable: bool, body: &Node) -> Flow {
        self.refresh_clock().await;
        let (start, waited) = (clock::now(), clock::waited());
        let outer = std::mem::replace(&mut self.timed, subshell_of(body).map(|node| (node.clone(), None)));
        let flow = self.execute(body).await;
        let errors = std::mem::replace(&mut self.timed, outer).and_then(|(_, errors)| errors);
        clock::note_work();
        self.refresh_clock().await;
        let (elapsed, chosen) = (clock::now() - start, self.text("TIMEFORMAT"));
        let computed = elapsed.saturating_sub_unsigned(clock::waited() - waited).max(0);
        let mut format: &[u8] = match &chosen {
            _ if portable => b"real %2R\nuser %2U\nsys %2S",
            Some(format) if format.is_empty() => return flow,
            Some(format) => format,
            None => b"\nreal\t%3lR\nuser\t%3lU\nsys\t%3lS",
        };
        let mut out = Vec::new();
        while let Some(&byte) = format.split_off_first() {
            if byte != b'%' || format.is_empty() {
                out.push(byte);
                continue;
            }
            let places = format.first().filter(|digit| digit.is_ascii_digit()).and_then(|_| format.split_off_first());
            let places =
                places.map_or(if format.starts_with(b"P") { 2 } else { 3 }, |digit| usize::from(digit - b'0').min(3));
            let is_long = format.starts_with(b"l") && format.split_off_first().is_some();
            let micros = match format.split_off_first() {
                Some(b'%') => {
                    out.push(b'%');
                    continue;
                }
                Some(b'R') => elapsed,
                Some(b'U') => computed,
                Some(b'P') => computed.saturating_mul(100_000_000) / elapsed.max(1),
                _ => 0,
            };
            let (seconds, fraction) = (micros / 1_000_000, format!(".{:06}", micros % 1_000_000));
            let fraction = &fraction[..places + usize::from(places > 0)];
            let text = if is_long {
                format!("{}m{}{fraction}s", seconds / 60, seconds % 60)
            } else {
                format!("{seconds}{fraction}")
            };
            out.extend(text.bytes());
        }
        out.push(b'\n');
        match errors {
            Some(errors) => drop(errors.write_now(&out)),
            None => self.write_error(&out),
        }
        flow
    }
}
