//! Prompts, as `$PS4` and `${name@P}` need them.

use crate::options::XTRACE;
use crate::quoting::push_guarded;
use crate::state::Shell;
use crate::syntax::mentions_clock;
use crate::text::{Bytes, digits, show};
use sys::clock;
use sys::common::escape;
use sys::locale::{self, Aspect};
use sys::time::{self, Dialect, Moment};

impl Shell {
    /// `strftime` in the zone that `TZ` names.
    pub fn format_time(&self, format: &[u8], seconds: i64) -> Result<Bytes, String> {
        let zone = time::zone(&show(&self.environment().remove(&b"TZ"[..]).unwrap_or_default()))?;
        let moment = Moment::new(seconds, 0, &zone).ok_or("the time is out of range")?;
        let format = if format.is_empty() { b"%X" } else { format };
        if locale::shapes_time(format) {
            self.note_locale_use(Aspect::Time);
        }
        Ok(time::format(&show(format), &moment, Dialect::C).into())
    }

    /// What follows a backslash, and how long that was.
    fn prompt_escape(&self, text: &[u8]) -> Option<(Bytes, usize)> {
        let now = |format: &[u8]| self.format_time(format, clock::now() / 1_000_000).unwrap_or_default();
        let last_name = |path: &[u8]| path.rsplit(|byte| *byte == b'/').next().unwrap_or(path).to_vec();
        let folder = self.abbreviated(self.cwd.as_bytes());
        let value = match text.first()? {
            b'0'..=b'7' => return escape::digits(text, 8, 3).map(|(code, length)| (vec![code as u8], length)),
            b'D' => {
                let format = text[1..].strip_prefix(b"{")?.split(|byte| *byte == b'}').next()?;
                return Some((now(format), text.len().min(format.len() + 3)));
            }
            b'd' => now(b"%a %b %d"),
            b't' => now(b"%H:%M:%S"),
            b'T' => now(b"%I:%M:%S"),
            b'@' => now(b"%I:%M %p"),
            b'A' => now(b"%H:%M"),
            b'e' => vec![0x1b],
            letter @ (b'a' | b'n' | b'r' | b'\\') => vec![escape::letter(*letter)?],
            b'h' | b'H' | b'u' => b"sandbox".to_vec(),
            b'j' => digits(self.jobs.len()),
            b's' => last_name(&self.name),
            b'v' => b"5.2".to_vec(),
            b'V' => b"5.2.15".to_vec(),
            b'W' if folder.len() > 1 => last_name(&folder),
            b'w' | b'W' => folder,
            b'!' | b'#' => digits(1),
            b'$' => b"$".to_vec(),
            b'[' | b']' => Vec::new(),
            _ => return None,
        };
        Some((value, 1))
    }

    pub fn prompt(&mut self, mut text: &[u8]) -> Bytes {
        let mut decoded = Vec::new();
        while let Some((&byte, rest)) = text.split_first() {
            text = rest;
            match self.prompt_escape(if byte == b'\\' { rest } else { b"" }) {
                Some((value, length)) => {
                    push_guarded(&mut decoded, &value, b"$`");
                    text = &rest[length..];
                }
                None => decoded.push(byte),
            }
        }
        let Ok(parts) = self.parser(&decoded).whole_document() else { return decoded };
        let saved = (self.options, self.status, self.substituted);
        self.options.set(XTRACE, false);
        let expanded = self.at_once(async |shell| shell.expand_quoted(&parts).await);
        (self.options, self.status, self.substituted) = saved;
        expanded.unwrap_or(decoded)
    }

    /// Whether `$PS4` may show the time.
    pub fn traces_time(&self) -> bool {
        self.text("PS4").is_some_and(|text| mentions_clock(&text) || text.iter().any(|byte| b"(`\\".contains(byte)))
    }

    /// Prints a line for `set -x`.
    pub fn trace(&mut self, line: impl FnOnce() -> Bytes) {
        if !self.has(XTRACE) {
            return;
        }
        let prompt = self.text("PS4").map(|prompt| self.prompt(&prompt)).unwrap_or_default();
        let line = [&prompt[..prompt.len().min(1)].repeat(self.indirections), &prompt, &line(), &b"\n"[..]].concat();
        let chosen = self.text("BASH_XTRACEFD").and_then(|text| crate::text::number(&text));
        match chosen.and_then(|number| self.descriptors.get(number.try_into().ok()?)) {
            Some(stream) => drop(stream.write_now(&line)),
            None => self.write_error(&line),
        }
    }
}
