//! `diff`. This file pairs up files and folders.

mod align;
mod columns;
mod formats;
mod lines;
mod settings;
mod templates;

use lines::Comparison;
use settings::{Format, Settings};
use std::collections::BTreeSet;
use sys::common::{Failure, Input, Outcome, Output, glob};
use sys::process::Process;
use sys::time::{self, Dialect, Moment};
use sys::vfs::{self, Errno, Kind};

const DIFFERENT: i32 = 1;
const TROUBLE: i32 = 2;

/// A file is binary if it has a NUL this early.
const BINARY_PROBE: usize = 4096;

pub async fn run(process: &Process, out: &mut Output) -> Outcome {
    let settings = Settings::parse(process).await?;
    let mut walk = Walk { process, settings: &settings, out, stdin: None, open_folders: Vec::new() };
    let mut status = 0;
    for [old, new] in &settings.pairs {
        status = status.max(walk.carry_on([old, new], true).await?);
    }
    Ok(status)
}

struct Side {
    name: String,
    /// None for a file that `-N` takes to be empty.
    kind: Option<Kind>,
    mtime: i64,
}

struct Walk<'a> {
    process: &'a Process,
    settings: &'a Settings,
    out: &'a mut Output,
    /// Kept, since it can be compared more than once.
    stdin: Option<Vec<u8>>,
    /// The real paths of the folders being compared, to notice a loop of links.
    open_folders: Vec<[Option<String>; 2]>,
}

fn is_stdin(name: &str) -> bool {
    matches!(name, "-" | "/dev/stdin" | "/dev/fd/0")
}

