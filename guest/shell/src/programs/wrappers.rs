//! `env`, `timeout`, `nice`, `nohup` and `which`: the programs that run or find another.

use super::Launch;
use super::search::executables;
use crate::text::{Bytes, Text};
use sys::common::{Failure, Options, Outcome};
use sys::process::Process;
use sys::signals::{HANGUP, bit};
use sys::vfs;

/// The status for a fault of the wrapper itself.
const TROUBLE: i32 = 125;

pub async fn run(name: &str, launch: Launch) -> i32 {
    // Only the options are read as text. The command's words and the environment go on as the bytes that they are.
    let args = launch.words[1..].iter().map(|word| crate::text::show(word).into_owned()).collect();
    let process =
        Process::new(name.to_owned(), args, Default::default(), launch.cwd.to_string(), launch.descriptors.clone());
    let outcome = match name {
        "env" => env(&process, launch).await,
        "timeout" => super::timeout::run(&process, launch).await,
        "which" => which(&process, &launch).await,
        _ => unchanged(&process, launch).await,
    };
    match outcome {
        Ok(status) => status,
        Err(failure) => failure.report(&process, if name == "which" { 2 } else { TROUBLE }).await,
    }
}

pub(super) fn last_words(launch: &Launch, count: usize) -> Vec<Bytes> {
    launch.words[launch.words.len() - count..].to_vec()
}

async fn print(process: &Process, bytes: &[u8]) -> Result<(), Failure> {
    let mut out = sys::common::Output::stdout(process);
    out.push(bytes);
    out.flush().await
}

async fn env(process: &Process, mut launch: Launch) -> Outcome {
    let options = Options::parse(process, "+i|ignore-environment 0|null u|unset= C|chdir= S|split-string=")?;
    let mut words = last_words(&launch, options.operands.len());
    if let Some(text) = options.value("S") {
        let mut shell = super::bash::start(launch.clone());
        shell.options.set(crate::options::NOGLOB, true);
        let elements = shell.parser(text.as_bytes()).all_elements().map_err(|error| Failure::new(error.message))?;
        let items = shell.expand_list(&elements, false).await.map_err(|_| Failure::new("invalid string for -S"))?;
        words.splice(..0, items.into_iter().map(|item| item.value));
    }
    let has_dash = words.first().is_some_and(|word| word == b"-");
    if options.has("i") || has_dash {
        launch.environment.clear();
    }
    options.values("u").for_each(|name| drop(launch.environment.remove(name.as_bytes())));
    let mut words = words.into_iter().skip(has_dash.into()).peekable();
    while let Some(word) = words.next_if(|word| word.contains(&b'=')) {
        let mut halves = word.splitn(2, |byte| *byte == b'=').map(<[u8]>::to_vec);
        let pair = halves.next().zip(halves.next().map(Text::new));
        launch.environment.extend(pair);
    }
    if let Some(folder) = options.value("C") {
        let real = vfs::enter(&process.path(folder));
        launch.cwd =
            real.map_err(|errno| Failure::new(format!("cannot change directory to '{folder}': {errno}")))?.into();
    }
    if words.peek().is_some() {
        return Ok(launch.run_instead(words.collect()).await);
    }
    let end = [if options.has("0") { 0 } else { b'\n' }];
    let lines = launch.environment.iter().flat_map(|(name, value)| [name, &b"="[..], value, &end].concat());
    print(process, &lines.collect::<Bytes>()).await.map(|()| 0)
}

/// `nice` and `nohup`. There are no priorities here, and no terminal whose output would go to a file.
async fn unchanged(process: &Process, launch: Launch) -> Outcome {
    let is_nice = process.name == "nice";
    let is_level = |word: &String| is_nice && word.strip_prefix('-').is_some_and(|level| level.parse::<i32>().is_ok());
    let words = &process.args[process.args.first().is_some_and(is_level).into()..];
    let options = Options::parse_words(&process.name, words, if is_nice { "+n|adjustment=" } else { "+" })?;
    options.number::<i32>("n")?;
    if !is_nice {
        launch.identity.ignored.set(launch.identity.ignored.get() | bit(HANGUP));
    }
    match last_words(&launch, options.operands.len()) {
        words if !words.is_empty() => Ok(launch.run_instead(words).await),
        _ if is_nice && process.args.is_empty() => print(process, b"0\n").await.map(|()| 0),
        _ => Err(Failure::new("missing operand")),
    }
}

async fn which(process: &Process, launch: &Launch) -> Outcome {
    let options = Options::parse(process, "+a s")?;
    let mut status = i32::from(options.operands.is_empty());
    for name in &options.operands {
        let most = if options.has("a") { usize::MAX } else { 1 };
        let found = executables(launch.search_path(), &launch.cwd, name.as_bytes(), most);
        let lines: Bytes = found.into_iter().flat_map(|path| path.into_iter().chain([b'\n'])).collect();
        status |= i32::from(lines.is_empty());
        print(process, if options.has("s") { b"" } else { &lines }).await?;
    }
    Ok(status)
}
