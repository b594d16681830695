//! The main input: the files that `ARGV` names, one after another.

use super::{Machine, Phase, Run};
use crate::languages::awk::code::global;
use crate::languages::awk::reader::Reader;
use crate::languages::awk::text::Text;
use crate::languages::awk::value::{Value, fatal};
use sys::common::{Failure, Input, warn};
use sys::vfs::{self, Errno};

#[derive(Default)]
enum State {
    #[default]
    Between,
    /// `BEGINFILE` may still skip it.
    Unreadable(String, Errno),
    Reading(Reader),
    /// `ENDFILE` has yet to run.
    Finished,
}

#[derive(Default)]
pub struct Files {
    state: State,
    /// The last index of `ARGV` that was looked at.
    index: usize,
    opened_any: bool,
    /// The file that the output is going to replace.
    pub edited: Option<String>,
}

impl Files {
    pub fn skip_rest(&mut self) {
        self.state = if matches!(self.state, State::Reading(_)) { State::Finished } else { State::Between };
    }
}

pub enum Next {
    Record(Text),
    End,
    /// `BEGINFILE` or `ENDFILE` has been entered, and the instruction runs again after it.
    Interrupted,
}

impl Machine<'_> {
    pub fn set_operands(&mut self, operands: &[String]) -> Run {
        let arguments = self.global(global::ARGV).array()?;
        for (index, word) in [&self.process.name].into_iter().chain(operands).enumerate() {
            arguments.set(index, Value::Input(word.as_str().into()));
        }
        *self.global(global::ARGC) = arguments.len().into();
        Ok(())
    }

    /// The quick way to the next record. False if it needs `read_main`.
    #[inline]
    pub(super) fn next_buffered_record(&mut self) -> Run<bool> {
        let State::Reading(reader) = &mut self.files.state else { return Ok(false) };
        let Some((record, terminator)) = reader.buffered(&self.terminator)? else { return Ok(false) };
        self.count_record(terminator);
        self.record.set(record);
        self.phase = Phase::Records;
        Ok(true)
    }

    #[inline]
    fn count_record(&mut self, terminator: Text) {
        for counter in [global::NR, global::FNR] {
            match self.global(counter) {
                Value::Number(count) => *count += 1.0,
                other => *other = Value::Number(other.number() + 1.0),
            }
        }
        if self.program.uses_terminator {
            *self.global(global::RT) = Value::String(terminator);
        }
    }

    pub(super) async fn read_main(&mut self) -> Run<Next> {
        loop {
            let hook = match &mut self.files.state {
                State::Reading(reader) => {
                    if let Some((record, terminator)) = reader.next(&self.terminator).await? {
                        self.count_record(terminator);
                        return Ok(Next::Record(record));
                    }
                    self.files.state = State::Finished;
                    None
                }
                State::Finished => {
                    self.files.state = State::Between;
                    self.program.end_file
                }
                State::Unreadable(name, Errno::IsDir) => {
                    warn(self.process, format!("warning: '{name}' is a directory: skipped")).await;
                    self.files.state = State::Between;
                    None
                }
                State::Unreadable(name, errno) => return Err(fatal(&format!("cannot open file '{name}': {errno}"))),
                State::Between => {
                    self.save_edited()?;
                    let Some(name) = self.next_operand()? else { return Ok(Next::End) };
                    self.open_main(name).await?;
                    self.program.begin_file
                }
            };
            if let Some(start) = hook {
                self.next -= 1;
                return self.enter(start, 0, false).map(|()| Next::Interrupted);
            }
        }
    }

    /// Carries out the assignments that come before it.
    fn next_operand(&mut self) -> Run<Option<String>> {
        while self.files.index + 1 < self.global(global::ARGC).number() as usize {
            self.files.index += 1;
            if let Some(word) = self.global_element(global::ARGV, self.files.index)?.filter(|word| !word.is_empty())
                && !self.assign_word(&word)?
            {
                *self.global(global::ARGIND) = self.files.index.into();
                return Ok(Some(word.lossy()));
            }
        }
        Ok((!self.files.opened_any).then(|| "-".to_owned()))
    }

    async fn open_main(&mut self, name: String) -> Run {
        self.files.opened_any = true;
        *self.global(global::FILENAME) = name.as_str().into();
        *self.global(global::FNR) = Value::Number(0.0);
        let opened = Input::try_share(self.process, &name);
        *self.global(global::ERRNO) = opened.as_ref().err().map_or("", |errno| errno.describe().1).into();
        if self.settings.in_place && opened.is_ok() && name != "-" {
            self.out.flush().await?;
            self.files.edited = Some(name.clone());
        }
        self.files.state = match opened {
            Ok(input) => State::Reading(Reader::new(input)),
            Err(errno) => State::Unreadable(name, errno),
        };
        Ok(())
    }

    pub(super) fn save_edited(&mut self) -> Run {
        let Some(name) = self.files.edited.take() else { return Ok(()) };
        let content = std::mem::take(&mut self.out.buffer);
        vfs::supersede(&self.process.path(&name), content).map_err(|errno| Failure::file(&name, errno))
    }
}
