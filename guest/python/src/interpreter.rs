//! One instance of the Python module: gives it a job, and answers its requests until the job ends.

use crate::descriptors::Table;
use crate::jobs::Jobs;
use crate::message::{Answer, Error, Message, bytes, number};
use crate::{TOOLS, paths, zones};
use std::cell::Cell;
use sys::ending::{Ending, Fault};
use sys::host::{self, Request};
use sys::process::Process;
use sys::{clock, random};

/// The most of an answer that the module's inbox takes at once. It asks for the rest.
pub const PIECE: usize = 256 * 1024;
const NO_PYTHON: &str = "there is no Python on this host";

thread_local! {
    static LAST_ID: Cell<u32> = const { Cell::new(0) };
}

pub struct Interpreter {
    id: u32,
    /// The host has an instance for it.
    is_alive: bool,
    files: Table,
    /// `time_not_waited` at the start of its job.
    began: i64,
}

impl Interpreter {
    pub fn new() -> Self {
        LAST_ID.set(LAST_ID.get().wrapping_add(1));
        Self { id: LAST_ID.get(), is_alive: false, files: Table::new(LAST_ID.get()), began: 0 }
    }

    pub fn is_alive(&self) -> bool {
        self.is_alive
    }

    /// `process` has no name if it stands for a run of `script`.
    pub async fn run(&mut self, process: &Process, script: &str) -> Ending {
        let job = serde_json::json!({
            "command": process.name, "args": process.args, "env": process.env, "live": process.stdout.is_host(),
            "umask": sys::vfs::umask(),
        });
        let tools = if self.is_alive { Vec::new() } else { TOOLS.with_borrow(Vec::clone) };
        let mut answer = bytes([job.to_string().as_bytes(), &tools, script.as_bytes()].join(&0));
        let (mut jobs, mut cwd) = (Jobs::default(), process.cwd.clone());
        self.files.begin_run(&process.descriptors);
        (self.is_alive, self.began) = (true, time_not_waited());
        let ending = loop {
            let request = self.resume(answer);
            if request.is_empty() {
                self.is_alive = false;
                let fault = Fault { kind: "script".to_owned(), message: NO_PYTHON.to_owned(), ..Fault::default() };
                break Ending { status: 127, error: Some(fault), ..Ending::default() };
            }
            let message = Message::parse(&request);
            match message.name {
                b"end" => break ending(&message),
                b"exit" => {
                    self.discard();
                    break Ending { status: message.numbers[0] as i32 & 255, ..Ending::default() };
                }
                _ => answer = self.serve(&message, &mut jobs, &mut cwd).await,
            }
        };
        // A child that reads from a pipe ends only once the pipe is closed.
        self.files.end_run();
        if ending.status == 0 {
            jobs.finish().await;
        }
        ending
    }

    /// Gives the interpreter an answer, and lets it run until its next request.
    fn resume(&self, answer: Answer) -> Vec<u8> {
        let (result, data) = answer.unwrap_or_else(|error| (-error.0, Vec::new()));
        let numbers = [result, clock::now(), clock::suspended(), data.len() as i64].map(i64::to_le_bytes);
        let head = [&self.id.to_le_bytes(), numbers.as_flattened()].concat();
        let send = |piece: &[u8]| host::ask(Request::Resume, &[&head, piece].concat(), <[u8]>::to_vec);
        let mut pieces = data.chunks(PIECE);
        let request = send(pieces.next().unwrap_or_default());
        pieces.fold(request, |_, piece| send(piece))
    }

    async fn serve(&mut self, message: &Message<'_>, jobs: &mut Jobs, cwd: &mut String) -> Answer {
        let [first, second, _] = message.numbers;
        match message.name {
            b"memory" => host::stop("memory", ""),
            b"random" => {
                let mut drawn = vec![0; (first as usize).min(PIECE)];
                random::fill(&mut drawn);
                bytes(drawn)
            }
            b"clock" => {
                if first != 0 {
                    clock::note_work();
                }
                jobs.beside(clock::refresh()).await;
                number(clock::take_shared())
            }
            b"computed" => number((time_not_waited() - self.began).max(0)),
            b"call" => jobs.call(message, first != 0).await,
            b"spawn" => jobs.spawn(message, &self.files, cwd).await,
            b"wait" => jobs.wait(first).await,
            b"cancel" => number(jobs.cancel(first)),
            b"poll" => jobs.beside(self.files.poll(message.data, first)).await,
            b"read" => jobs.beside(self.files.read(first, second)).await,
            b"write" => jobs.beside(self.files.write(first, message.data)).await,
            _ => (self.files.serve(message, cwd))
                .or_else(|| paths::serve(message, cwd))
                .or_else(|| zones::serve(message))
                .unwrap_or(Err(Error::UNKNOWN_REQUEST)),
        }
    }

    fn discard(&mut self) {
        if std::mem::take(&mut self.is_alive) {
            host::tell(Request::Discard, &self.id.to_le_bytes());
        }
    }
}

impl Drop for Interpreter {
    fn drop(&mut self) {
        self.discard();
    }
}

fn time_not_waited() -> i64 {
    clock::now().saturating_sub_unsigned(clock::waited())
}

/// The data is the error and the value, as JSON, with a NUL between them. Either may be empty.
fn ending(message: &Message<'_>) -> Ending {
    let (error, value) = message.text().unwrap_or_default().split_once('\0').unwrap_or_default();
    let fault = |json: &str| serde_json::from_str(json).unwrap_or_default();
    let [error, value] = [error, value].map(|json| Some(json).filter(|json| !json.is_empty()));
    Ending { status: message.numbers[0] as i32 & 255, error: error.map(fault), value: value.map(str::to_owned) }
}
