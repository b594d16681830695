//! Finds a program and runs it: one of the guest's commands, a script, or a new shell.

mod bash;
mod search;
mod timeout;
mod wrappers;

use crate::execute::orphans::Awaited;
use crate::options::PHYSICAL;
use crate::state::{Flow, Shell, Stop};
use crate::text::{Bytes, Text, is_one_of, show};
use crate::{builtins, quoting};
use futures_util::future::LocalBoxFuture;
use search::search;
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fmt::Display;
use std::future::poll_fn;
use std::rc::Rc;
use std::task::Poll;
use sys::clock::{self, Work};
use sys::common::Command;
use sys::process::{Env, Process};
use sys::scheduler::{self, Spawner};
use sys::signals::{Identity, PIPE, bit};
use sys::stream::Descriptors;
use sys::vfs::{self, Errno, Kind};

/// The programs that this crate has itself, and the builtins that are programs as well.
const OWN: &str = "bash env nice nohup sh timeout which [ echo false kill printf pwd test true";
/// Where the guest's programs seem to be. The file system has nothing there.
const FOLDERS: [&str; 2] = ["/usr/bin/", "/bin/"];
/// A program that starts another, as `env` does, takes native stack.
const MAX_WRAPPERS: u32 = 16;
/// The owner's permission, which is the one that counts.
const RUN: u32 = 0o100;

thread_local! {
    static COMMANDS: RefCell<BTreeMap<&'static str, &'static Command>> = const { RefCell::new(BTreeMap::new()) };
    /// The command that is being polled, which is the parent of any process that it starts.
    static CALLER: RefCell<Option<(Rc<Identity>, Spawner)>> = const { RefCell::new(None) };
}

pub fn install(commands: impl Iterator<Item = &'static Command>) {
    COMMANDS.set(commands.map(|command| (command.name, command)).collect());
    sys::process::set_launcher(|process| Box::pin(launch_process(process)));
}

pub fn names() -> impl Iterator<Item = &'static str> {
    COMMANDS.with_borrow(|commands| commands.keys().copied().collect::<Vec<_>>()).into_iter().chain(OWN.split(' '))
}

fn command(name: &str) -> Option<&'static Command> {
    COMMANDS.with_borrow(|commands| commands.get(name).copied())
}

/// The name of the guest's program at this path.
pub fn at(path: &str) -> Option<&str> {
    let name = FOLDERS.iter().find_map(|folder| path.strip_prefix(folder))?;
    (command(name).is_some() || is_one_of(name.as_bytes(), OWN)).then_some(name)
}

fn hint(name: &[u8]) -> &'static str {
    match &*show(name) {
        "curl" | "wget" | "http" | "ssh" | "nc" => {
            ": there is no network here; `tools` lists what you may call with `tool NAME --key value`"
        }
        "perl" | "ruby" => ": use `python3`, `node`, `awk` or `jq`",
        "pip" | "pip3" | "npm" | "npx" | "apt" | "apt-get" => ": nothing can be installed here",
        "rg" => ": use `grep -r`",
        "patch" | "ed" | "vi" | "vim" | "nano" => ": use `sed -i`, or write the file anew",
        "less" | "more" => ": use `cat`",
        "man" | "help" => ": `COMMAND --help` lists a command's options",
        "openssl" => ": use `sha256sum`, `base64`, `uuidgen` or `node`",
        "sudo" => ": there is one user here",
        name if name.ends_with('\r') => ": the script's lines end in CRLF, which `sed -i 's/\\r$//'` mends",
        name if name.starts_with('\u{feff}') => ": the script starts with a byte order mark",
        _ => "",
    }
}

/// All that a new process is given.
#[derive(Clone, Default)]
pub struct Launch {
    pub words: Vec<Bytes>,
    /// The program, if it has been found already.
    pub path: Option<Bytes>,
    /// `$0` for a new shell, if that is not the first word.
    pub title: Option<Bytes>,
    pub environment: BTreeMap<Bytes, Text>,
    pub cwd: Rc<str>,
    pub descriptors: Descriptors,
    pub umask: u32,
    pub identity: Rc<Identity>,
    pub spawner: Spawner,
    pub parent: u32,
    /// What its messages start with.
    pub speaker: String,
    pub has_company: bool,
    pub is_in_exit_trap: bool,
    /// The parent's counts, which guard memory and the native stack.
    pub calls: u32,
    pub nesting: u32,
    pub wrappers: u32,
}

