//! The tests that `[[`, `test` and `[` share, and the evaluation of `[[ ... ]]`.

use crate::options::{Flag, NOCASEMATCH};
use crate::state::{Flow, Shell, Stop};
use crate::syntax::{Condition, Word};
use crate::text::{Bytes, is_one_of, number, show};
use crate::variables::{ASSOCIATIVE, INDEXED, REFERENCE, Target, Value, split_subscript};
use futures_util::future::LocalBoxFuture;
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;
use sys::common::Failure;
use sys::common::glob::{Dialect, Glob};
use sys::common::pattern::{Flags, Groups, Pattern, Syntax};
use sys::locale::Aspect;
use sys::notice;
use sys::vfs::{self, Kind, Stat};

/// A loop tests with the same few expressions, and compiling one costs as much as a hundred matches.
const KEPT_PATTERNS: usize = 32;

type Compiled = BTreeMap<(Bytes, bool, bool), Rc<Pattern>>;

thread_local! {
    static PATTERNS: RefCell<Compiled> = const { RefCell::new(BTreeMap::new()) };
}

/// Nothing unless the operator is `-eq` or one of its kin.
pub fn compare_numbers(operator: &[u8]) -> Option<fn(&i64, &i64) -> bool> {
    Some(match operator {
        b"-eq" => i64::eq,
        b"-ne" => i64::ne,
        b"-lt" => i64::lt,
        b"-le" => i64::le,
        b"-gt" => i64::gt,
        b"-ge" => i64::ge,
        _ => return None,
    })
}

impl Shell {
    /// Also knows the programs' paths and the descriptors' names, which the file system does not have.
    pub fn stat(&self, name: &[u8]) -> Option<Stat> {
        let path = self.path(name).ok()?;
        match self.descriptors.named(&path) {
            Some(stream) => {
                Some(stream.ok()?.stat().unwrap_or(Stat { kind: Kind::Device, size: 0, mode: 0o600, mtime: 0 }))
            }
            None if crate::programs::at(&path).is_some() => {
                Some(Stat { kind: Kind::File, size: 1, mode: 0o755, mtime: 0 })
            }
            None => {
                let is_process =
                    |rest: &str| rest.starts_with(|c: char| c.is_ascii_digit()) || rest.starts_with("self");
                if path.strip_prefix("/proc/").is_some_and(is_process) {
                    notice::give(format_args!("there is no /proc here; `kill -0` tells whether a process runs"));
                } else if is_one_of(path.trim_end_matches('/').as_bytes(), "/bin /dev /usr /usr/bin") {
                    notice::give(format_args!("{path} is no folder here, though the names in it work"));
                }
                vfs::stat(&path).ok()
            }
        }
    }

    pub fn unary_test(&mut self, letter: u8, operand: &[u8]) -> Flow<bool> {
        let is_pipe = || {
            let stream = self.path(operand).ok().and_then(|path| self.descriptors.named(&path)?.ok());
            stream.is_some_and(|stream| stream.stat().is_none())
        };
        Ok(match letter {
            b'n' => !operand.is_empty(),
            b'z' => operand.is_empty(),
            b'o' => Flag::named(operand, false).is_some_and(|flag| self.has(flag)),
            b'v' => self.is_set(operand)?,
            b'R' => self.variables.get(operand).is_some_and(|found| found.is(REFERENCE) && found.value.len() > 0),
            b'h' | b'L' => {
                self.path(operand).and_then(|path| vfs::lstat(&path)).is_ok_and(|stat| stat.kind == Kind::Link)
            }
            b'p' => is_pipe(),
            b't' | b'b' | b'S' => false,
            b'w' if self.path(operand).is_ok_and(|path| vfs::is_locked(&path)) => false,
            b'N' if self.stat(operand).is_some() => {
                notice::give(format_args!("test -N is false, since no file knows when it was read"));
                false
            }
            _ => self.stat(operand).is_some_and(|stat| match letter {
                b'f' => stat.kind == Kind::File,
                b'd' => stat.kind == Kind::Dir,
                b'c' => stat.kind == Kind::Device && !is_pipe(),
                b's' => stat.size > 0,
                b'r' => stat.mode & 0o400 != 0,
                b'w' => stat.mode & 0o200 != 0,
                b'x' => stat.mode & 0o100 != 0,
                b'u' => stat.mode & 0o4000 != 0,
                b'g' => stat.mode & 0o2000 != 0,
                b'k' => stat.mode & 0o1000 != 0,
                _ => true,
            }),
        })
    }

    fn is_set(&mut self, text: &[u8]) -> Flow<bool> {
        let Some((name, subscript)) = split_subscript(text) else {
            return Ok(number(text).is_some_and(|index| (0..=self.arguments.len() as i64).contains(&index)));
        };
        let target = self.resolve(name);
        if target.subscript.is_some() {
            notice::bash_fault("`-v` on a reference to an item");
        }
        let Some(subscript) = subscript else { return Ok(self.scalar(name)?.is_some()) };
        if matches!(subscript, b"@" | b"*") && self.flags(&target) & ASSOCIATIVE == 0 {
            return Ok(self.value(&target).len() > 0);
        }
        let find = if self.builtin.is_empty() { Self::raw_key } else { Self::argument_key };
        let key = find(self, &target, subscript)?;
        Ok(self.item(&target, Some(&key)).is_some())
    }

