//! `bc`, with GNU's extensions. As there, a mistake is reported, costs the rest of its line, and leaves the status 0.

mod code;
mod library;
mod machine;
mod numbers;
mod parser;
mod tokens;

use machine::{Machine, Pause};
use parser::{Item, Stop};
use sys::common::{Failure, Input, Options, Outcome, Output};
use sys::process::Process;
use tokens::Lexer;

pub async fn run(process: &Process, out: &mut Output) -> Outcome {
    let preset =
        process.env.get("BC_ENV_ARGS").into_iter().flat_map(|words| words.split_whitespace().map(String::from));
    let words: Vec<_> = preset.chain(process.args.iter().cloned()).collect();
    // There is no banner for -q to hide.
    let options = Options::parse_words(&process.name, &words, "l|mathlib q|quiet")?;
    let line_length = process.env.get("BC_LINE_LENGTH").map(|length| length.parse().unwrap_or(0));
    let mut session = Session {
        process,
        out,
        machine: Machine::new(options.has("l"), line_length),
        stdin: Input::open(process, "-")?,
    };
    for file in &options.operands {
        if !session.read(Some(Input::open(process, file)?)).await? {
            return Ok(0);
        }
    }
    session.read(None).await.map(|_| 0)
}

struct Session<'a> {
    process: &'a Process,
    out: &'a mut Output,
    machine: Machine,
    stdin: Input,
}

type Carry = Result<bool, Failure>;

impl Session<'_> {
    /// Runs a file, or else standard input, as its lines arrive. False after `quit` or `halt`.
    async fn read(&mut self, mut file: Option<Input>) -> Carry {
        let name = file.as_ref().map_or("(standard_in)", Input::name).to_owned();
        let mut lexer = Lexer::default();
        loop {
            // Whoever writes the next line may be waiting for the answer to the last.
            if file.is_none() && self.stdin.buffered().is_empty() {
                self.out.flush().await?;
            }
            let line = file.as_mut().unwrap_or(&mut self.stdin).line(b'\n').await?;
            let ended = line.is_none();
            lexer.feed(line.unwrap_or_default());
            while ended || lexer.may_be_complete() {
                let (item, used) = parser::parse(&lexer.tokens, &mut self.machine.names);
                match item {
                    Ok(Item::Function(name, function)) => self.machine.define(name, function),
                    Ok(Item::Line(code)) => {
                        self.machine.start(code);
                        if !self.execute().await? {
                            return Ok(false);
                        }
                    }
                    Err(Stop::Quit) => return Ok(false),
                    Err(Stop::Incomplete) if ended && !lexer.is_empty() => {
                        self.complain(format!("{name} {}: syntax error at the end of the input", lexer.lines)).await?;
                        break;
                    }
                    Err(Stop::Incomplete) => break,
                    Err(Stop::Mistake(problem)) => self.complain(format!("{name} {}: {problem}", lexer.lines)).await?,
                }
                lexer.tokens.drain(..used);
            }
            if ended {
                return Ok(true);
            }
        }
    }

    async fn execute(&mut self) -> Carry {
        loop {
            match self.machine.resume(self.out) {
                Pause::Done => return self.out.drain().await.map(|()| true),
                Pause::Halt => return Ok(false),
                Pause::Flush => self.out.flush().await?,
                Pause::Complaint(message) => self.complain(message).await?,
                Pause::Read => {
                    let mut line = self.stdin.line(b'\n').await?.map(|line| line.trim_ascii().to_vec());
                    while line.as_ref().is_some_and(Vec::is_empty) {
                        line = self.stdin.line(b'\n').await?.map(|line| line.trim_ascii().to_vec());
                    }
                    self.machine.supply(&line.ok_or_else(|| Failure::new("read(): no more input"))?);
                }
            }
        }
    }

    async fn complain(&mut self, message: String) -> Result<(), Failure> {
        self.out.flush().await?;
        // With stderr closed there is nobody to tell.
        let _ = self.process.stderr.write((message + "\n").as_bytes()).await;
        Ok(())
    }
}
