//! Options as GNU's `getopt_long` reads them. One that a command does not list is an error.

use super::Failure;
use crate::process::Process;
use std::str::FromStr;

#[derive(Clone, Copy, PartialEq)]
enum Takes {
    Nothing,
    Value,
    /// A value only if it is attached, as in `-i.bak` or `--color=never`.
    Attached,
}

#[derive(Clone, Copy)]
struct Known {
    names: &'static str,
    takes: Takes,
}

impl Known {
    fn all(spec: &'static str) -> impl Iterator<Item = Self> {
        spec.split_whitespace().map(|entry| match (entry.strip_suffix("=?"), entry.strip_suffix('=')) {
            (Some(names), _) => Self { names, takes: Takes::Attached },
            (_, Some(names)) => Self { names, takes: Takes::Value },
            _ => Self { names: entry, takes: Takes::Nothing },
        })
    }

    fn names(self) -> impl Iterator<Item = &'static str> {
        self.names.split('|')
    }

    fn key(self) -> &'static str {
        self.names().next().unwrap_or(self.names)
    }
}

/// A command line, split up. Each option goes by the first of its names.
pub struct Options {
    /// In the order given, with the value if there is one.
    pub given: Vec<(&'static str, Option<String>)>,
    pub operands: Vec<String>,
}

impl Options {
    /// `spec` lists the options, such as `"n|numeric-sort k|key= color=?"`: `=` takes a value, `=?` an attached one.
    /// Options may follow operands, unless `spec` starts with `+`.
    pub fn parse(process: &Process, spec: &'static str) -> Result<Self, Failure> {
        Self::parse_words(&process.name, &process.args, spec)
    }

    /// For a command that first rewrites an old form, such as `head -5`.
    pub fn parse_words(command: &str, words: &[String], spec: &'static str) -> Result<Self, Failure> {
        let (spec, options_first) = spec.strip_prefix('+').map_or((spec, false), |rest| (rest, true));
        let mut options = Self { given: Vec::new(), operands: Vec::new() };
        let mut words = words.iter().cloned();
        while let Some(word) = words.next() {
            if word == "--" {
                break;
            } else if let Some(long) = word.strip_prefix("--") {
                options.given.push(long_option(command, spec, long, &mut words)?);
            } else if let Some(letters) = word.strip_prefix('-').filter(|letters| !letters.is_empty()) {
                options.short_options(command, spec, letters, &mut words)?;
            } else {
                options.operands.push(word);
                if options_first {
                    break;
                }
            }
        }
        options.operands.extend(words);
        Ok(options)
    }

    fn short_options(
        &mut self,
        command: &str,
        spec: &'static str,
        mut letters: &str,
        words: &mut impl Iterator<Item = String>,
    ) -> Result<(), Failure> {
        while let Some(first) = letters.chars().next() {
            let (letter, rest) = letters.split_at(first.len_utf8());
            let known = Known::all(spec)
                .find(|known| known.names().any(|name| name == letter))
                .ok_or_else(|| unsupported(command, &format!("-{letter}")))?;
            let value = match known.takes {
                Takes::Nothing => None,
                _ if !rest.is_empty() => Some(rest.to_owned()),
                Takes::Attached => None,
                Takes::Value => Some(words.next().ok_or_else(|| needs_value(&format!("-{letter}")))?),
            };
            letters = if value.is_some() { "" } else { rest };
            self.given.push((known.key(), value));
        }
        Ok(())
    }

    pub fn has(&self, key: &str) -> bool {
        self.given.iter().any(|(name, _)| *name == key)
    }

    /// Which of `keys` was given last, for options that override each other.
    pub fn last_of(&self, keys: &[&str]) -> Option<&'static str> {
        self.given.iter().rev().map(|(name, _)| *name).find(|name| keys.contains(name))
    }

    pub fn values<'a>(&'a self, key: &'a str) -> impl DoubleEndedIterator<Item = &'a str> {
        self.given.iter().filter(move |(name, _)| *name == key).filter_map(|(_, value)| value.as_deref())
    }

    /// The last value given for `key`.
    pub fn value<'a>(&'a self, key: &'a str) -> Option<&'a str> {
        self.values(key).next_back()
    }

    pub fn number<T: FromStr>(&self, key: &str) -> Result<Option<T>, Failure> {
        let invalid = |text| Failure::new(format!("invalid number for {}: '{text}'", dashed(key)));
        self.value(key).map(|text| text.parse().map_err(|_| invalid(text))).transpose()
    }

    /// The operands, or `-` if there are none.
    pub fn files(&self) -> Vec<&str> {
        if self.operands.is_empty() { vec!["-"] } else { self.operands.iter().map(String::as_str).collect() }
    }
}

fn long_option(
    command: &str,
    spec: &'static str,
    word: &str,
    words: &mut impl Iterator<Item = String>,
) -> Result<(&'static str, Option<String>), Failure> {
    let (name, attached) = word.split_once('=').map_or((word, None), |(name, value)| (name, Some(value.to_owned())));
    let having = |fits: &dyn Fn(&str) -> bool| -> Vec<Known> {
        Known::all(spec).filter(|known| known.names().any(|long| long.len() > 1 && fits(long))).collect()
    };
    let mut matches = having(&|long| long == name);
    if matches.is_empty() {
        match name {
            "help" => return Err(Failure::Help(help(command, spec))),
            "version" => {
                return Err(Failure::Help(format!(
                    "{command} (amla) {}, one of its GNU-style commands\n",
                    env!("CARGO_PKG_VERSION")
                )));
            }
            _ => matches = having(&|long| long.starts_with(name)),
        }
    }
    let [known] = matches[..] else { return Err(unsupported(command, &format!("--{name}"))) };
    let value = match (known.takes, attached) {
        (Takes::Nothing, Some(_)) => return Err(Failure::new(format!("option '--{name}' takes no value"))),
        (Takes::Value, None) => Some(words.next().ok_or_else(|| needs_value(&format!("--{name}")))?),
        (_, attached) => attached,
    };
    Ok((known.key(), value))
}

fn dashed(name: &str) -> String {
    format!("{}{name}", if name.len() == 1 { "-" } else { "--" })
}

fn help(command: &str, spec: &'static str) -> String {
    let mut text = format!("Usage: {command} [OPTION]... [OPERAND]...\nSupported options:\n");
    for known in Known::all(spec) {
        let value = match known.takes {
            Takes::Nothing => "",
            Takes::Value => " VALUE",
            Takes::Attached => "[=VALUE]",
        };
        text += &format!("  {}{value}\n", known.names().map(dashed).collect::<Vec<_>>().join(", "));
    }
    text
}

fn unsupported(command: &str, option: &str) -> Failure {
    Failure::new(format!("unsupported option '{option}'; '{command} --help' lists the supported ones"))
}

fn needs_value(option: &str) -> Failure {
    Failure::new(format!("option '{option}' needs a value"))
}
