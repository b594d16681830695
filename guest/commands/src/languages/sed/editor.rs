//! Runs a script over lines.

use super::Settings;
use super::script::{Action, Address, Command, Regex, Script};
use super::streams::{Lines, Space, Writer};
use super::substitute::Substitution;
use crate::languages::bytes::push;
use sys::common::pattern::{Groups, Pattern, char_length};
use sys::common::{Failure, Input, Output};
use sys::process::Process;

type Run<T = ()> = Result<T, Failure>;

#[derive(Clone, Copy, PartialEq)]
enum Range {
    Unstarted,
    /// With its last line, where that is known by number.
    Open(u64),
    Closed,
}

/// What is printed at the end of the cycle.
enum Appended<'a> {
    Text(&'a [u8]),
    File(&'a str),
    Line(Vec<u8>),
}

/// What to do after a command.
enum Flow<'a> {
    Continue,
    Jump(usize),
    EndCycle {
        print: bool,
    },
    /// `D`: a new cycle without a new line.
    Restart,
    Quit {
        status: i32,
        print: bool,
    },
    /// The command may have to wait.
    Wait(&'a Action),
}

pub struct Editor<'a> {
    process: &'a Process,
    script: &'a Script,
    settings: Settings,
    /// Standard output, or the file that is being edited.
    pub out: Writer,
    /// None stands for `out`.
    written: Vec<Option<Writer>>,
    read: Vec<Option<Input>>,
    pattern: Space,
    hold: Space,
    scratch: Vec<u8>,
    groups: Groups,
    ranges: Vec<Range>,
    appended: Vec<Appended<'a>>,
    last_regex: Option<&'a Pattern>,
    replaced: bool,
}

impl<'a> Editor<'a> {
    pub fn new(process: &'a Process, script: &'a Script, settings: Settings) -> Run<Self> {
        let open = |name: &String| match name.as_str() {
            "/dev/stdout" if !settings.in_place => Ok(None),
            _ => Output::share(process, name, false).map(|file| Some(Writer::new(file, settings.line_end))),
        };
        Ok(Self {
            process,
            script,
            settings,
            out: Writer::new(Output::stdout(process), settings.line_end),
            written: script.written.iter().map(open).collect::<Run<_>>()?,
            read: Vec::new(),
            pattern: Space::default(),
            hold: Space::default(),
            scratch: Vec::new(),
            groups: Groups::default(),
            ranges: Vec::new(),
            appended: Vec::new(),
            last_regex: None,
            replaced: false,
        })
    }

    /// Gives a status if the script quits.
    pub async fn edit(&mut self, lines: &mut Lines<'_>) -> Run<Option<i32>> {
        self.start().await?;
        let commands = &self.script.commands;
        let is_last = |address: &Option<Address>| matches!(address, Some(Address::Last));
        let looks_ahead = commands.iter().any(|command| is_last(&command.first) || is_last(&command.last));
        let mut restart = false;
        loop {
            if !std::mem::take(&mut restart) {
                self.pattern.text.clear();
                self.replaced = false;
                if !lines.read_buffered(&mut self.pattern) && !lines.read(&mut self.pattern).await? {
                    return Ok(None);
                }
            }
            let mut next = 0;
            let print = loop {
                let last = looks_ahead && !lines.has_buffered() && !lines.has_more().await?;
                let mut flow = self.run_commands(&mut next, lines, last)?;
                if let Flow::Wait(action) = flow {
                    flow = self.wait(action, lines).await?;
                }
                match flow {
                    Flow::EndCycle { print } => break print,
                    Flow::Restart => {
                        restart = true;
                        break false;
                    }
                    Flow::Quit { status, print } => {
                        if print {
                            self.auto_print();
                            self.out.text(b"");
                            self.print_appended().await?;
                        }
                        return Ok(Some(status));
                    }
                    Flow::Jump(to) => next = to,
                    Flow::Continue | Flow::Wait(_) => {}
                }
                if self.is_full() {
                    self.flush().await?;
                }
            };
            if print {
                self.auto_print();
            }
            if !self.appended.is_empty() && !restart {
                self.print_appended().await?;
            }
            if self.is_full() || self.settings.unbuffered {
                self.flush().await?;
            }
        }
    }

