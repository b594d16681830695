//! `timeout`.

use super::Launch;
use super::wrappers::last_words;
use futures_util::future::{Either, select};
use sys::common::{Failure, Options, Outcome, warn};
use sys::process::Process;
use sys::signals::{self, KILL, TERM, bit};
use sys::{clock, notice};

const TIMED_OUT: i32 = 124;

pub async fn run(process: &Process, mut launch: Launch) -> Outcome {
    let options = Options::parse(process, "+k|kill-after= s|signal= f|foreground p|preserve-status v|verbose")?;
    let [length, program, ..] = &options.operands[..] else { return Err(Failure::new("missing operand")) };
    let micros =
        |text: &str| clock::seconds(text).ok_or_else(|| Failure::new(format!("invalid time interval '{text}'")));
    let named =
        |name: &str| signals::parse(name.as_bytes()).ok_or_else(|| Failure::new(format!("{name}: invalid signal")));
    let (limit, signal) = (micros(length)?, options.value("s").map_or(Ok(TERM), named)?);
    let steps = [(limit, signal), (options.value("k").map_or(Ok(0), micros)?, KILL)];
    let mut steps = (steps.into_iter().take_while(|(micros, _)| *micros > 0))
        .map(|(micros, signal)| (clock::sleep(micros), signal));

    // A timer counts computing only from the step after its own.
    let mut step = steps.next();
    clock::pause().await;
    clock::renew_allowances();
    let start = clock::steady();
    let check_time = |tolerance: u64| {
        if limit > 0 && clock::steady().abs_diff(start) > limit.saturating_add(tolerance) {
            notice::give(format_args!(
                "{program} ran past its timeout, which cannot strike while any command computes"
            ));
        }
    };

    let (own, words) = (launch.identity.clone(), last_words(&launch, options.operands.len() - 1));
    if !options.has("f") {
        own.group.set(own.id);
    }
    (launch.identity, launch.has_company) = (own.child(false), true);
    let child = launch.identity.clone();
    // `timeout` catches the signal that it is to send, so its child does not inherit that it is ignored.
    child.ignored.set(child.ignored.get() & !bit(signal.max(1)));
    let (mut running, mut sent) = (launch.run_instead(words), None);
    let status = loop {
        let timer = step.as_mut().map_or(Either::Left(std::future::pending()), |(timer, _)| Either::Right(timer));
        let signal = match own.unless_signalled(false, select(timer, &mut running)).await {
            Ok(Either::Right((status, _))) => break status,
            Ok(Either::Left(_)) => {
                if sent.is_none() {
                    check_time(clock::TOLERANCE);
                }
                sent = std::mem::replace(&mut step, steps.next()).map(|(_, signal)| signal);
                sent.unwrap_or(0)
            }
            // A signal for `timeout` itself is passed on.
            Err(signal) => signal,
        };
        if options.has("v") {
            let name = signals::name(signal).unwrap_or_else(|| signal.to_string());
            warn(process, format!("sending signal {name} to command \u{2018}{program}\u{2019}")).await;
        }
        child.send(signal);
        if !options.has("f") {
            signals::send_to_group(own.id, signal);
        }
        own.pending.take();
    };
    if sent.is_none() {
        clock::pause().await;
        check_time(0);
    }
    Ok(if sent.is_none_or(|signal| signal == KILL) || options.has("p") { status } else { TIMED_OUT })
}
