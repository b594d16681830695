//! Reads the host's messages, and carries a run from its script to its ending.

use std::cell::RefCell;
use sys::ending::Ending;
use sys::executor::Task;
use sys::host::{self, Frame};
use sys::{calls, clock, random, signals, vfs};

const RUN: u8 = 1;
const RESULT: u8 = 2;
const REFUSAL: u8 = 3;
const TOOLS: u8 = 4;
const SHELL_STATE: u8 = 5;
const MAX_MESSAGE: usize = 64 * 1024;

/// Each language's way to run a script. A `run` frame's id is an index here.
const LANGUAGES: [fn(String) -> Task<'static, Ending>; 3] = [
    |script| Task::new(vfs::under_umask(shell::umask(), js::run(script))),
    |script| Task::new(run_shell(script)),
    |script| Task::new(vfs::under_umask(shell::umask(), python::run(script, shell::surroundings()))),
];

thread_local! {
    static RUNNING: RefCell<Option<Task<'static, Ending>>> = const { RefCell::new(None) };
}

struct Cursor<'a>(&'a [u8]);

impl<'a> Cursor<'a> {
    fn take(&mut self, count: usize) -> &'a [u8] {
        self.0.split_off(..count).unwrap_or_else(|| host::stop("crash", "the host's message is cut short"))
    }

    fn array<const N: usize>(&mut self) -> [u8; N] {
        let mut bytes = [0; N];
        bytes.copy_from_slice(self.take(N));
        bytes
    }
}

pub fn step(message: &[u8]) {
    let mut message = Cursor(message);
    let (now, waited) = (i64::from_le_bytes(message.array()), u64::from_le_bytes(message.array()));
    clock::pass(now, waited, settle);
    while !message.0.is_empty() {
        let ([kind], id) = (message.array(), u32::from_le_bytes(message.array()));
        let length = usize::from_le_bytes(message.array());
        let payload = message.take(length);
        match kind {
            RUN => begin(now, id, Cursor(payload)),
            RESULT => calls::deliver(id, Ok(payload.to_vec())),
            REFUSAL => calls::deliver(id, Err(host::parse(payload))),
            TOOLS => {
                js::offer_tools(payload);
                python::offer_tools(payload);
            }
            SHELL_STATE => shell::restore(payload),
            _ => host::stop("crash", "the host sent an unknown frame"),
        }
        settle();
    }
    if let Some(delay) = clock::next_delay().filter(|_| RUNNING.with_borrow(Option::is_some)) {
        host::frame(Frame::Wait, 0, &[&delay.to_le_bytes()]);
    }
}

fn begin(now: i64, language: u32, mut payload: Cursor<'_>) {
    random::seed(payload.array());
    vfs::begin_run(i64::from_le_bytes(payload.array()), i64::from_le_bytes(payload.array()));
    clock::begin_run(now);
    calls::begin_run();
    signals::begin_run(now);
    let script = String::from_utf8_lossy(payload.0).into_owned();
    let start = LANGUAGES.get(language as usize).unwrap_or_else(|| host::stop("crash", "the host named no language"));
    RUNNING.set(Some(start(script)));
}

/// A script that ends with the status of a denied call has that denial as its error.
async fn run_shell(script: String) -> Ending {
    let mut ending = shell::run(script).await;
    ending.error = commands::take_last_denial().filter(|_| ending.status == commands::DENIED).or(ending.error);
    ending
}

/// Runs until everything waits, and says whether the run is over.
fn settle() -> bool {
    let Some(mut task) = RUNNING.take() else { return true };
    let Some(ending) = task.settle() else {
        RUNNING.set(Some(task));
        return false;
    };
    drop(task);
    vfs::hand_back();
    if let Some(value) = ending.value {
        host::frame(Frame::Value, 0, &[value.as_bytes()]);
    }
    if let Some(mut fault) = ending.error {
        fault.message.truncate(fault.message.floor_char_boundary(MAX_MESSAGE));
        host::frame(Frame::Error, 0, &[&serde_json::to_vec(&fault).unwrap_or_default()]);
    }
    host::frame(Frame::End, (ending.status & 0xff).cast_unsigned(), &[]);
    true
}