impl Shell {
    /// If it `replaces` this process, it takes over its id and its descriptors.
    pub fn launch(&mut self, words: &[Bytes], replaces: bool) -> Launch {
        let (path, mut environment) = (self.find_program(&words[0]), self.environment());
        environment.extend(path.clone().map(|path| (b"_".to_vec(), Text::new(path))));
        Launch {
            words: words.to_vec(),
            path,
            environment,
            cwd: self.place.path(),
            descriptors: if replaces { std::mem::take(&mut self.descriptors) } else { self.descriptors.clone() },
            umask: self.umask,
            identity: if replaces { self.identity.clone() } else { self.identity.child(self.controls_jobs()) },
            spawner: self.spawner.clone(),
            parent: self.root_id,
            speaker: format!("{}: line {}", show(&self.origin()), self.line),
            has_company: self.has_company,
            is_in_exit_trap: self.traps.exit_status.is_some(),
            calls: self.calls,
            nesting: self.nesting + 2,
            ..Launch::default()
        }
    }

    /// `title` is the `$0` of a new shell, if that is not the first word.
    pub async fn run_program(&mut self, words: &[Bytes], title: Option<Bytes>, replaces: bool) -> Flow<i32> {
        let Some(path) = self.find_program(&words[0]) else {
            if let Some(handler) = self.functions.get(&b"command_not_found_handle"[..]).cloned() {
                let mut child = self.fork();
                Rc::make_mut(&mut child.functions).remove(&handler.function.name);
                let flow = child.call(handler, words).await.and_then(|status| Err(Stop::Exit(status)));
                return Ok(child.finish(flow).await);
            }
            Rc::make_mut(&mut self.hashed).remove(&words[0]);
            self.fail_on(&quoting::visible(&words[0]), format_args!("command not found{}", hint(&words[0])));
            return Ok(127);
        };
        // A `sleep` is no work, and a pause around it could only upset the order of the timers.
        let is_work = at(&show(&path)) != Some("sleep");
        if is_work {
            if !replaces {
                self.let_others_ahead().await?;
            }
            self.unless_killed(clock::give_way(Work::Program)).await?;
        }
        if replaces {
            return Ok(Launch { title, ..self.launch(words, true) }.run().await);
        }
        self.count_hit(&words[0], path);
        let launch = Launch { title, ..self.launch(words, false) };
        let identity = launch.identity.clone();
        let status = self.wait_for(launch.run(), identity).await?;
        if is_work {
            self.unless_killed(clock::give_way(Work::Program)).await?;
        } else {
            // bash does so whenever it notices, and only after a sleep is it certain to have.
            self.reap_coprocess();
        }
        Ok(status)
    }
}

/// For a command such as `xargs`, or for JavaScript.
async fn launch_process(process: Process) -> i32 {
    let Process { name, args, env, cwd, descriptors, .. } = process;
    let (parent, outer) = CALLER.with_borrow(Clone::clone).unwrap_or_default();
    let mut launch = Launch {
        words: std::iter::once(name).chain(args).map(Bytes::from).collect(),
        environment: env.into_iter().map(|(name, value)| (name.into(), Text::new(value.into()))).collect(),
        cwd: cwd.into(),
        descriptors,
        umask: vfs::umask(),
        identity: parent.child(false),
        parent: parent.id,
        speaker: "bash".to_owned(),
        ..Launch::default()
    };
    if !scheduler::can_nest() {
        return launch.refuse(126, "commands that start other commands are nested too deep");
    }
    clock::give_way(Work::Program).await;
    let identity = launch.identity.clone();
    let running = scheduler::run(|spawner| {
        launch.spawner = spawner;
        launch.run()
    });
    Awaited::new(Box::pin(running), identity, &parent, &outer).await
}

impl Launch {
    fn refuse(&self, status: i32, message: impl Display) -> i32 {
        let line = format!("{}: {}: {message}\n", self.speaker, show(&self.words[0]));
        let _ = self.descriptors.get(2).map(|stream| stream.write_now(line.as_bytes()));
        status
    }

    fn search_path(&self) -> &[u8] {
        self.environment.get(&b"PATH"[..]).map_or(b"/usr/bin:/bin", |path| path)
    }

