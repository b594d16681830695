//! Drives the machine, and does whatever may have to wait: redirections, `getline` and commands.
//!
//! A command runs to its end in one go: when it is first read from, or once all its input is known.

use super::files::Next;
use super::{Machine, Phase, Run};
use crate::languages::awk::code::{Builtin, Place, Redirect, Source, Wait, global};
use crate::languages::awk::reader::Reader;
use crate::languages::awk::text::Text;
use crate::languages::awk::value::{Value, fatal};
use foldhash::fast::FixedState;
use indexmap::IndexMap;
use sys::clock;
use sys::common::{Input, Outcome, Output};
use sys::process::Env;
use sys::stream::Stream;

enum Writer {
    File(Output),
    /// The input of a command that has yet to run.
    Pipe(Vec<u8>),
    Coprocess(Vec<u8>),
}

#[derive(Default)]
pub struct Streams {
    writers: IndexMap<Text, Writer, FixedState>,
    /// With the status that `close` gives.
    readers: IndexMap<Text, (Reader, i32), FixedState>,
}

impl Machine<'_> {
    pub async fn run(&mut self) -> Outcome {
        let ran = self.drive().await;
        // A failed program leaves the file that it was editing as it was.
        if ran.is_err() && self.files.edited.take().is_some() {
            self.out.buffer.clear();
        }
        let mut closed = self.save_edited();
        // As with gawk, output that is still buffered follows that of the commands.
        let last = std::mem::take(&mut self.out.buffer);
        while let Some((name, writer)) = self.streams.writers.pop() {
            closed = closed.and(self.close_writer(&name, writer).await.map(drop));
        }
        self.out.push(&last);
        ran.and(closed).map(|()| self.status)
    }

    async fn drive(&mut self) -> Run {
        loop {
            match self.execute()? {
                Wait::Halt => return Ok(()),
                Wait::Drain => self.flush_stdout().await?,
                Wait::NextRecord => {
                    self.phase = Phase::Records;
                    match self.read_main().await? {
                        Next::Record(record) => self.record.set(record),
                        Next::End => (self.phase, self.next) = (Phase::End, self.program.end),
                        Next::Interrupted => {}
                    }
                }
                Wait::Getline(source, place) => self.getline(source, place).await?,
                Wait::Print { formatted, arguments, redirect } => {
                    self.print_to(redirect, formatted, arguments as usize).await?;
                }
                Wait::Builtin(builtin, count) => {
                    let half = (count == 2).then(|| self.pop_text());
                    let name = if count > 0 { self.pop_text() } else { Text::default() };
                    let status = match builtin {
                        Builtin::Systime => {
                            clock::refresh().await;
                            self.stack.push(Value::Number(super::builtins::now() as f64));
                            continue;
                        }
                        Builtin::Close => self.close(&name, half).await?,
                        Builtin::Fflush => self.fflush(&name).await?,
                        _ => self.command(&name, None).await?,
                    };
                    self.stack.push(Value::Number(status.into()));
                }
            }
        }
    }

    async fn flush_stdout(&mut self) -> Run {
        if self.files.edited.is_some() { Ok(()) } else { self.out.flush().await }
    }

    fn check_sandbox(&self) -> Run {
        if self.settings.sandbox {
            Err(fatal("redirections and commands are not allowed with --sandbox"))
        } else {
            Ok(())
        }
    }

    async fn print_to(&mut self, redirect: Redirect, formatted: bool, count: usize) -> Run {
        self.check_sandbox()?;
        let (mut name, mut text) = (self.pop_text(), Vec::new());
        self.print(formatted, count, &mut text)?;
        let to_file = matches!(redirect, Redirect::File | Redirect::Append);
        if to_file && matches!(&*name, b"/dev/stdout" | b"/dev/fd/1" | b"-") && self.files.edited.is_none() {
            return self.out.write(&text).await;
        }
        if !self.streams.writers.contains_key(&name) {
            let writer = match redirect {
                _ if name.is_empty() => return Err(fatal("a redirection has an empty name")),
                Redirect::Pipe => self.flush_stdout().await.map(|()| Writer::Pipe(Vec::new()))?,
                Redirect::Coprocess if self.streams.readers.contains_key(&name) => {
                    return Err(fatal("a coprocess cannot be written to after it has been read from"));
                }
                Redirect::Coprocess => Writer::Coprocess(Vec::new()),
                _ => Writer::File(Output::share(self.process, &name.lossy(), redirect == Redirect::Append)?),
            };
            name.compact();
            self.streams.writers.insert(name.clone(), writer);
        }
        match &mut self.streams.writers[&name] {
            Writer::File(file) => {
                file.push(&text);
                if *name == *b"/dev/stderr" { file.flush().await } else { file.drain().await }
            }
            Writer::Pipe(input) | Writer::Coprocess(input) => {
                input.append(&mut text);
                Ok(())
            }
        }
    }

    async fn getline(&mut self, source: Source, place: Place) -> Run {
        let main = match source {
            Source::Main => match self.read_main().await? {
                Next::Record(record) => Some(record),
                Next::End => None,
                Next::Interrupted => return Ok(()),
            },
            _ => None,
        };
        let target = self.target(place)?;
        let (status, record) = if source == Source::Main { (0.0, main) } else { self.read_named(source).await? };
        self.stack.push(Value::Number(if record.is_some() { 1.0 } else { status }));
        record.map_or(Ok(()), |record| self.set(target, Value::Input(record)))
    }

    /// Pops the name. Without a record, the number is what `getline` gives.
    async fn read_named(&mut self, source: Source) -> Run<(f64, Option<Text>)> {
        self.check_sandbox()?;
        let mut name = self.pop_text();
        if !self.streams.readers.contains_key(&name) {
            let (input, status) = if source == Source::File {
                match Input::try_share(self.process, &name.lossy()) {
                    Ok(input) => (input, 0),
                    Err(errno) => {
                        *self.global(global::ERRNO) = errno.describe().1.into();
                        return Ok((-1.0, None));
                    }
                }
            } else {
                let written = (source == Source::Coprocess).then(|| self.streams.writers.shift_remove(&name));
                let input = match written {
                    Some(Some(Writer::Coprocess(input))) => Some(input),
                    written => written.map(|_| Vec::new()),
                };
                let (output, status) = self.capture(&name, input).await?;
                (Input::from_bytes("pipe", output), status)
            };
            name.compact();
            self.streams.readers.insert(name.clone(), (Reader::new(input), status));
        }
        let Some((record, terminator)) = self.streams.readers[&name].0.next(&self.terminator).await? else {
            return Ok((0.0, None));
        };
        *self.global(global::RT) = Value::String(terminator);
        Ok((1.0, Some(record)))
    }

    async fn close(&mut self, name: &Text, half: Option<Text>) -> Run<i32> {
        let coprocess = matches!(self.streams.writers.get(name), Some(Writer::Coprocess(_)));
        if coprocess && half.is_some_and(|half| half.eq_ignore_ascii_case(b"to")) {
            return Ok(0);
        }
        let read = self.streams.readers.swap_remove(name).map(|(_, status)| status);
        if let Some(writer) = self.streams.writers.shift_remove(name) {
            return self.close_writer(name, writer).await;
        }
        if read.is_none() {
            *self.global(global::ERRNO) = "close of redirection that was never opened".into();
        }
        Ok(read.unwrap_or(-1))
    }

    async fn close_writer(&mut self, name: &Text, writer: Writer) -> Run<i32> {
        match writer {
            Writer::File(mut file) => file.flush().await.map(|()| 0),
            Writer::Pipe(input) => self.command(name, Some(input)).await,
            Writer::Coprocess(input) => self.capture(name, Some(input)).await.map(|(_, status)| status),
        }
    }

    /// Flushes everything, which covers any one name.
    async fn fflush(&mut self, name: &Text) -> Run<i32> {
        self.flush_stdout().await?;
        for writer in self.streams.writers.values_mut() {
            if let Writer::File(file) = writer {
                file.flush().await?;
            }
        }
        let open = matches!(&**name, b"" | b"/dev/stdout" | b"/dev/stderr") || self.streams.writers.contains_key(name);
        Ok(if open { 0 } else { -1 })
    }

    /// Runs a command whose output is ours.
    async fn command(&mut self, script: &Text, input: Option<Vec<u8>>) -> Run<i32> {
        let (output, status) = self.capture(script, input).await?;
        self.out.push(&output);
        self.flush_stdout().await.map(|()| status)
    }

    /// With no `input`, the command reads what awk has left of its own.
    async fn capture(&mut self, script: &Text, input: Option<Vec<u8>>) -> Run<(Vec<u8>, i32)> {
        self.check_sandbox()?;
        self.fflush(script).await?;
        let variables = self.global(global::ENVIRON).array()?;
        let mut environment = Env::new();
        for key in variables.keys() {
            environment.insert(key.text().lossy(), self.text(&variables.get(&key).unwrap_or_default()).lossy());
        }
        let input = input
            .map(Stream::of_bytes)
            .or_else(|| self.process.descriptors.get(0).cloned())
            .unwrap_or_else(Stream::closed);
        let done = sys::process::capture_from(&script.lossy(), &environment, &self.process.cwd, input).await;
        if !done.stderr.is_empty() {
            // With stderr closed there is nobody to tell.
            let _ = self.process.stderr.write(&done.stderr).await;
        }
        Ok((done.stdout, done.status))
    }
}