    async fn start(&mut self) -> Run {
        self.hold.text.clear();
        self.ranges.clear();
        for command in &self.script.commands {
            let before_first = matches!(command.first, Some(Address::Line(0)));
            self.ranges.push(if before_first { Range::Open(0) } else { Range::Unstarted });
            if let (true, None, Action::ReadFile(name)) = (before_first, &command.last, &command.action) {
                self.appended.push(Appended::File(name));
            }
        }
        self.read = self.script.read.iter().map(|name| Input::try_share(self.process, name).ok()).collect();
        self.print_appended().await
    }

    #[inline]
    fn is_full(&self) -> bool {
        self.out.output.is_full() && !self.settings.in_place
    }

    pub async fn flush(&mut self) -> Run {
        for file in self.written.iter_mut().flatten() {
            file.output.flush().await?;
        }
        if self.settings.in_place { Ok(()) } else { self.out.output.flush().await }
    }

    #[inline]
    fn auto_print(&mut self) {
        if !self.settings.quiet {
            self.out.line(&self.pattern.text, self.pattern.terminated);
        }
    }

    async fn print_appended(&mut self) -> Run {
        for appended in std::mem::take(&mut self.appended) {
            match appended {
                Appended::Text(text) => self.out.text(text),
                Appended::Line(line) => self.out.text(&line),
                Appended::File(name) => {
                    // The script may have written this very file. One that cannot be read counts as empty.
                    self.flush().await?;
                    self.out.text(b"");
                    if let Ok(mut file) = Input::try_share(self.process, name) {
                        self.out.text(&file.read_all().await?);
                    }
                }
            }
        }
        Ok(())
    }

