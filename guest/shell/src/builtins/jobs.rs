//! `trap`, `kill`, `wait`, `jobs` and `disown`.

use super::{Given, each, push_line};
use crate::execute::jobs::Job;
use crate::execute::traps::{DEBUG, ERR, EXIT, RETURN};
use crate::options::POSIX;
use crate::quoting;
use crate::state::{Flow, Shell, Stop};
use crate::syntax::print;
use crate::text::{Bytes, Text, digits, number, show};
use std::future::poll_fn;
use std::rc::Rc;
use std::task::Poll;
use sys::signals::{self, Identity, LAST};

const EVENTS: [(u8, &str); 4] = [(EXIT, "EXIT"), (DEBUG, "DEBUG"), (ERR, "ERR"), (RETURN, "RETURN")];

fn event(shell: &Shell, word: &[u8]) -> Flow<u8> {
    let own = EVENTS.iter().find(|(_, name)| word.eq_ignore_ascii_case(name.as_bytes())).map(|(event, _)| *event);
    own.or_else(|| signals::parse(word)).ok_or_else(|| shell.fail_on(word, "invalid signal specification"))
}

pub(super) fn event_name(event: u8, prefix: &str) -> String {
    let own = EVENTS.iter().find(|(known, _)| *known == event).map(|(_, name)| (*name).to_owned());
    own.or_else(|| Some(format!("{prefix}{}", signals::name(event)?))).unwrap_or_else(|| event.to_string())
}

fn list_signals(shell: &Shell) -> Flow<i32> {
    let named = (1..=LAST).filter_map(|signal| Some((signal, signals::name(signal)?))).zip(1..);
    let cell = |((signal, name), count): ((u8, String), u8)| {
        format!("{signal:2}) SIG{name}{}", if count % 5 == 0 { '\n' } else { '\t' })
    };
    shell.print((named.map(cell).collect::<String>() + "\n").as_bytes())
}

pub fn trap(shell: &mut Shell, words: &[Bytes]) -> Flow<i32> {
    let given = Given::parse(shell, words, "lp")?;
    let print = |shell: &Shell, event: u8| {
        let Some(action) = shell.traps.actions.get(&event) else { return Ok(()) };
        let (name, mut out) = (event_name(event, if shell.has(POSIX) { "" } else { "SIG" }), Vec::new());
        push_line(&mut out, &[b"trap -- ", &quoting::single(action), b" ", name.as_bytes()]);
        shell.print(&out).map(drop)
    };
    let (action, events) = match given.operands {
        _ if given.has(b'l') => return list_signals(shell),
        [] => return shell.traps.actions.keys().try_for_each(|event| print(shell, *event)).map(|()| 0),
        all if given.has(b'p') => return each(shell, all, &mut |shell, word| print(shell, event(shell, word)?)),
        [only]
            if signals::parse(only).is_none()
                && !EVENTS.iter().any(|(_, name)| only.eq_ignore_ascii_case(name.as_bytes())) =>
        {
            return Err(shell.misuse("usage: trap [-lp] [[arg] signal_spec ...]"));
        }
        all @ [first, rest @ ..] if rest.is_empty() || (number(first).is_some() && signals::parse(first).is_some()) => {
            (None, all)
        }
        [action, events @ ..] => ((action != b"-").then(|| Text::new(action.clone())), events),
    };
    each(shell, events, &mut |shell, word| {
        let event = event(shell, word)?;
        if event == signals::CHILD && action.as_ref().is_some_and(|action| !action.is_empty()) {
            sys::notice::give(format_args!("a trap on CHLD runs only when background jobs have ended"));
        }
        shell.set_trap(event, action.clone());
        Ok(())
    })
}

impl Shell {
    /// `%1`, `%+`, `%-`, `%name` or `%?text`.
    fn job(&self, word: &[u8]) -> Flow<Job> {
        let mut jobs = self.jobs.iter().rev().filter(|job| job.number > 0);
        let found = match word.strip_prefix(b"%").unwrap_or(word) {
            b"" | b"%" | b"+" => jobs.next(),
            b"-" => jobs.take(2).last(),
            [b'?', text @ ..] => jobs.find(|job| memchr::memmem::find(&print::command(&job.command), text).is_some()),
            text => match number(text) {
                Some(wanted) => jobs.find(|job| job.number as i64 == wanted),
                None => jobs.find(|job| print::command(&job.command).starts_with(text)),
            },
        };
        found.cloned().ok_or_else(|| self.fail_on(word, "no such job"))
    }

