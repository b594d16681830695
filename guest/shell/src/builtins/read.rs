//! `read` and `mapfile`. They take from their input no more than they use.

use super::Given;
use crate::expand::Separators;
use crate::quoting;
use crate::state::{Flow, Shell};
use crate::syntax::is_name;
use crate::text::{Bytes, characters, digits, number, show};
use crate::variables::{ASSOCIATIVE, Key};
use futures_util::FutureExt;
use futures_util::future::{Either, select};
use std::pin::pin;
use sys::clock::{self, Sleep};
use sys::notice;
use sys::stream::Stream;
use sys::vfs::Errno;

/// 128 and the number of `SIGALRM`.
const TIMED_OUT: i32 = 142;

/// One line as `read` takes it in.
#[derive(Default)]
struct Line {
    delimiter: Option<u8>,
    has_escapes: bool,
    by_bytes: bool,
    /// How many more characters are wanted, if that is limited.
    wanted: Option<usize>,
    text: Bytes,
    /// The positions of the bytes that followed a backslash.
    escaped: Vec<usize>,
    after_backslash: bool,
    /// How many bytes the last character still lacks.
    lacking: u32,
    is_whole: bool,
}

impl Line {
    /// Says how many of the bytes belong to the line.
    fn take(&mut self, bytes: &[u8]) -> usize {
        if let Some(delimiter) = self.delimiter.filter(|_| !self.has_escapes && self.wanted.is_none()) {
            let end = memchr::memchr(delimiter, bytes);
            self.text.extend_from_slice(&bytes[..end.unwrap_or(bytes.len())]);
            self.is_whole = end.is_some();
            return end.map_or(bytes.len(), |end| end + 1);
        }
        bytes.iter().position(|byte| self.push(*byte)).map_or(bytes.len(), |last| last + 1)
    }

    /// True once the line is whole.
    fn push(&mut self, byte: u8) -> bool {
        match (std::mem::take(&mut self.after_backslash), byte) {
            (true, b'\n') => return false,
            (true, _) => self.escaped.push(self.text.len()),
            (_, b'\\') if self.has_escapes => {
                self.after_backslash = true;
                return false;
            }
            _ if Some(byte) == self.delimiter => {
                self.is_whole = true;
                return true;
            }
            (_, 0) => return false,
            _ => {}
        }
        self.text.push(byte);
        self.lacking = match byte.leading_ones() {
            1 => self.lacking.saturating_sub(1),
            length @ 2..=4 if !self.by_bytes => length - 1,
            _ => 0,
        };
        self.wanted = self.wanted.map(|wanted| wanted.saturating_sub(usize::from(self.lacking == 0)));
        self.is_whole = self.wanted == Some(0);
        self.is_whole
    }

    fn ends_inside_character(&self) -> bool {
        let tail = self.text.iter().rev().take(3).position(|byte| byte.leading_ones() != 1);
        tail.is_some_and(|count| {
            (count as u32 + 2..=4).contains(&self.text[self.text.len() - 1 - count].leading_ones())
        })
    }

    /// At most `most` fields, of which the last holds whatever is left.
    fn fields(&self, separators: &Separators<'_>, most: usize) -> Vec<Bytes> {
        let text = &self.text[..];
        let at_char = |at: usize| characters(&text[at..], separators.by_bytes).next().unwrap_or_default();
        let is_separator =
            |at: usize| at < text.len() && separators.holds(at_char(at)) && self.escaped.binary_search(&at).is_err();
        let is_blank = |at: usize| Separators::is_blank(text.get(at..=at).unwrap_or_default()) && is_separator(at);
        let past_blanks = |at: usize| (at..text.len()).find(|at| !is_blank(*at)).unwrap_or(text.len());
        let (mut fields, mut start) = (Vec::new(), past_blanks(0));
        while start < text.len() {
            let mut end = start;
            while end < text.len() && !is_separator(end) {
                end += at_char(end).len();
            }
            let mut next = past_blanks(end);
            if is_separator(next) {
                next = past_blanks(next + at_char(next).len());
            }
            if fields.len() + 1 == most && next < text.len() {
                if self.escaped.last().is_some_and(|last| {
                    (*last..text.len()).all(|at| text[at].is_ascii_whitespace() && separators.holds(&text[at..=at]))
                }) {
                    notice::bash_fault("an escaped space that ends the last of `read`'s fields");
                }
                (end, next) =
                    ((start..text.len()).rfind(|at| !is_blank(*at)).map_or(start, |last| last + 1), text.len());
            }
            fields.push(text[start..end].to_vec());
            start = next;
        }
        fields
    }
}

impl Shell {
    fn input(&self, given: &Given<'_>) -> Flow<Stream> {
        let text = given.value(b'u').unwrap_or(b"0");
        let stream = number(text).and_then(|number| self.descriptors.get(number.try_into().ok()?));
        stream.cloned().ok_or_else(|| self.fail_on(text, format_args!("invalid file descriptor: {}", Errno::BadFile)))
    }

    /// Gives the status: 0 if the line is whole, 1 at the end of the input, and more if time ran out.
    async fn fill(&mut self, input: &Stream, line: &mut Line, mut timer: Option<Sleep>) -> Flow<i32> {
        while !line.is_whole {
            if !input.is_ready() {
                let waiting = async {
                    match &mut timer {
                        Some(timer) => matches!(select(pin!(input.ready()), timer).await, Either::Left(_)),
                        None => input.ready().map(|()| true).await,
                    }
                };
                match self.identity.unless_signalled(self.traps.are_idle(), waiting).await {
                    Ok(false) => return Ok(TIMED_OUT),
                    Ok(true) if timer.is_some() => self.unless_killed(clock::catch_up()).await?,
                    Ok(true) => {}
                    // A trap runs at once, and then the reading goes on.
                    Err(_) => Box::pin(self.handle_signals()).await?,
                }
                continue;
            }
            if !input
                .scan(&mut |bytes| line.take(bytes))
                .map_err(|errno| self.fail(format_args!("read error: {errno}")))?
            {
                break;
            }
        }
        Ok((!line.is_whole).into())
    }

