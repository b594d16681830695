//! `chmod`, and modes as other commands read them.

use super::walk::{Follow, Visit, Walk};
use super::{Tally, cannot, facts};
use sys::common::{Failure, Options, Outcome, Output};
use sys::process::Process;
use sys::vfs::{self, Kind, Stat};

/// The mode that `755` or `u+x,go=r` makes of `mode`.
pub fn apply(text: &str, mode: u32, is_dir: bool, umask: u32) -> Result<u32, Failure> {
    let changed = match text.bytes().all(|byte| byte.is_ascii_digit()) {
        true => u32::from_str_radix(text, 8).ok().filter(|mode| *mode <= 0o7777),
        false => text.split(',').try_fold(mode, |mode, clause| apply_clause(clause, mode, is_dir, umask)),
    };
    changed.ok_or_else(|| Failure::new(format!("invalid mode: '{text}'")))
}

fn apply_clause(clause: &str, mut mode: u32, is_dir: bool, umask: u32) -> Option<u32> {
    let (classes, actions) = clause.split_at(clause.find(['+', '-', '='])?);
    let class = |letter| Some([0o4700, 0o2070, 0o1007, 0o7777]["ugoa".find(letter)?]);
    let who = classes.chars().try_fold(0, |who, letter| Some(who | class(letter)?))?;
    let (cleared, affected) = if who == 0 { (0o7777, 0o7777 & !umask) } else { (who, who) };
    for (operator, letters) in actions.matches(['+', '-', '=']).zip(actions.split(['+', '-', '=']).skip(1)) {
        let mut bits = 0;
        for letter in letters.chars() {
            bits |= match letter {
                'r' => 0o444,
                'w' => 0o222,
                'X' if !is_dir && mode & 0o111 == 0 => 0,
                'x' | 'X' => 0o111,
                's' => 0o6000,
                't' => 0o1000,
                _ => ((mode >> (3 * "ogu".find(letter)?)) & 7) * 0o111,
            } & affected;
        }
        mode = match operator {
            "+" => mode | bits,
            "-" => mode & !bits,
            _ => mode & !cleared | bits,
        };
    }
    Some(mode)
}

pub async fn run(process: &Process, out: &mut Output) -> Outcome {
    // A mode such as `-x` looks like an option.
    let mut words = process.args.clone();
    let dashed =
        words.iter().position(|word| word.strip_prefix('-').is_some_and(|rest| rest.starts_with(['r', 'w', 'x'])));
    let dashed = dashed.map(|at| words.remove(at));
    let options = Options::parse_words(&process.name, &words, "R|recursive v|verbose c|changes")?;
    let mut operands = dashed.iter().chain(&options.operands).peekable();
    let (Some(mode), Some(_)) = (operands.next(), operands.peek()) else { return Err(Failure::new("missing operand")) };
    apply(mode, 0, false, 0)?;
    let mut tally = Tally::new(process);
    for name in operands {
        let visits = Walk::new(process, name, Follow::Operand).take(if options.has("R") { usize::MAX } else { 1 });
        for visit in visits {
            tally.check(visit.and_then(|visit| change(&visit, mode, &options, out))).await;
        }
    }
    Ok(tally.status)
}

fn change(visit: &Visit, text: &str, options: &Options, out: &mut Output) -> Result<(), Failure> {
    let Visit { name, stat, .. } = visit;
    if visit.leaving || (stat.kind == Kind::Link && visit.depth > 0) {
        return Ok(());
    }
    let mode = apply(text, stat.mode, stat.kind == Kind::Dir, vfs::umask())?;
    vfs::chmod(&visit.path, mode).map_err(cannot("change the permissions of", name))?;
    let show = |mode| format!("{mode:04o} ({})", &facts::mode_text(&Stat { mode, ..*stat })[1..]);
    if mode != stat.mode && (options.has("v") || options.has("c")) {
        out.push(format!("mode of '{name}' changed from {} to {}\n", show(stat.mode), show(mode)).as_bytes());
    } else if options.has("v") {
        out.push(format!("mode of '{name}' retained as {}\n", show(mode)).as_bytes());
    }
    Ok(())
}