    fn job_or_process(&self, word: &[u8]) -> Flow<Job> {
        let Some(id) = number(word) else { return self.job(word) };
        let found = self.jobs.iter().rfind(|job| {
            job.processes().iter().any(|process| i64::from(process.id) == id) && job.parent.get() == self.identity.id
        });
        found.cloned().ok_or_else(|| self.fail(format_args!("pid {id} is not a child of this shell")))
    }

    /// A job that has been reported is no longer listed.
    fn forget(&mut self, id: u32) {
        Rc::make_mut(&mut self.jobs).iter_mut().rfind(|job| job.id() == id).into_iter().for_each(|job| job.number = 0);
    }
}

pub fn kill(shell: &mut Shell, words: &[Bytes]) -> Flow<i32> {
    let invalid = |shell: &Shell, word: &[u8]| shell.fail_on(word, "invalid signal specification");
    let (signal, targets): (&[u8], _) = match words {
        [option, names @ ..] if option == b"-l" || option == b"-L" => {
            let names = names.strip_prefix(&[b"--".to_vec()]).unwrap_or(names);
            if names.is_empty() {
                return list_signals(shell);
            }
            return each(shell, names, &mut |shell, word| {
                let text = match number(word).map(|status| if status > 128 { status - 128 } else { status }) {
                    Some(signal @ 0..=64) => event_name(signal as u8, ""),
                    Some(_) => return Err(invalid(shell, word)),
                    None => event(shell, word)?.to_string(),
                };
                shell.print((text + "\n").as_bytes()).map(drop)
            });
        }
        [option, signal, rest @ ..] if option == b"-s" || option == b"-n" => (signal, rest),
        [option, rest @ ..] if option.starts_with(b"-") && option != b"--" => (&option[1..], rest),
        all => (b"TERM", all),
    };
    let signal = signals::parse(signal).ok_or_else(|| invalid(shell, signal))?;
    let targets = targets.strip_prefix(&[b"--".to_vec()]).unwrap_or(targets);
    if targets.is_empty() {
        return Err(
            shell.misuse("usage: kill [-s sigspec | -n signum | -sigspec] pid | jobspec ... or kill -l [sigspec]")
        );
    } else if (19..=22).contains(&signal) {
        return Err(shell.fail("a process cannot be stopped here"));
    }
    each(shell, targets, &mut |shell, word| {
        let reach = |id: u32| Identity::find(id).map(|found| found.send(signal)).is_some();
        let is_reached = match number(word).map(|id| (id, u32::try_from(id.unsigned_abs()).unwrap_or(u32::MAX))) {
            Some((0, _)) => signals::send_to_group(shell.identity.group.get(), signal),
            Some((..0, group)) => signals::send_to_group(group, signal),
            Some((_, id)) => reach(id),
            None if word.starts_with(b"%") => {
                let job = shell.job(word)?;
                // A job that has ended counts until it has been reported.
                let is_listed = job.is_listed() && !shell.controls_jobs();
                is_listed
                    | match job.processes() {
                        [first, ..] if first.group.get() == first.id => signals::send_to_group(first.id, signal),
                        processes => processes.iter().filter(|process| reach(process.id)).count() > 0,
                    }
            }
            None => return Err(shell.fail_on(word, "arguments must be process or job IDs")),
        };
        if is_reached { Ok(()) } else { Err(shell.fail(format_args!("({}) - No such process", show(word)))) }
    })
}

/// The first of the jobs to have ended, and its status. A signal that is trapped ends the wait with its own.
async fn first_to_end(shell: &Shell, jobs: &[Job]) -> Flow<(u32, i32)> {
    let ending = poll_fn(|context| {
        let ended = jobs.iter().find_map(|job| Some((job.id(), job.identity.status.get()?)));
        jobs.iter().filter(|_| ended.is_none()).for_each(|job| job.identity.waiters.add(context));
        ended.map_or(Poll::Pending, Poll::Ready)
    });
    let ended = shell.identity.unless_signalled(true, ending).await;
    ended.or_else(|signal| shell.check_killed().and(Err(Stop::Fail(128 + i32::from(signal)))))
}