    /// Runs commands from `next` on, for as long as nothing has to wait.
    fn run_commands(&mut self, next: &mut usize, lines: &Lines, last: bool) -> Run<Flow<'a>> {
        while let Some(command) = self.script.commands.get(*next) {
            let index = *next;
            *next += 1;
            if self.applies(command, index, lines.number, last)? == command.negated {
                if let Action::Block(end) = command.action {
                    *next = end;
                }
                continue;
            }
            match self.perform(&command.action, index, lines)? {
                Flow::Continue => {}
                Flow::Jump(to) if !self.is_full() => *next = to,
                other => return Ok(other),
            }
        }
        Ok(Flow::EndCycle { print: true })
    }

    fn regex(&mut self, regex: &'a Regex) -> Run<&'a Pattern> {
        self.last_regex = regex.as_deref().or(self.last_regex);
        self.last_regex.ok_or_else(|| Failure::Status(1, "no previous regular expression".to_owned()))
    }

    fn matches(&mut self, address: &'a Address, line: u64, last: bool) -> Run<bool> {
        Ok(match address {
            Address::Line(wanted) => line == *wanted,
            Address::Last => last,
            Address::Matching(regex) => self.regex(regex)?.is_match(&self.pattern.text)?,
            Address::Step(first, step) => line >= *first && (line - first).is_multiple_of(*step),
            Address::Following(_) | Address::Multiple(_) => false,
        })
    }

    #[inline]
    fn applies(&mut self, command: &'a Command, index: usize, line: u64, last: bool) -> Run<bool> {
        let Some(first) = &command.first else { return Ok(true) };
        let Some(second) = &command.last else { return self.matches(first, line, last) };
        let (opens, end) = match self.ranges[index] {
            Range::Open(end) => (false, end),
            state => {
                let opens = match first {
                    // `n` or `d` may have kept this command from seeing the line itself.
                    Address::Line(start) => state == Range::Unstarted && line >= *start,
                    _ => self.matches(first, line, last)?,
                };
                match second {
                    _ if !opens => return Ok(false),
                    Address::Line(end) => (true, *end),
                    Address::Following(count) => (true, line.saturating_add(*count)),
                    Address::Multiple(step) => (true, (line + 1).checked_next_multiple_of(*step).unwrap_or(line)),
                    _ => (true, 0),
                }
            }
        };
        let closes = match second {
            Address::Line(_) | Address::Following(_) | Address::Multiple(_) => line >= end,
            Address::Matching(_) if opens => false,
            _ => self.matches(second, line, last)?,
        };
        self.ranges[index] = if closes { Range::Closed } else { Range::Open(end) };
        match second {
            Address::Line(_) if line > end => Ok(opens && self.matches(first, line, last)?),
            _ => Ok(true),
        }
    }

    fn perform(&mut self, action: &'a Action, index: usize, lines: &Lines) -> Run<Flow<'a>> {
        match action {
            Action::Block(_) => {}
            Action::Branch(condition, to) => {
                if condition.is_none_or(|wanted| std::mem::take(&mut self.replaced) == wanted) {
                    return Ok(Flow::Jump(*to));
                }
            }
            Action::Substitute(substitution) => {
                let regex = self.regex(&substitution.regex)?;
                if substitution.apply(regex, &self.pattern.text, &mut self.scratch, &mut self.groups)? {
                    std::mem::swap(&mut self.pattern.text, &mut self.scratch);
                    self.replaced = true;
                    if substitution.execute {
                        return Ok(Flow::Wait(action));
                    }
                    self.report(substitution);
                }
            }
            Action::Transliterate(pairs) => self.transliterate(pairs),
            Action::Append(text) => self.appended.push(Appended::Text(text)),
            Action::ReadFile(name) => self.appended.push(Appended::File(name)),
            Action::Insert(text) => self.insert(text),
            Action::Change(text) => {
                if !matches!(self.ranges[index], Range::Open(_)) {
                    self.insert(text);
                }
                return Ok(Flow::EndCycle { print: false });
            }
            Action::Write { file, first_line } => self.write(Some(*file), *first_line),
            Action::List(width) => self.list(width.unwrap_or(self.settings.line_width)),
            &Action::Quit { status, print } => return Ok(Flow::Quit { status, print }),
            Action::Execute(_) | Action::ReadLine(_) | Action::Plain(b'n' | b'N') => return Ok(Flow::Wait(action)),
            Action::Plain(letter) => return Ok(self.plain(*letter, lines)),
        }
        Ok(Flow::Continue)
    }

    fn plain(&mut self, letter: u8, lines: &Lines) -> Flow<'a> {
        let line_end = self.settings.line_end;
        match letter {
            b'd' => return Flow::EndCycle { print: false },
            b'D' => {
                let Some(end) = memchr::memchr(line_end, &self.pattern.text) else { return self.plain(b'd', lines) };
                self.pattern.text.drain(..=end);
                return Flow::Restart;
            }
            b'g' | b'G' | b'h' | b'H' => {
                let (pattern, hold) = (&mut self.pattern, &mut self.hold);
                let (from, to) = if matches!(letter, b'g' | b'G') { (hold, pattern) } else { (pattern, hold) };
                if letter.is_ascii_uppercase() {
                    to.text.push(line_end);
                } else {
                    to.text.clear();
                }
                to.terminated = from.terminated;
                to.text.extend_from_slice(&from.text);
            }
            b'x' => std::mem::swap(&mut self.pattern, &mut self.hold),
            b'p' | b'P' => self.write(None, letter == b'P'),
            b'=' => self.out.line(itoa::Buffer::new().format(lines.number).as_bytes(), true),
            b'F' => self.out.line(lines.name.as_bytes(), true),
            _ => self.pattern.text.clear(),
        }
        Flow::Continue
    }

    async fn wait(&mut self, action: &'a Action, lines: &mut Lines<'_>) -> Run<Flow<'a>> {
        match action {
            Action::Substitute(substitution) => {
                self.execute_pattern().await?;
                self.report(substitution);
            }
            Action::Execute(command) if command.is_empty() => self.execute_pattern().await?,
            Action::Execute(command) => {
                let output = self.execute(command).await?;
                self.out.text(&output);
            }
            Action::ReadLine(index) => {
                if let Some(file) = &mut self.read[*index]
                    && let Some(line) = file.line(self.settings.line_end).await?
                {
                    self.appended.push(Appended::Line(line.to_vec()));
                }
            }
            _ if !lines.has_more().await? => return Ok(Flow::EndCycle { print: true }),
            _ => {
                if matches!(action, Action::Plain(b'n')) {
                    self.auto_print();
                    self.pattern.text.clear();
                } else {
                    self.pattern.text.push(self.settings.line_end);
                }
                self.print_appended().await?;
                self.replaced = false;
                lines.read(&mut self.pattern).await?;
            }
        }
        Ok(Flow::Continue)
    }

    async fn execute(&mut self, command: &str) -> Run<Vec<u8>> {
        self.flush().await?;
        let done = sys::process::capture(command, &self.process.env, &self.process.cwd, Vec::new()).await;
        if !done.stderr.is_empty() {
            // With stderr closed there is nobody to tell.
            let _ = self.process.stderr.write(&done.stderr).await;
        }
        Ok(done.stdout)
    }

    async fn execute_pattern(&mut self) -> Run {
        let command = String::from_utf8_lossy(&self.pattern.text).into_owned();
        self.pattern.text = self.execute(&command).await?;
        self.pattern.text.pop_if(|last| *last == self.settings.line_end);
        Ok(())
    }

    /// The `p` and `w` flags of a substitution that was made.
    fn report(&mut self, substitution: &Substitution) {
        if substitution.print {
            self.write(None, false);
        }
        if substitution.file.is_some() {
            self.write(substitution.file, false);
        }
    }

    fn write(&mut self, file: Option<usize>, first_line: bool) {
        let writer = file.and_then(|file| self.written[file].as_mut()).unwrap_or(&mut self.out);
        let Space { text, terminated } = &self.pattern;
        match first_line.then(|| memchr::memchr(self.settings.line_end, text)).flatten() {
            Some(end) => writer.line(&text[..end], true),
            None => writer.line(text, *terminated),
        }
    }

    fn insert(&mut self, text: &[u8]) {
        if let Some((_, line)) = text.split_last() {
            self.out.line(line, true);
        }
    }

    fn transliterate(&mut self, pairs: &[(Vec<u8>, Vec<u8>)]) {
        let mut rest = &self.pattern.text[..];
        self.scratch.clear();
        while !rest.is_empty() {
            let character;
            (character, rest) = rest.split_at(if self.settings.bytes { 1 } else { char_length(rest) });
            let pair = pairs.iter().find(|(from, _)| from[0] == character[0] && from.iter().eq(character));
            push(&mut self.scratch, pair.map_or(character, |(_, to)| to));
        }
        std::mem::swap(&mut self.pattern.text, &mut self.scratch);
    }

    /// `l`. A width of 0 never breaks the line.
    fn list(&mut self, width: usize) {
        let mut column = 0;
        for &byte in &self.pattern.text {
            let shown = match byte {
                b'\\' => r"\\".to_owned(),
                7..=13 => format!(r"\{}", char::from(b"abtnvfr"[usize::from(byte - 7)])),
                b' '..=b'~' => char::from(byte).to_string(),
                _ => format!(r"\{byte:03o}"),
            };
            if width > 0 && column + shown.len() >= width {
                self.out.line(b"\\", true);
                column = 0;
            }
            self.out.text(shown.as_bytes());
            column += shown.len();
        }
        self.out.line(b"$", true);
    }
}
