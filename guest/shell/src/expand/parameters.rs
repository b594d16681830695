//! What a parameter stands for, and the operators that depend on whether it is set.

use super::buffer::{Buffer, Mark, Purpose};
use super::{Context, EMPTY_QUOTATION, Tilde};
use crate::options::NOUNSET;
use crate::state::{Flow, Shell, Stop};
use crate::syntax::{Operator, Parameter, Part, is_name};
use crate::text::{Bytes, Text, characters, digits, number, show};
use crate::variables::{ARRAY, ASSOCIATIVE, Key, REFERENCE, Target, Value, split_subscript};
use std::borrow::Cow;
use sys::notice;

pub(super) enum Found {
    One(Option<Text>),
    /// `$@`, `$*` or all of an array.
    Many {
        items: Vec<Text>,
        star: bool,
    },
}

/// Where a parameter's value is.
pub(super) enum Source<'a> {
    /// A number or a special character.
    Special(Cow<'a, [u8]>),
    /// `${!name}` where that leads to no variable: its spelling, and for a reference the name that it holds.
    Own(Bytes, Option<Text>),
    Item(Target<'a>, Option<Key>),
    All {
        target: Target<'a>,
        star: bool,
    },
}

impl Source<'_> {
    fn name(&self) -> Bytes {
        match self {
            Self::Own(name, _) => name.clone(),
            Self::Special(name) => [b"$", &name[..]].concat(),
            Self::Item(target, Some(Key::Index(index))) => [&target.name, &b"["[..], &digits(*index), b"]"].concat(),
            Self::Item(target, Some(Key::Name(key))) => [&target.name, &b"["[..], key, b"]"].concat(),
            Self::Item(target, None) | Self::All { target, .. } => target.name.to_vec(),
        }
    }
}

fn is_all(subscript: &[u8]) -> bool {
    matches!(subscript, b"@" | b"*")
}

impl Shell {
    fn special_parameter(&self, name: &[u8]) -> Found {
        let text = |bytes| Some(Text::new(bytes));
        Found::One(match name {
            b"@" | b"*" => return Found::Many { items: self.arguments.to_vec(), star: name == b"*" },
            b"#" => text(digits(self.arguments.len())),
            b"?" => text(digits(self.status)),
            b"$" => text(digits(self.root_id)),
            b"!" => self.last_job.map(digits).and_then(text),
            b"-" => text(self.options.letters().into_iter().chain(self.started_with).collect()),
            _ => match number(name).and_then(|index| usize::try_from(index).ok()) {
                Some(0) => Some(self.name.clone()),
                index => index.and_then(|index| self.arguments.get(index - 1)).cloned(),
            },
        })
    }