impl Walk<'_> {
    /// Trouble with one pair does not stop the others.
    async fn carry_on(&mut self, names: [&str; 2], is_operand: bool) -> Outcome {
        match Box::pin(self.pair(names, is_operand)).await {
            Err(failure @ Failure::Message(_)) => {
                self.out.flush().await?;
                Ok(failure.report(self.process, TROUBLE).await)
            }
            outcome => outcome,
        }
    }

    fn side(&self, name: &str, may_be_absent: bool) -> Result<Side, Failure> {
        let (kind, mtime) = match vfs::stat(&self.process.path(name)) {
            // A process substitution is no part of the file system.
            _ if is_stdin(name) || name.starts_with("/dev/fd/") => (Some(Kind::File), sys::clock::now()),
            Ok(stat) => (Some(stat.kind), stat.mtime),
            Err(Errno::NoEntry) if may_be_absent => (None, 0),
            Err(errno) => return Err(Failure::file(name, errno)),
        };
        Ok(Side { name: name.to_owned(), kind, mtime })
    }

    async fn pair(&mut self, names: [&str; 2], is_operand: bool) -> Outcome {
        let old = self.side(names[0], self.settings.may_be_absent[0])?;
        let new = self.side(names[1], self.settings.may_be_absent[1] && old.kind.is_some())?;
        let within =
            |folder: &Side, file: &Side| vfs::join(&folder.name, file.name.rsplit('/').next().unwrap_or_default());
        match (old.kind, new.kind) {
            (Some(Kind::Dir) | None, Some(Kind::Dir) | None) if is_operand || self.settings.recursive => {
                self.folders([old, new]).await
            }
            (Some(Kind::Dir) | None, Some(Kind::Dir) | None) => {
                self.say(format!("Common subdirectories: {} and {}", shown(&old.name), shown(&new.name)), 0).await
            }
            (Some(Kind::Dir), _) if is_operand => {
                self.files([self.side(&within(&old, &new), false)?, new], false).await
            }
            (_, Some(Kind::Dir)) if is_operand => {
                let inner = self.side(&within(&new, &old), false)?;
                self.files([old, inner], false).await
            }
            (Some(Kind::Dir), _) | (_, Some(Kind::Dir)) => {
                let [a, b] =
                    [&old, &new].map(|side| if side.kind == Some(Kind::Dir) { "directory" } else { "regular file" });
                self.say(
                    format!("File {} is a {a} while file {} is a {b}", shown(&old.name), shown(&new.name)),
                    DIFFERENT,
                )
                .await
            }
            _ => self.files([old, new], !is_operand).await,
        }
    }

    async fn say(&mut self, line: String, status: i32) -> Outcome {
        self.out.write((line + "\n").as_bytes()).await.map(|()| status)
    }

    fn entries(&self, folder: &Side) -> Result<BTreeSet<String>, Failure> {
        let listed = if folder.kind.is_some() { vfs::list(&self.process.path(&folder.name)) } else { Ok(Vec::new()) };
        let names = listed.map_err(|errno| Failure::file(&folder.name, errno))?.into_iter().map(|(name, _)| name);
        Ok(names.filter(|name| !self.settings.excluded.iter().any(|pattern| glob::matches(pattern, name))).collect())
    }

    async fn folders(&mut self, sides: [Side; 2]) -> Outcome {
        let real = sides.each_ref().map(|side| vfs::real_path(&self.process.path(&side.name)).ok());
        if self.open_folders.contains(&real) {
            return Err(Failure::new(format!("{}: recursive directory loop", sides[0].name)));
        }
        let (entries, mut status) = ([self.entries(&sides[0])?, self.entries(&sides[1])?], 0);
        self.open_folders.push(real);
        for name in entries[0].union(&entries[1]) {
            let lacking = (0..2).find(|&at| !entries[at].contains(name) && !self.settings.may_be_absent[at]);
            status = status.max(match lacking {
                Some(at) => {
                    self.say(format!("Only in {}: {}", shown(&sides[1 - at].name), shown(name)), DIFFERENT).await?
                }
                None => {
                    self.carry_on([&vfs::join(&sides[0].name, name), &vfs::join(&sides[1].name, name)], false).await?
                }
            });
        }
        self.open_folders.pop();
        Ok(status)
    }

    async fn read(&mut self, side: &Side) -> Result<Vec<u8>, Failure> {
        if side.kind.is_none() {
            return Ok(Vec::new());
        } else if !is_stdin(&side.name) {
            return Input::open(self.process, &side.name)?.read_all().await;
        } else if self.stdin.is_none() {
            self.stdin = Some(Input::open(self.process, "-")?.read_all().await?);
        }
        Ok(self.stdin.clone().unwrap_or_default())
    }

    async fn files(&mut self, sides: [Side; 2], announce: bool) -> Outcome {
        let settings = self.settings;
        let mut texts = [self.read(&sides[0]).await?, self.read(&sides[1]).await?];
        let is_binary = !settings.as_text && texts.iter().any(|text| text[..text.len().min(BINARY_PROBE)].contains(&0));
        if settings.strip_carriage_returns && !is_binary {
            texts = texts.map(|text| bstr::ByteSlice::replace(&text[..], "\r\n", "\n"));
        }
        let [old, new] = [0, 1].map(|at| settings.labels.get(at).unwrap_or(&sides[at].name));
        let mut differ = texts[0] != texts[1];
        let needs_lines = if settings.brief {
            differ && settings.ignores_something()
        } else {
            differ || settings.shows_common_lines()
        };
        if needs_lines && !is_binary {
            let comparison = Comparison::new([&texts[0], &texts[1]], settings)?;
            differ = comparison.changes.iter().any(|change| !change.ignored);
            if !settings.brief && (differ || settings.shows_common_lines()) {
                if announce {
                    self.say(format!("diff{} {} {}", settings.switches, quoted(old), quoted(new)), 0).await?;
                }
                self.headers(&sides)?;
                formats::print(&comparison, settings, self.out).await?;
            }
        }
        let [old, new] = [0, 1].map(|at| settings.labels.get(at).cloned().unwrap_or_else(|| shown(&sides[at].name)));
        match differ {
            true if settings.brief => self.say(format!("Files {old} and {new} differ"), DIFFERENT).await,
            true if is_binary => self.say(format!("Binary files {old} and {new} differ"), DIFFERENT).await,
            false if settings.report_identical => self.say(format!("Files {old} and {new} are identical"), 0).await,
            _ => Ok(differ.into()),
        }
    }

    fn headers(&mut self, sides: &[Side; 2]) -> Result<(), Failure> {
        let marks = match self.settings.format {
            Format::Unified => ["---", "+++"],
            Format::Context => ["***", "---"],
            _ => return Ok(()),
        };
        let zone = time::local_zone(self.process).map_err(Failure::new)?;
        for (at, side) in sides.iter().enumerate() {
            let modified = Moment::from_microseconds(side.mtime, &zone)
                .map(|moment| time::format("%F %T.%N %z", &moment, Dialect::Date));
            let usual = format!("{}\t{}", quoted(&side.name), modified.unwrap_or_default());
            self.out.push(format!("{} {}\n", marks[at], self.settings.labels.get(at).unwrap_or(&usual)).as_bytes());
        }
        Ok(())
    }
}

/// A name in a message, as the shell reads it back.
fn shown(name: &str) -> String {
    let is_special = |c: char| c.is_control() || " !\"$&'()*;<=>?[\\^`|".contains(c);
    if name.contains('\'') && !name.contains(['!', '"', '$', '\\', '`']) {
        format!("\"{name}\"")
    } else if name.is_empty() || name.starts_with(['#', '~']) || name.contains(is_special) {
        sys::process::quote(name)
    } else {
        name.to_owned()
    }
}

/// A name in a header, as `patch` reads it back.
fn quoted(name: &str) -> String {
    if name.contains(|c: char| c.is_control() || matches!(c, ' ' | '"' | '\\')) {
        format!("{name:?}")
    } else {
        name.to_owned()
    }
}