    /// Runs other words in this process, as `env` does.
    fn run_instead(self, words: Vec<Bytes>) -> LocalBoxFuture<'static, i32> {
        let speaker = show(&self.words[0]).into_owned();
        Self { words, speaker, path: None, title: None, wrappers: self.wrappers + 1, nesting: self.nesting + 2, ..self }
            .run()
    }

    pub fn run(mut self) -> LocalBoxFuture<'static, i32> {
        Box::pin(async move {
            // No trap outlasts the process's program.
            self.identity.caught.set(0);
            let name = &self.words[0];
            let found = self.path.take().or_else(|| name.contains(&b'/').then(|| name.clone()));
            let Some(path) = found.or_else(|| search(self.search_path(), &self.cwd, name)) else {
                return self.refuse(127, format_args!("command not found{}", hint(name)));
            };
            let path = show(&path);
            match at(&path) {
                _ if self.wrappers > MAX_WRAPPERS => self.refuse(126, Errno::Loop),
                None => self.run_file(&path).await,
                Some("bash" | "sh") => bash::run(self).await,
                Some(name) => match (command(name), builtins::find(name.as_bytes())) {
                    (Some(command), _) => self.run_command(command).await,
                    (_, Some((name, run))) => {
                        let (words, mut shell) = (self.words.split_off(1), bash::start(self));
                        // Unlike the builtin, the program `pwd` gives the physical path unless it is told otherwise.
                        shell.options.set(PHYSICAL, true);
                        let outcome = shell.run_builtin(name, run, &words).await;
                        shell.finish(outcome.and_then(|status| Err(Stop::Exit(status)))).await
                    }
                    _ => wrappers::run(name, self).await,
                },
            }
        })
    }

    /// The guest's commands take text. A byte that is none is refused, since any stand-in would be a wrong value.
    fn process(&self, name: &str) -> Result<Process, String> {
        let text = |bytes: &[u8]| String::from_utf8(bytes.to_vec()).ok();
        let refusal = |what: String| format!("{what} is not UTF-8 text; pass such bytes through a pipe or a file");
        let args = self.words[1..]
            .iter()
            .map(|word| text(word).ok_or_else(|| refusal(format!("the argument '{}'", show(word)))));
        let pair = |(name, value): (&Bytes, &Text)| {
            text(name).zip(text(value)).ok_or_else(|| refusal(format!("the exported ${}", show(name))))
        };
        let env = self.environment.iter().map(pair).collect::<Result<Env, _>>()?;
        Ok(Process::new(
            name.to_owned(),
            args.collect::<Result<_, _>>()?,
            env,
            self.cwd.to_string(),
            self.descriptors.clone(),
        ))
    }

    async fn run_command(self, command: &'static Command) -> i32 {
        match self.process(command.name) {
            Ok(process) => {
                let mut running = std::pin::pin!(command.execute(&process));
                let polled = poll_fn(|context| {
                    // An orphaned `sleep` could do nothing but keep the run from ending.
                    if self.identity.is_orphan() && command.name == "sleep" {
                        return Poll::Ready(0);
                    }
                    let outer = CALLER.replace(Some((self.identity.clone(), self.spawner.clone())));
                    let polled = vfs::with_umask(self.umask, || running.as_mut().poll(context));
                    CALLER.set(outer);
                    polled
                });
                let outcome = self.identity.unless_signalled(false, polled).await;
                if command.name != "date" {
                    clock::note_work();
                }
                match outcome {
                    // A command ends at a broken pipe as if by that signal, since it cannot know what is ignored.
                    Ok(141) if self.identity.ignored.get() & bit(PIPE) != 0 => self.refuse(1, Errno::Pipe),
                    outcome => outcome.unwrap_or_else(|signal| 128 + i32::from(signal)),
                }
            }
            Err(message) => self.refuse(126, message),
        }
    }

    async fn run_file(mut self, name: &str) -> i32 {
        let (path, mut start) = (vfs::join(&self.cwd, name), Vec::new());
        if let Some(program) = vfs::read_link(&path).ok().filter(|target| at(target).is_some()) {
            (self.path, self.wrappers) = (Some(program.into()), self.wrappers + 1);
            return self.run().await;
        }
        let opened = vfs::stat(&path).and_then(|stat| match stat.kind {
            Kind::Dir => Err(Errno::IsDir),
            _ if stat.mode & RUN == 0 => Err(Errno::Access),
            _ => vfs::open(&path)?.read(&mut start),
        });
        if let Err(errno) = opened {
            return self.refuse(if errno == Errno::NoEntry { 127 } else { 126 }, errno);
        }
        let first_line = start.split(|byte| *byte == b'\n').next().unwrap_or_default();
        if first_line.starts_with(b"#!") && first_line.ends_with(b"\r") {
            sys::notice::lenient("a #! line that ends in CRLF");
        }
        let mut words: Vec<Bytes> = match first_line.strip_prefix(b"#!").map(<[u8]>::trim_ascii) {
            _ if first_line.contains(&0) => return self.refuse(126, "cannot execute binary file: Exec format error"),
            Some(line) if !line.is_empty() => {
                line.splitn(2, u8::is_ascii_whitespace).map(|word| word.trim_ascii().to_vec()).collect()
            }
            _ => {
                if self.title.is_some() || (self.is_in_exit_trap && memchr::memmem::find(&start, b"exit").is_some()) {
                    sys::notice::give(format_args!(
                        "bash would run a script without a #! line in a copy of itself, with that `$0` or that trap's status"
                    ));
                }
                vec![b"/bin/bash".to_vec()]
            }
        };
        // An interpreter such as /usr/local/bin/node is looked for by its name.
        if vfs::stat(&vfs::join(&self.cwd, &show(&words[0]))).is_err() && at(&show(&words[0])).is_none() {
            if !words[0].starts_with(b"/usr/") {
                sys::notice::lenient("a #! line whose interpreter is not at that path");
            }
            words[0] = words[0].rsplit(|byte| *byte == b'/').next().unwrap_or_default().to_vec();
        }
        words.push(name.into());
        words.extend(self.words.split_off(1));
        self.run_instead(words).await
    }
}