pub async fn wait(shell: &mut Shell, words: &[Bytes]) -> Flow<i32> {
    let given = Given::parse(shell, words, "fnp:")?;
    let is_own = |job: &&Job| {
        job.parent.get() == shell.identity.id
            && (job.is_listed() || (!given.has(b'n') && Some(job.id()) == shell.last_job))
    };
    // Each is a job, or the status for a word that names none.
    let find = |word: &Bytes| match word.starts_with(b"%") || (number(word).is_some() && word[0].is_ascii_digit()) {
        true => shell.job_or_process(word).map_err(|_| 127),
        false => {
            shell.warn(format_args!("`{}': not a pid or valid job spec", show(word)));
            Err(1)
        }
    };
    let mut wanted: Vec<Result<Job, i32>> = given.operands.iter().map(find).collect();
    if given.operands.is_empty() {
        wanted = shell.jobs.iter().filter(is_own).cloned().map(Ok).collect();
    }
    let rounds: Vec<Result<Vec<Job>, i32>> = if given.has(b'n') {
        vec![Some(Vec::from_iter(wanted.into_iter().flatten())).filter(|jobs| !jobs.is_empty()).ok_or(127)]
    } else {
        wanted.into_iter().map(|job| Ok(vec![job?])).collect()
    };
    let (waits_for_all, mut status) = (given.operands.is_empty() && !given.has(b'n'), 0);
    if let Some(name) = given.value(b'p') {
        shell.unset(&shell.resolve(name), None)?;
    }
    for round in rounds {
        let jobs = match round {
            Ok(jobs) => jobs,
            Err(failure) => {
                status = failure;
                continue;
            }
        };
        let (id, ended) = first_to_end(shell, &jobs).await?;
        let last_stage = |job: &Job| job.stages.last().filter(|_| job.number == 0)?.status.get();
        if jobs.iter().filter_map(last_stage).any(|status| status != ended) {
            sys::notice::bash_fault("a second `wait` for a pipeline under pipefail");
        }
        if !waits_for_all {
            status = ended;
            shell.forget(id);
            given.value(b'p').map(|name| shell.set_named(name, digits(id))).transpose()?;
        }
    }
    shell.reap_coprocess();
    if waits_for_all {
        for job in
            shell.jobs.iter().filter(|job| job.parent.get() == shell.identity.id && job.identity.status.get().is_none())
        {
            if job.pipe.is_open() {
                sys::notice::bash_fault("`wait` beside a process substitution that is still open");
            } else {
                first_to_end(shell, std::slice::from_ref(job)).await?;
            }
        }
        shell.jobs = Rc::default();
    }
    Ok(status)
}

pub fn jobs(shell: &mut Shell, words: &[Bytes]) -> Flow<i32> {
    let given = Given::parse(shell, words, "lnprs")?;
    // In a substitution, bash drops each job that has ended, but for the latest.
    let is_dropped = |job: &Job| {
        shell.substitution.is_some() && job.identity.status.get().is_some() && Some(job.id()) != shell.last_job
    };
    let is_listed = |job: &&Job| job.is_listed() && !is_dropped(job);
    let all: Vec<Job> = shell.jobs.iter().filter(is_listed).cloned().collect();
    let named = given.operands.iter().map(|word| shell.job(word)).collect::<Flow<Vec<_>>>()?;
    let mut out = Vec::new();
    for job in if named.is_empty() { &all } else { &named } {
        let (id, status) = (job.processes()[0].id, job.identity.status.get());
        let state = match status {
            _ if given.has(b's') || (given.has(b'r') && status.is_some()) => continue,
            _ if given.has(b'p') => {
                push_line(&mut out, &[&digits(id)]);
                continue;
            }
            None => "Running".to_owned(),
            Some(0) => "Done".to_owned(),
            Some(137) => "Killed".to_owned(),
            Some(143) => "Terminated".to_owned(),
            Some(status) => format!("Exit {status}"),
        };
        let mark = all
            .iter()
            .rev()
            .zip(['+', '-'])
            .find(|(other, _)| other.number == job.number)
            .map_or(' ', |(_, mark)| mark);
        let (id_text, end) =
            (if given.has(b'l') { format!("{id:5}") } else { String::new() }, if status.is_none() { " &" } else { "" });
        push_line(
            &mut out,
            &[format!("[{}]{mark} {id_text} {state:24}{}{end}", job.number, show(&print::command(&job.command)))
                .as_bytes()],
        );
        if status.is_some() {
            shell.forget(job.id());
        }
    }
    shell.print(&out)
}

pub fn disown(shell: &mut Shell, words: &[Bytes]) -> Flow<i32> {
    let given = Given::parse(shell, words, "ahr")?;
    let drop_jobs = |shell: &mut Shell, id: Option<u32>| {
        let is_spared = |job: &Job| given.has(b'h') || (given.has(b'r') && job.identity.status.get().is_some());
        Rc::make_mut(&mut shell.jobs).retain(|job| is_spared(job) || id.is_some_and(|id| id != job.identity.id));
    };
    if given.operands.is_empty() && (given.has(b'a') || given.has(b'r')) {
        drop_jobs(shell, None);
        return Ok(0);
    }
    let current = [b"%+".to_vec()];
    each(shell, if given.operands.is_empty() { &current } else { given.operands }, &mut |shell, word| {
        shell.job_or_process(word).map(|job| drop_jobs(shell, Some(job.identity.id)))
    })
}