    /// Every binary test but those on numbers.
    pub fn binary_test(&self, left: &[u8], operator: &[u8], right: &[u8]) -> bool {
        let time = |name| self.stat(name).map(|stat| stat.mtime);
        let real = |name| {
            self.path(name).and_then(|path| vfs::real_path(&path)).ok().or(self.stat(name).map(|_| show(name).into()))
        };
        let is_descriptor = |name| self.path(name).is_ok_and(|path| self.descriptors.named(&path).is_some());
        if matches!(operator, b"<" | b">") && self.builtin.is_empty() {
            // `test` compares bytes in any locale, and `[[` does not.
            self.note_locale_use(Aspect::Order);
        }
        match operator {
            b"<" => left < right,
            b">" => left > right,
            b"!=" => left != right,
            b"-nt" => time(left) > time(right),
            b"-ot" => time(left) < time(right),
            b"-ef" if is_descriptor(left) || is_descriptor(right) => {
                self.open(left, "<").is_ok_and(|left| self.open(right, "<").is_ok_and(|right| left.is_same(&right)))
            }
            b"-ef" => real(left).is_some() && real(left) == real(right),
            _ => left == right,
        }
    }

    /// `is_negated` is only for `set -x`.
    pub(super) fn condition<'a>(
        &'a mut self,
        condition: &'a Condition,
        is_negated: bool,
    ) -> LocalBoxFuture<'a, Flow<bool>> {
        Box::pin(async move {
            let opening: &[u8] = if is_negated { b"[[ !" } else { b"[[" };
            match condition {
                Condition::Group(inner) => self.condition(inner, false).await,
                Condition::Not(inner) => match self.condition(inner, !is_negated).await {
                    Err(Stop::Fail(_)) => Ok(true),
                    holds => Ok(!holds?),
                },
                Condition::All(operands) | Condition::Any(operands) => {
                    let (wants_all, mut outcome) = (matches!(condition, Condition::All(_)), Ok(false));
                    for operand in operands {
                        outcome = self.condition(operand, false).await;
                        if (outcome == Ok(true)) != wants_all || !matches!(outcome, Ok(_) | Err(Stop::Fail(_))) {
                            break;
                        }
                    }
                    outcome
                }
                Condition::Unary(letter, word) => {
                    let operand = self.operand(word, *letter == b'v').await?;
                    self.trace(|| [opening, &[b' ', b'-', *letter, b' '], shown(&operand), b" ]]"].concat());
                    self.unary_test(*letter, &operand)
                }
                Condition::Binary(left, operator, right) => {
                    let compare = compare_numbers(operator);
                    let left = self.operand(left, compare.is_some()).await?;
                    let right = match &operator[..] {
                        b"=~" => self
                            .expand_regex(right)
                            .await?
                            .map_err(|reason| self.misuse(format_args!("=~: invalid regular expression: {reason}")))?,
                        b"=" | b"==" | b"!=" => self.expand_pattern(right).await?,
                        _ => self.operand(right, compare.is_some()).await?,
                    };
                    self.trace(|| [opening, shown(&left), operator, shown(&right), b"]]"].join(&b' '));
                    match (&operator[..], compare) {
                        (_, Some(compare)) => Ok(compare(&self.arithmetic(&left)?, &self.arithmetic(&right)?)),
                        (b"=~", _) => self.match_regex(&left, right),
                        (b"=" | b"==" | b"!=", _) => {
                            let dialect = Dialect { extended: true, ..self.dialect(self.has(NOCASEMATCH)) };
                            Ok(Glob::new(&right, dialect).matches(&left) == (operator != b"!="))
                        }
                        _ => Ok(self.binary_test(&left, operator, &right)),
                    }
                }
            }
        })
    }

    async fn operand(&mut self, word: &Word, has_subscripts: bool) -> Flow<Bytes> {
        if has_subscripts {
            self.expand_operand(word).await
        } else {
            self.expand_text(&word.parts, self.tilde_of(word)).await
        }
    }

    fn match_regex(&mut self, text: &[u8], regex: Bytes) -> Flow<bool> {
        let key = (regex, self.has(NOCASEMATCH), self.by_bytes());
        let mut groups = Groups::default();
        let searched = PATTERNS.with_borrow_mut(|patterns| {
            if patterns.len() > KEPT_PATTERNS {
                patterns.clear();
            }
            let pattern = match patterns.get(&key) {
                Some(pattern) => pattern.clone(),
                None => {
                    let flags =
                        Flags { syntax: Syntax::Extended, ignore_case: key.1, bytes: key.2, ..Flags::default() };
                    let pattern = Rc::new(Pattern::new(&key.0, flags)?);
                    patterns.entry(key).or_insert(pattern).clone()
                }
            };
            Ok(pattern.captures(text, 0, &mut groups)?.map_or(0, |_| pattern.group_count() + 1))
        });
        let count = searched.map_err(|failure| match failure {
            Failure::Message(message) | Failure::Status(_, message) => self.misuse(format_args!("=~: {message}")),
            _ => Stop::Fail(2),
        })?;
        let captured = (0..count).map(|index| groups.get(index).map_or(Vec::new(), |range| text[range].to_vec()));
        let variable = self.variable_mut(&Target { within: 0, ..Target::new(b"BASH_REMATCH") });
        (variable.value, variable.flags) = (Value::list(captured), INDEXED);
        Ok(count > 0)
    }
}

fn shown(operand: &[u8]) -> &[u8] {
    if operand.is_empty() { b"''" } else { operand }
}
