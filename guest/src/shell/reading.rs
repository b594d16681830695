//! The commands that respelled scripts use to share an input: `__stdin`, `__copy` and `__read`.

use super::build::OneThread;
use super::input::Shared;
use crate::vfs::{self, Errno};
use bashkit::{
    Builtin, BuiltinContext, Command, CommandContext, CommandStatus, ExecResult, ExecutionPlan, Result, SubCommand,
    async_trait,
};

/// `__stdin PLACE` or `__stdin DEVICE`: prints a ticket for its input, or for the device.
pub struct Issue;

#[async_trait]
impl Command for Issue {
    async fn execute(&self, context: CommandContext<'_>) -> Result<CommandStatus> {
        let place = context.args.first().map_or("", String::as_str);
        let ticket = match Some(place).filter(|place| place.starts_with('/')).and_then(|path| vfs::open(path).ok()) {
            Some(device) => Shared::of_device(device).into_ticket(place),
            None => Shared::of_command(context.stdin).into_ticket(place),
        };
        context.stdout.write_all(&ticket).await.map(|()| CommandStatus::success())
    }
}

/// `__copy`: prints the ticket that is its input. Without one, it prints a ticket for nothing.
pub struct Copy;

#[async_trait]
impl Builtin for Copy {
    async fn execute(&self, context: BuiltinContext<'_>) -> Result<ExecResult> {
        let bytes = context.stdin.map_or_else(Vec::new, |stdin| stdin.as_bytes().to_vec());
        Ok(ExecResult { stdout: Shared::of_bytes(bytes).into_ticket("").into(), ..ExecResult::default() })
    }
}

/// `__read read ARG...`, and the same for `mapfile`: runs it on just as much of a shared input as it wants.
pub struct Read;

#[async_trait]
impl Builtin for Read {
    async fn execution_plan(&self, context: &BuiltinContext<'_>) -> Result<Option<ExecutionPlan>> {
        let Some((name, args)) = context.args.split_first() else { return Ok(None) };
        let (request, args) = Request::parse(name == "read", args);
        let stdin = context.stdin.map_or(&[][..], |stdin| stdin.as_bytes());
        let Ok(record) = OneThread(Box::pin(request.take(stdin))).await else { return Ok(None) };
        let command = SubCommand { name: name.clone(), args, stdin: Some(record.into()), assignments: Vec::new() };
        Ok(Some(ExecutionPlan::Batch { commands: vec![command] }))
    }

    async fn execute(&self, _: BuiltinContext<'_>) -> Result<ExecResult> {
        // Status 1 would pass for the end of the input.
        let mut result = ExecResult::err("bash: read: this input cannot be shared; redirect the loop itself\n", 2);
        result.control_flow = bashkit::ControlFlow::Exit(2);
        Ok(result)
    }
}

struct Request {
    delimiter: Option<u8>,
    escapes: bool,
    characters: Option<usize>,
    /// Nothing for all that there are.
    records: Option<usize>,
}

impl Request {
    /// Also gives the arguments without `-u`, whose descriptor has become standard input.
    fn parse(is_read: bool, words: &[String]) -> (Self, Vec<String>) {
        let records = is_read.then_some(1);
        let mut request = Self { delimiter: Some(b'\n'), escapes: is_read, characters: None, records };
        let takes_value = |letter| if is_read { "adinNptu" } else { "dnOsuCc" }.contains(letter);
        let (mut kept, mut words, mut skipped) = (Vec::new(), words.iter(), 0);
        while let Some(word) = words.next() {
            let Some(letters) = word.strip_prefix('-').filter(|letters| !matches!(*letters, "" | "-")) else {
                kept.push(word.clone());
                break;
            };
            for (at, letter) in letters.char_indices() {
                request.escapes &= letter != 'r';
                if !takes_value(letter) {
                    kept.push(format!("-{letter}"));
                    continue;
                }
                let value = Some(&letters[at + 1..]).filter(|value| !value.is_empty());
                let value = value.or_else(|| words.next().map(String::as_str));
                let number = value.and_then(|value| value.parse().ok());
                match letter {
                    'u' => break,
                    'd' => request.delimiter = Some(value.and_then(|value| value.bytes().next()).unwrap_or(0)),
                    'n' if is_read => request.characters = number,
                    'n' => request.records = number.filter(|count| *count > 0),
                    'N' => (request.characters, request.delimiter) = (number, None),
                    's' => skipped = number.unwrap_or(0),
                    _ => {}
                }
                kept.push(format!("-{letter}"));
                kept.extend(value.map(str::to_owned));
                break;
            }
        }
        request.records = request.records.map(|count| count.saturating_add(skipped));
        kept.extend(words.cloned());
        (request, kept)
    }

    async fn take(&self, stdin: &[u8]) -> std::result::Result<Vec<u8>, Errno> {
        let mut taken = Vec::new();
        if stdin.is_empty() {
            return Ok(taken);
        }
        let shared = Shared::redeem(stdin).ok_or(Errno::BadFile)??;
        for _ in 0..self.records.unwrap_or(usize::MAX) {
            if shared.take(&mut taken, &|bytes| self.length(bytes)).await? == 0 {
                break;
            }
        }
        Ok(taken)
    }

    /// The length of the first record, if `bytes` hold all of it.
    fn length(&self, bytes: &[u8]) -> Option<usize> {
        let (mut at, mut count) = (0, 0);
        while Some(count) != self.characters {
            let escaped = self.escapes && *bytes.get(at)? == b'\\';
            at += usize::from(escaped);
            let byte = *bytes.get(at)?;
            if !escaped && Some(byte) == self.delimiter {
                return Some(at + 1);
            }
            let size = if self.characters.is_some() { byte.leading_ones().clamp(1, 4) } else { 1 };
            at += size as usize;
            count += usize::from(!escaped || byte != b'\n');
        }
        (at <= bytes.len()).then_some(at)
    }
}
