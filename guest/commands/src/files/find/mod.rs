//! `find`. It visits the entries of a folder in the order of their names.

mod expression;

use super::facts::{self, OWNER, OWNER_ID};
use super::launch::{self, COMMAND_SIZE};
use super::walk::{Follow, Visit, Walk};
use super::{Tally, cannot, paths, stat};
use expression::{Expression, Search};
use sys::common::{Failure, Outcome, Output};
use sys::process::Process;
use sys::vfs;

/// The names that wait for one `{} +` command.
#[derive(Clone, Default)]
struct Batch {
    folder: String,
    names: Vec<String>,
    size: usize,
}

struct Finder<'a> {
    process: &'a Process,
    out: &'a mut Output,
    search: &'a Search<'a>,
    tally: Tally<'a>,
    batches: Vec<Batch>,
    start: &'a str,
    prunes: bool,
    quits: bool,
}

pub async fn run(process: &Process, out: &mut Output) -> Outcome {
    let (mut words, mut follow) = (&process.args[..], Follow::Never);
    while let Some(at) = words.first().and_then(|word| ["-P", "-H", "-L"].iter().position(|option| option == word)) {
        (words, follow) = (&words[1..], [Follow::Never, Follow::Operand, Follow::Always][at]);
    }
    let count = words.iter().take_while(|word| !word.starts_with('-') && *word != "(" && *word != "!").count();
    let (here, (expression, search)) = ([".".to_owned()], expression::parse(process, &words[count..])?);
    let (tally, batches) = (Tally::new(process), vec![Batch::default(); search.commands.len()]);
    let mut finder = Finder { process, out, search: &search, tally, batches, start: "", prunes: false, quits: false };
    for start in if count == 0 { &here[..] } else { &words[..count] } {
        finder.start = start;
        let mut walk = Walk::new(process, start, follow);
        while let Some(visit) = walk.next().filter(|_| !finder.quits) {
            let Some(visit) = finder.tally.check(visit).await else { continue };
            if visit.leaving == search.contents_first && visit.depth >= search.shallowest {
                finder.holds(&expression, &visit).await?;
                finder.out.drain().await?;
            }
            if std::mem::take(&mut finder.prunes) || visit.depth >= search.deepest {
                walk.prune();
            }
        }
    }
    for index in 0..search.commands.len() {
        finder.run_batch(index).await?;
    }
    Ok(finder.tally.status)
}

impl Finder<'_> {
    async fn holds(&mut self, expression: &Expression<'_>, visit: &Visit) -> Result<bool, Failure> {
        match expression {
            _ if self.quits => {}
            Expression::All(parts) | Expression::Any(parts) => {
                let decisive = matches!(expression, Expression::Any(_));
                for part in parts {
                    if Box::pin(self.holds(part, visit)).await? == decisive {
                        return Ok(decisive);
                    }
                }
                return Ok(!decisive);
            }
            Expression::Not(inner) => return Ok(!Box::pin(self.holds(inner, visit)).await?),
            Expression::Test(test) => return Ok(test(visit)),
            Expression::Regex(pattern) => return pattern.is_match(visit.name.as_bytes()),
            Expression::Print(end) => self.out.buffer.extend(visit.name.bytes().chain([*end])),
            Expression::Printf(format) => {
                let directive = |letters: &[u8]| describe(self.process, visit, self.start, letters);
                stat::expand(format.as_bytes(), true, &directive, &mut self.out.buffer)?;
            }
            Expression::Delete if visit.name == "." => {}
            Expression::Delete => {
                let removed = vfs::remove(&visit.path).map_err(cannot("delete", &visit.name));
                return Ok(self.tally.check(removed).await.is_some());
            }
            Expression::Prune => self.prunes = true,
            Expression::Quit => self.quits = true,
            Expression::Run(index) => return self.run_command(*index, visit).await,
        }
        Ok(true)
    }

    async fn run_command(&mut self, index: usize, visit: &Visit) -> Result<bool, Failure> {
        let command = &self.search.commands[index];
        let (folder, name) = match command.runs_in_folder {
            true => (self.process.path(paths::parent(&visit.name)), format!("./{}", paths::base(&visit.name))),
            false => (self.process.cwd.clone(), visit.name.clone()),
        };
        if !command.gathers {
            let words: Vec<String> = command.words.iter().map(|word| word.replace("{}", &name)).collect();
            return self.launch(&words, &folder).await;
        }
        if self.batches[index].folder != folder || self.batches[index].size + name.len() > COMMAND_SIZE {
            self.run_batch(index).await?;
        }
        let batch = &mut self.batches[index];
        (batch.folder, batch.size) = (folder, batch.size + name.len() + 1);
        batch.names.push(name);
        Ok(true)
    }

    async fn run_batch(&mut self, index: usize) -> Result<(), Failure> {
        let Batch { folder, names, .. } = std::mem::take(&mut self.batches[index]);
        if !names.is_empty() && !self.launch(&[self.search.commands[index].words, &names].concat(), &folder).await? {
            self.tally.status = 1;
        }
        Ok(())
    }

    async fn launch(&mut self, words: &[String], folder: &str) -> Result<bool, Failure> {
        self.out.flush().await?;
        let folder = vfs::real_path(folder).map_err(cannot("enter", folder))?;
        Ok(launch::run(self.process, words, &folder, true).await == 0)
    }
}

fn describe(process: &Process, visit: &Visit, start: &str, letters: &[u8]) -> Result<Option<(String, usize)>, Failure> {
    let Visit { name, stat, .. } = visit;
    let time = |pattern: &str| facts::format_time(process, stat.mtime, pattern);
    let text = match letters {
        [b'd', ..] => visit.depth.to_string(),
        [b'f', ..] => paths::base(name).to_owned(),
        [b'g' | b'u', ..] => OWNER.to_owned(),
        [b'G' | b'U', ..] => OWNER_ID.to_owned(),
        [b'h', ..] => name.rsplit_once('/').map_or(".", |(folder, _)| folder).to_owned(),
        [b'H', ..] => start.to_owned(),
        [b'k', ..] => (facts::disk_size(stat) / 1024).to_string(),
        [b'l', ..] => vfs::read_link(&visit.path).unwrap_or_default(),
        [b'm', ..] => format!("{:o}", stat.mode),
        [b'M', ..] => facts::mode_text(stat),
        [b'p', ..] => name.clone(),
        [b'P', ..] => name[start.len()..].trim_start_matches('/').to_owned(),
        [b's', ..] => stat.size.to_string(),
        [b't', ..] => time("%a %b %e %H:%M:%S.%N0 %Y")?,
        [b'T', b'@', ..] => time("%s.%N0")?,
        [b'T', b'+', ..] => time("%F+%T.%N0")?,
        [b'T', letter @ (b'S' | b'T' | b'X'), ..] => time(&format!("%{}.%N0", char::from(*letter)))?,
        [b'T', letter, ..] if letter.is_ascii_alphabetic() => time(&format!("%{}", char::from(*letter)))?,
        [b'y', ..] => facts::type_letter(stat.kind).to_string(),
        _ => return Ok(None),
    };
    Ok(Some((text, if letters[0] == b'T' { 2 } else { 1 })))
}