    pub async fn read(&mut self, words: &[Bytes]) -> Flow<i32> {
        // With no terminal there is no prompt, no echo and no editing, so `-p`, `-s`, `-e` and `-i` change nothing.
        let given = Given::parse(self, words, "ersa:d:i:n:N:p:t:u:")?;
        let (input, is_exact) = (self.input(&given)?, given.has(b'N'));
        let patience = |text: &[u8]| {
            let plain = [b"0", text.strip_prefix(b"+").unwrap_or(text)].concat();
            let micros =
                clock::seconds(&show(&plain)).filter(|_| plain.iter().all(|byte| b"0123456789.".contains(byte)));
            micros.ok_or_else(|| self.fail_on(text, "invalid timeout specification"))
        };
        let usual = || clock::seconds(&show(&self.text("TMOUT")?)).filter(|micros| *micros > 0);
        let timeout = given.value(b't').map(patience).transpose()?.or_else(usual);
        if timeout == Some(0) {
            sys::executor::yield_now().await;
            return Ok((!input.is_ready()).into());
        } else if let Some(name) = given.operands.first().filter(|name| self.split_argument(name).is_none()) {
            return Err(self.not_a_name(name));
        }
        let wanted = given.count(self, if is_exact { b'N' } else { b'n' }, u32::MAX / 2)?;
        let mut line = Line {
            delimiter: (!is_exact).then(|| delimiter(&given)),
            has_escapes: !given.has(b'r'),
            by_bytes: wanted.is_some() && self.by_bytes(),
            is_whole: wanted == Some(0),
            wanted,
            ..Line::default()
        };
        let status = self.fill(&input, &mut line, timeout.map(clock::sleep_idly)).await?;
        if line.is_whole && line.ends_inside_character() && !self.would_count_bytes() {
            notice::bash_fault("`read` where a line ends in a byte that is not UTF-8");
        }
        if line.text.trim_ascii_end().ends_with(b" \x01")
            || (is_exact && given.has(b'a') && !self.separators().is_ascii())
        {
            notice::bash_fault(
                "`read` where the last field is the byte 1, or `-N` and `-a` meet an IFS that is not ASCII",
            );
        }
        line.text.retain(|byte| *byte != 0);
        let text = if is_exact { Default::default() } else { self.separators() };
        let separators = Separators { text: &text, by_bytes: text.is_ascii() || self.by_bytes() };
        if let Some(name) = given.value(b'a') {
            self.set_list(name, line.fields(&separators, usize::MAX))?;
        } else if given.operands.is_empty() {
            self.set(b"REPLY", line.text)?;
        } else {
            let mut fields = line.fields(&separators, given.operands.len()).into_iter();
            given.operands.iter().try_for_each(|name| self.set_named(name, fields.next().unwrap_or_default()))?;
        }
        Ok(status)
    }
}

fn delimiter(given: &Given<'_>) -> u8 {
    given.value(b'd').map_or(b'\n', |text| text.first().copied().unwrap_or(0))
}

pub async fn mapfile(shell: &mut Shell, words: &[Bytes]) -> Flow<i32> {
    let given = Given::parse(shell, words, "td:n:O:s:u:C:c:")?;
    let (input, name) = (shell.input(&given)?, given.operands.first().map_or(&b"MAPFILE"[..], |name| name));
    let [most, origin, skipped, quantum] = [b'n', b'O', b's', b'c'].map(|letter| given.count(shell, letter, u32::MAX));
    let (most, origin, skipped) =
        (most?.filter(|most| *most > 0).unwrap_or(usize::MAX), origin?, skipped?.unwrap_or(0));
    let quantum = Some(quantum?.unwrap_or(5000))
        .filter(|count| *count > 0)
        .ok_or_else(|| shell.fail("0: invalid callback quantum"))?;
    let target = shell.resolve(name);
    if !is_name(name) {
        return Err(shell.not_a_name(name));
    } else if shell.flags(&target) & ASSOCIATIVE != 0 {
        return Err(shell.fail_on(name, "not an indexed array"));
    }
    shell.begin_list(&target, origin.is_some())?;
    for count in 0..most.saturating_add(skipped) {
        let mut line = Line { delimiter: Some(delimiter(&given)), ..Line::default() };
        if shell.fill(&input, &mut line, None).await? != 0 && line.text.is_empty() {
            break;
        }
        let Some(stored) = count.checked_sub(skipped) else { continue };
        line.text.extend(line.delimiter.filter(|delimiter| line.is_whole && *delimiter != 0 && !given.has(b't')));
        line.text.truncate(memchr::memchr(0, &line.text).unwrap_or(line.text.len()));
        let index = i64::from((origin.unwrap_or(0) as u32).wrapping_add(stored as u32));
        if let Some(callback) = given.value(b'C').filter(|_| (stored + 1) % quantum == 0) {
            shell
                .run_text(&[callback, &digits(index as i32), &quoting::single(&line.text)].join(&b' '), shell.line)
                .await?;
        }
        shell.assign(&target, Some(Key::Index(index)), line.text, false)?;
    }
    Ok(0)
}