    /// Follows references, of which the last may name an item or all of an array.
    fn source<'a>(&mut self, name: &'a [u8]) -> Flow<Source<'a>> {
        if !is_name(name) {
            return Ok(Source::Special(name.into()));
        }
        let mut target = self.resolve(name);
        Ok(match target.subscript.take() {
            None => Source::Item(target, None),
            Some(subscript) if is_all(&subscript) => {
                notice::bash_fault("a reference to all of an array's items");
                Source::All { target, star: subscript == b"*" }
            }
            Some(subscript) => {
                let key = self.raw_key(&target, &subscript)?;
                Source::Item(target, Some(key))
            }
        })
    }

    pub(super) fn find(&self, source: &Source<'_>) -> Found {
        match source {
            Source::Special(name) => self.special_parameter(name),
            Source::Own(_, text) => Found::One(text.clone()),
            Source::Item(target, key) => Found::One(self.item(target, key.as_ref())),
            Source::All { target, star } => Found::Many { items: self.value(target).items(), star: *star },
        }
    }

    /// As `find`, for where `set -u` wants a value.
    pub(super) fn require(&self, source: &Source<'_>) -> Flow<Found> {
        match self.find(source) {
            Found::One(None) if self.has(NOUNSET) => Err(self.unbound(&source.name())),
            found => Ok(found),
        }
    }

    pub(super) fn push_variable(&mut self, name: &[u8], context: Context, out: &mut Buffer) -> Flow {
        if let Some(variable) = self.variables.get(name).filter(|variable| !variable.is(REFERENCE))
            && let Value::Text(text) = &variable.value
        {
            out.add(text, context.result());
            return Ok(());
        }
        let source = self.source(name)?;
        self.push_result(&self.require(&source)?, (&source, None), context, out);
        Ok(())
    }

    /// What stands between the items of `"$*"`.
    pub(super) fn joiner(&self) -> Bytes {
        characters(&self.separators(), self.by_bytes()).next().unwrap_or_default().to_vec()
    }

    pub(super) fn push_found(&self, found: &Found, context: Context, out: &mut Buffer) {
        let (items, star) = match found {
            Found::One(text) => return text.iter().for_each(|text| out.add(text, context.result())),
            Found::Many { items, star } => (items, *star),
        };
        out.has_list |= !star;
        let joiner = if star || (out.splits && !context.is_quoted()) { self.joiner() } else { b" ".to_vec() };
        // In the word of an unquoted `${name-word}`, bash joins `$@` with spaces, and does not split it at anything else.
        if out.splits
            && context.text == Mark::Split
            && !star
            && !matches!(&joiner[..], b"" | b" ")
            && !self.separators().contains(&b' ')
        {
            return out.add(&items.iter().map(|item| &item[..]).collect::<Vec<_>>().join(&b' '), Mark::Quoted);
        }
        let stays_apart = match context.is_quoted() {
            true => !star && (out.splits || out.purpose == Purpose::Pattern),
            false => out.splits && joiner.is_empty(),
        };
        out.has_vanished |= stays_apart && items.is_empty();
        for (index, item) in items.iter().enumerate() {
            if index > 0 && stays_apart {
                out.push(b"", Mark::Break);
            } else if index > 0 {
                out.add(&joiner, context.result());
            }
            out.has_gap |= item.is_empty() && items.len() > 1 && !star && context.is_quoted();
            if context.is_quoted() { out.push(item, Mark::Quoted) } else { out.add(item, Mark::Split) }
        }
    }

    /// Where the value of `${!name}` is.
    fn indirect_source(&mut self, source: &Source<'_>) -> Flow<Source<'static>> {
        let text = match self.find(source) {
            Found::One(Some(text)) => text.to_vec(),
            Found::Many { items, .. } if !items.is_empty() => {
                items.iter().map(|item| &item[..]).collect::<Vec<_>>().join(&b' ')
            }
            _ => match source {
                Source::Item(target, _) | Source::All { target, .. }
                    if self.variable(target).is_none_or(|found| found.is(REFERENCE)) =>
                {
                    return Err(self.fail_on(&source.name(), "invalid indirect expansion"));
                }
                _ => return Ok(Source::Own([b"!", &source.name()[..]].concat(), None)),
            },
        };
        let Some((name, subscript)) = split_subscript(&text) else {
            let is_number = !text.is_empty() && text.iter().all(u8::is_ascii_digit);
            let is_special = is_number || matches!(text[..], [b'@' | b'*' | b'#' | b'?' | b'-' | b'$' | b'!']);
            return if is_special {
                Ok(Source::Special(text.into()))
            } else {
                Err(self.fail_on(&text, "invalid variable name"))
            };
        };
        let Target { name, subscript: own, within } = self.resolve(name);
        let target = Target { name: name.into_owned().into(), subscript: None, within };
        Ok(match subscript.or(own.as_deref()) {
            Some(subscript) if is_all(subscript) => Source::All { target, star: subscript == b"*" },
            subscript => {
                let key = subscript.map(|subscript| self.raw_key(&target, subscript)).transpose()?;
                Source::Item(target, key)
            }
        })
    }

    pub(super) async fn push_parameter(&mut self, parameter: &Parameter, context: Context, out: &mut Buffer) -> Flow {
        let Parameter { name, subscript, indirect, operator, fault } = parameter;
        fault.iter().for_each(|place| notice::bash_fault(place));
        if self.is_seeded
            && name == b"RANDOM"
            && (subscript.is_some() || !matches!(operator, Operator::Default { .. } | Operator::Length))
        {
            notice::bash_fault("an operator on a seeded $RANDOM, for which it draws several numbers");
        }
        let mut source = match subscript {
            None => self.source(name)?,
            Some(word) if is_all(&word.raw) => Source::All { target: self.resolve(name), star: word.raw == b"*" },
            // To measure an item of a variable that is not set, bash does not look at the subscript.
            Some(_)
                if matches!(operator, Operator::Length) && matches!(self.value(&self.resolve(name)), Value::Unset) =>
            {
                Source::Item(self.resolve(name), Some(Key::Index(0)))
            }
            Some(word) => {
                let target = self.resolve(name);
                // In double quotes, bash puts the text of a `$'...'` in its place.
                let text = match &word.parts[..] {
                    [Part::Quoted(text)] if context.is_quoted() && word.raw.starts_with(b"$'") => {
                        if text.iter().any(|byte| b"$`\\[]'\"".contains(byte)) {
                            notice::bash_fault("a `$'…'` as a quoted subscript, whose text it expands again");
                            self.expand_subscript(&target, word).await?
                        } else {
                            text.clone()
                        }
                    }
                    _ => self.expand_subscript(&target, word).await?,
                };
                let key = self.key(&target, &text)?;
                Source::Item(target, Some(key))
            }
        };
        if matches!(&source, Source::Item(target, _) | Source::All { target, .. } if target.subscript.is_some()) {
            notice::bash_fault("a subscript on a reference that has one");
        }
        if *indirect {
            let own = self.variables.get(name).filter(|variable| variable.is(REFERENCE) && subscript.is_none());
            source = match own.and_then(|reference| reference.value.scalar()) {
                Some(_) => {
                    let target = self.resolve(name);
                    let is_plain = target.subscript.is_none() && self.flags(&target) & ARRAY == 0;
                    if !matches!(operator, Operator::None | Operator::Default { .. })
                        && (!is_plain || matches!(operator, Operator::Transform(b'a' | b'A')))
                    {
                        notice::bash_fault("an operator on `${!name}`, where that is a reference to an array");
                    }
                    let subscript = target.subscript.map(|text| [b"[", &text[..], b"]"].concat()).unwrap_or_default();
                    Source::Own(name.clone(), Some(Text::new([&target.name, &subscript[..]].concat())))
                }
                None => self.indirect_source(&source)?,
            };
        }
        let found = match (operator, &source) {
            (Operator::Default { kind, colon, word }, _) => {
                return self.push_default(&source, (*kind, *colon, word), context, out).await;
            }
            (Operator::Names { star }, _) => {
                out.changes += 1;
                let is_listed = |(known, found): &(&[u8], &crate::variables::Variable)| {
                    known.starts_with(name) && self.has_value(found)
                };
                let names = self.variables.sorted().into_iter().filter(is_listed);
                Found::Many { items: names.map(|(name, _)| Text::new(name.to_vec())).collect(), star: *star }
            }
            (Operator::Keys, Source::All { target, star }) => {
                out.changes += 1;
                let keys = self.value(target).pairs().into_iter().map(|(key, _)| Text::new(key));
                if *star && !context.is_quoted() && self.separators().is_empty() {
                    notice::bash_fault("an unquoted `${!name[*]}` while IFS is empty");
                }
                Found::Many { items: keys.collect(), star: *star }
            }
            (Operator::Length, _) => {
                if subscript.is_none() && matches!(source, Source::Item(_, Some(_))) {
                    notice::bash_fault("the length of a reference to an item");
                }
                Found::One(Some(Text::new(digits(self.length(&source)?))))
            }
            _ => self.operate(&source, operator, &mut out.changes).await?,
        };
        self.push_result(&found, (&source, Some(parameter)), context, out);
        Ok(())
    }

    fn length(&self, source: &Source<'_>) -> Flow<usize> {
        let found = match source {
            Source::All { target, .. } | Source::Item(target, Some(_)) => match self.value(target) {
                Value::Unset | Value::Text(_) if self.has(NOUNSET) => {
                    self.unbound(&source.name());
                    return Err(Stop::Abort);
                }
                _ if matches!(source, Source::Item(_, Some(key)) if self.is_bad_key(target, key)) => {
                    return Err(self.fail_on(&source.name(), "bad array subscript"));
                }
                value if matches!(source, Source::All { .. }) => return Ok(value.len()),
                value => {
                    drop(value);
                    self.find(source)
                }
            },
            _ => self.require(source)?,
        };
        Ok(match found {
            Found::Many { items, .. } => items.len(),
            Found::One(None) => 0,
            Found::One(Some(text)) if text.is_ascii() => text.len(),
            Found::One(Some(text)) => characters(&text, self.by_bytes()).count(),
        })
    }

    async fn push_default(
        &mut self,
        source: &Source<'_>,
        (kind, colon, word): (u8, bool, &[Part]),
        context: Context,
        out: &mut Buffer,
    ) -> Flow {
        let found = self.find(source);
        let is_set = match &found {
            Found::One(text) => text.as_ref().is_some_and(|text| !(colon && text.is_empty())),
            Found::Many { items, star } if colon => {
                if matches!(&items[..], [only] if only.is_empty())
                    && !context.is_quoted()
                    && (!out.splits || context.text == Mark::Split)
                {
                    notice::bash_fault("a default for an unquoted list of one empty item, where that is not split");
                }
                let is_joined_by_nothing = *star && (context.is_quoted() || !out.splits) && self.joiner().is_empty();
                if is_joined_by_nothing && !context.is_quoted() && items.len() > 1 {
                    notice::bash_fault("a default for an unquoted `$*`, while IFS is empty");
                }
                items.iter().any(|item| !item.is_empty()) || (items.len() > 1 && !is_joined_by_nothing)
            }
            Found::Many { items, .. } => !items.is_empty(),
        };
        if is_set != (kind == b'+') {
            self.push_result(&found, (source, None), context, out);
            return Ok(());
        }
        let tilde = match context.tilde {
            _ if context.is_quoted() => Tilde::Never,
            Tilde::Never if out.purpose == Purpose::QuotedValue => Tilde::Never,
            Tilde::InValue => Tilde::InValue,
            _ => Tilde::AtStart,
        };
        match (kind, source) {
            (b'-' | b'+', _) => {
                let before = out.len();
                self.expand(word, Context { text: context.result(), tilde }, out).await?;
                let has_quotation = || word.iter().any(|part| matches!(part, Part::Quoted(_) | Part::Double(_)));
                if out.purpose == Purpose::Pattern && out.len() == before && !context.is_quoted() && has_quotation() {
                    notice::bash_fault(EMPTY_QUOTATION);
                }
                if context.is_quoted() && out.purpose != Purpose::Document {
                    out.push(b"", Mark::Quoted);
                }
                Ok(())
            }
            (b'?', _) => {
                let text = self.expand_text(word, tilde).await?;
                let usual = if colon { "parameter null or not set" } else { "parameter not set" };
                let name = source.name();
                self.fail_on(
                    name.strip_prefix(b"$").unwrap_or(&name),
                    if word.is_empty() { usual.into() } else { show(&text) },
                );
                Err(Stop::Fatal)
            }
            (_, Source::Item(target, key)) => {
                drop(found);
                let value = match out.purpose {
                    Purpose::Document => self.expand_assigned(word, out).await?,
                    _ if context.is_quoted() => self.expand_for(Purpose::QuotedValue, word, tilde).await?,
                    _ => self.expand_value(word, tilde).await?,
                };
                self.assign(target, key.clone(), value, false)?;
                self.push_found(&self.find(source), context, out);
                Ok(())
            }
            (_, Source::All { target, star }) if self.flags(target) & ASSOCIATIVE != 0 => {
                // Here the subscript is only a key.
                let key = Key::Name(if *star { b"*" } else { b"@" }.to_vec());
                let item = Source::Item(Target { within: target.within, ..Target::new(&target.name) }, Some(key));
                Box::pin(self.push_default(&item, (kind, colon, word), context, out)).await
            }
            _ => Err(self.fail_on(&source.name(), "cannot assign in this way")),
        }
    }
}
