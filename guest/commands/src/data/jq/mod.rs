//! `jq`, with the language and the builtins of jq 1.8.
//!
//! It is not built on jaq, whose core gives other answers: there `%` binds tighter than `*` and `//` tighter than `=`,
//! updates do not go by paths, and a filter cannot pause to wait for `input`.

mod arguments;
mod builtins;
mod compile;
mod inputs;
mod list;
mod machine;
mod number;
mod object;
mod operators;
mod paths;
mod program;
mod read;
mod value;
mod write;

use arguments::Arguments;
use builtins::Context;
use compile::Library;
use inputs::Inputs;
use machine::{Event, Machine};
use sys::clock;
use sys::common::{Failure, Outcome, Output, warn};
use sys::process::Process;
use value::{Fallible, Value, fail};

const LAST_WAS_FALSE: i32 = 1;
const UNREADABLE: i32 = 2;
const BAD_FILTER: i32 = 3;
const NO_OUTPUT: i32 = 4;
const FAILED: i32 = 5;

/// How the filter ended for one input.
enum Ending {
    /// With whether its last output was true, if it had any.
    Done(Option<bool>),
    Failed,
    Halted(i32),
}

pub async fn run(process: &Process, out: &mut Output) -> Outcome {
    let arguments = Arguments::parse(process).await?;
    let library = Library { process, folders: &arguments.folders };
    let program = compile::compile(arguments.filter.as_deref().unwrap_or("."), &arguments.globals(), library)
        .map_err(|problem| Failure::Status(BAD_FILTER, format!("error: {problem}\njq: 1 compile error")))?;
    let machine = Machine::new(&program, Context::new(library));
    let mut driver = Driver { process, arguments: &arguments, inputs: Inputs::new(process, &arguments), machine, out };
    let status = driver.filter_all().await?;
    Ok(if driver.inputs.had_trouble { UNREADABLE } else { status })
}

struct Driver<'a> {
    process: &'a Process,
    arguments: &'a Arguments,
    inputs: Inputs<'a>,
    machine: Machine<'a>,
    out: &'a mut Output,
}

impl Driver<'_> {
    /// As in jq, only an error for the last input shows in the status.
    async fn filter_all(&mut self) -> Outcome {
        let (mut failed, mut last) = (false, None);
        loop {
            let input = if self.arguments.null_input { Ok(Some(Value::Null)) } else { self.read().await };
            let input = input.map_err(|problem| Failure::Status(FAILED, format!("parse error: {problem}")))?;
            let Some(input) = input else { break };
            match self.filter(input).await? {
                Ending::Done(truth) => (failed, last) = (false, truth.or(last)),
                Ending::Failed => failed = true,
                Ending::Halted(status) => return Ok(status & 0xff),
            }
            if self.arguments.null_input {
                break;
            }
        }
        Ok(match last {
            _ if failed => FAILED,
            Some(false) if self.arguments.exit_status => LAST_WAS_FALSE,
            None if self.arguments.exit_status => NO_OUTPUT,
            _ => 0,
        })
    }

    async fn read(&mut self) -> Result<Option<Value>, String> {
        let input = self.inputs.next().await;
        (self.machine.context.file, self.machine.context.line) = (self.inputs.name.clone(), self.inputs.line());
        input
    }

    async fn filter(&mut self, input: Value) -> Result<Ending, Failure> {
        self.machine.start(input);
        let mut last = None;
        let error = loop {
            match self.machine.resume() {
                Event::Output(value) => {
                    if let Err(error) = self.print(&value) {
                        break error;
                    }
                    last = Some(value.is_true());
                    if self.arguments.unbuffered || self.out.is_full() {
                        self.out.flush().await?;
                    }
                }
                Event::Input => {
                    let input = self.read().await;
                    self.machine
                        .supply(input.map_err(Value::from).and_then(|input| input.ok_or_else(|| "break".into())));
                }
                Event::Clock => {
                    clock::refresh().await;
                    self.machine.supply(Ok((clock::now() as f64 / 1e6).into()));
                }
                Event::Report(text) => {
                    // A closed stderr does not stop the filter.
                    let _ = self.process.stderr.write(text.as_bytes()).await;
                }
                Event::Halt(status) => return Ok(Ending::Halted(status)),
                Event::Failed(error) => break error,
                Event::Done => return Ok(Ending::Done(last)),
            }
        };
        let Context { file, line, .. } = &self.machine.context;
        let place = file.text().map_or("<unknown>".to_owned(), |file| format!("{file}:{line}"));
        let remark = if error.text().is_some() { "" } else { " (not a string)" };
        warn(self.process, format!("error (at {place}){remark}: {}", error.to_text())).await;
        Ok(Ending::Failed)
    }

    fn print(&mut self, value: &Value) -> Fallible<()> {
        let Arguments { style, raw_output, zero_ended, joined, sequence, .. } = self.arguments;
        match value.text().filter(|_| *raw_output && !style.ascii) {
            Some(text) if *zero_ended && text.contains('\0') => {
                return fail("Cannot dump a string containing NUL with --raw-output0 option");
            }
            Some(text) => self.out.push(text.as_bytes()),
            None => {
                self.out.buffer.extend(sequence.then_some(read::RECORD_SEPARATOR));
                style.write(&mut self.out.buffer, value);
            }
        }
        self.out.buffer.extend((!joined).then_some(b'\n').or(zero_ended.then_some(0)));
        Ok(())
    }
}
