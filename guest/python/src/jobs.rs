//! What goes on while an interpreter waits: its tool calls and its child processes.

use crate::descriptors::Table;
use crate::message::{Answer, Message, bytes, number};
use futures_util::StreamExt;
use futures_util::future::{AbortHandle, Abortable, LocalBoxFuture};
use futures_util::stream::FuturesUnordered;
use std::collections::BTreeMap;
use std::future::poll_fn;
use std::pin::pin;
use std::task::{Context, Poll};
use sys::process::{Env, Process};
use sys::stream::{Descriptors, Stream};
use sys::vfs::{self, Errno};
use sys::{calls, clock};

/// It gives its id and its outcome.
type Job = LocalBoxFuture<'static, (u32, Vec<u8>)>;

#[derive(Default)]
pub struct Jobs {
    running: FuturesUnordered<Abortable<Job>>,
    handles: BTreeMap<u32, AbortHandle>,
    /// For each job that has ended and that Python has not heard of: its id, its outcome's length, and the outcome.
    ended: Vec<u8>,
    last_id: u32,
}

impl Jobs {
    fn start(&mut self, work: impl Future<Output = Vec<u8>> + 'static) -> Answer {
        self.last_id += 1;
        let (id, (handle, registration)) = (self.last_id, AbortHandle::new_pair());
        self.running.push(Abortable::new(Box::pin(async move { (id, work.await) }), registration));
        self.handles.insert(id, handle);
        number(id)
    }

    fn advance(&mut self, context: &mut Context<'_>) {
        while let Poll::Ready(Some(outcome)) = self.running.poll_next_unpin(context) {
            if let Ok((id, outcome)) = outcome {
                self.handles.remove(&id);
                self.ended.extend([&id.to_le_bytes()[..], &(outcome.len() as u32).to_le_bytes(), &outcome].concat());
            }
        }
    }

    /// Lets the jobs go on while `work` waits.
    pub async fn beside<T>(&mut self, work: impl Future<Output = T>) -> T {
        let mut work = pin!(work);
        poll_fn(|context| {
            self.advance(context);
            work.as_mut().poll(context)
        })
        .await
    }

    /// Gives the jobs that have ended, as soon as there is one or the time is up. A negative time is never up.
    pub async fn wait(&mut self, micros: i64) -> Answer {
        let mut timer = pin!(time_limit(micros));
        poll_fn(|context| {
            self.advance(context);
            if self.ended.is_empty() { timer.as_mut().poll(context) } else { Poll::Ready(()) }
        })
        .await;
        bytes(std::mem::take(&mut self.ended))
    }

    pub async fn finish(&mut self) {
        while self.running.next().await.is_some() {}
    }

    /// Says whether the job was still running.
    pub fn cancel(&mut self, id: i64) -> bool {
        self.handles.remove(&(id as u32)).inspect(AbortHandle::abort).is_some()
    }

    /// The outcome is `r` and the result, or `e` and why there is none.
    pub async fn call(&mut self, message: &Message<'_>, waits: bool) -> Answer {
        let (name, arguments) = message.text()?.split_once('\0').ok_or(Errno::Invalid)?;
        let call = calls::call(name, arguments.as_bytes());
        let id = call.id;
        let outcome = async move {
            match call.await {
                Ok(result) => [b"r", &result[..]].concat(),
                Err(no) => format!("e{}", serde_json::json!([no.code, no.message, no.denied, id])).into(),
            }
        };
        if waits { bytes(self.beside(outcome).await) } else { self.start(outcome) }
    }

    /// The numbers are the child's three descriptors. The outcome is its status, in digits.
    pub async fn spawn(&mut self, message: &Message<'_>, files: &Table, cwd: &str) -> Answer {
        let (mut words, env, folder): (Vec<String>, Env, String) =
            serde_json::from_slice(message.data).map_err(|_| Errno::Invalid)?;
        let cwd = crate::paths::folder(&vfs::join(cwd, &folder))?;
        let args = words.split_off(words.len().min(1));
        let name = words.pop().ok_or(Errno::Invalid)?;
        // The shell would only print that there is no such program, where Python raises an error.
        let (_output, ignored) = Stream::collector();
        let quiet = Descriptors::standard(Stream::closed(), ignored.clone(), ignored);
        let search = Process::new("/bin/which".to_owned(), vec![name.clone()], env.clone(), cwd.clone(), quiet);
        if search.run().await == 1 {
            let exists = name.contains('/') && vfs::stat(&vfs::join(&cwd, &name)).is_ok();
            return Err(if exists { Errno::Access } else { Errno::NoEntry }.into());
        }
        let [input, output, errors] = message.numbers.map(|fd| files.stream(fd).unwrap_or_else(|_| Stream::closed()));
        let child = Process::new(name, args, env, cwd, Descriptors::standard(input, output, errors));
        let started = self.start(async move {
            let _watch = clock::Watch::begin();
            child.run().await.to_string().into()
        });
        self.beside(async {}).await;
        started
    }
}

/// Ends after so many microseconds, or never if they are negative.
pub async fn time_limit(micros: i64) {
    match u64::try_from(micros) {
        Ok(micros) => clock::sleep(micros).await,
        Err(_) => std::future::pending().await,
    }
}
