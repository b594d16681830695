//! How a list is joined where a word is not split. That should be by spaces for `@`, and by the first character of
//! `IFS` for `*`. This file has the places where bash does otherwise.
//!
//! In a here-document, bash also leaves what joins a `*` unquoted. That shows once the document holds an `@` as well:
//! it is then split into fields, which are joined again by spaces.

use super::buffer::{Buffer, Mark, Purpose, Separators};
use super::parameters::{Found, Source};
use super::{Context, QUOTED, Tilde};
use crate::state::{Flow, Shell};
use crate::syntax::{Operator, Parameter, Part};
use crate::text::{Bytes, Text};

/// Whether what `operator` has made of an `@` is joined by `IFS`.
fn joins_as_star(purpose: Purpose, operator: &Operator, context: Context) -> bool {
    match (purpose, operator) {
        (Purpose::Item, _) => context.text != Mark::Split,
        (Purpose::Other | Purpose::Pattern | Purpose::Document, _) | (_, Operator::None) => false,
        (Purpose::QuotedValue, _) | (_, Operator::Remove { .. } | Operator::Transform(_) | Operator::Names { .. }) => {
            true
        }
        (Purpose::Value, _) => context.is_quoted(),
    }
}

/// Whether bash joins or splits an unquoted list here by no rule that is worth following.
fn is_garbled(
    separators: &[u8],
    (items, star): (&[Text], bool),
    operator: &Operator,
    context: Context,
    out: &Buffer,
) -> bool {
    let (is_changed, is_default) =
        (!matches!(operator, Operator::None | Operator::Keys | Operator::Names { .. }), context.text == Mark::Split);
    let is_assigned = out.purpose == Purpose::Value && context.tilde == Tilde::InValue;
    match (separators, star) {
        ([b' ', ..], _) => false,
        ([], true) if out.splits => matches!(operator, Operator::Remove { .. }),
        ([], true) => !is_assigned && (is_changed || out.purpose != Purpose::Other),
        ([], false) => is_changed,
        (_, true) => false,
        _ if items.iter().all(|item| !item.is_empty() && !item.iter().any(|byte| separators.contains(byte)))
            && !is_default =>
        {
            false
        }
        (_, false) if is_default => is_changed || separators.contains(&b' '),
        (_, false) => is_changed && !out.splits && out.purpose != Purpose::Value,
    }
}

impl Shell {
    pub async fn expand_document(&mut self, parts: &[Part]) -> Flow<Bytes> {
        let mut buffer = Buffer::with_purpose(Purpose::Document);
        self.expand(parts, QUOTED, &mut buffer).await?;
        if !buffer.has_list || buffer.is_whole() {
            return Ok(buffer.into_text());
        }
        let text = self.separators();
        let separators = Separators { text: if text.is_empty() { b" " } else { &text }, by_bytes: self.by_bytes() };
        Ok(buffer.fields(&separators, false).into_iter().map(|field| field.text).collect::<Vec<_>>().join(&b' '))
    }

    /// The word of a `${name=word}` that stands in the document `out`.
    pub(super) async fn expand_assigned(&mut self, parts: &[Part], out: &mut Buffer) -> Flow<Bytes> {
        let mut buffer = Buffer::with_purpose(Purpose::Document);
        self.expand(parts, QUOTED, &mut buffer).await?;
        out.has_list |= buffer.has_list;
        Ok(buffer.into_text())
    }

    /// As `push_found`, with these exceptions. `changed` is the parameter, if its operator has made `found`.
    pub(super) fn push_result(
        &self,
        found: &Found,
        (source, changed): (&Source<'_>, Option<&Parameter>),
        context: Context,
        out: &mut Buffer,
    ) {
        let operator = changed.map_or(&Operator::None, |changed| &changed.operator);
        if let Found::Many { items, star } = found
            && items.len() > 1
            && !context.is_quoted()
            && is_garbled(&self.separators(), (items, *star), operator, context, out)
        {
            sys::notice::bash_fault("an unquoted list in this place, while IFS does not start with a space");
        }
        let items = match found {
            Found::Many { items, star: true } if out.purpose == Purpose::Document => items,
            Found::Many { items, star: false }
                if joins_as_star(out.purpose, operator, context) && !self.joiner().is_empty() =>
            {
                return self.push_found(&Found::Many { items: items.clone(), star: true }, context, out);
            }
            _ => return self.push_found(found, context, out),
        };
        let (space, is_array) = (b" ".to_vec(), !matches!(source, Source::Special(_)));
        let (item_mark, joiner, joiner_mark) = match operator {
            Operator::None if is_array => return self.push_found(found, context, out),
            Operator::None => (Mark::Split, space, Mark::Split),
            Operator::Replace { .. } | Operator::Case { .. } | Operator::Names { .. } => {
                (Mark::Quoted, self.joiner(), Mark::Split)
            }
            _ if !is_array && changed.is_some_and(|changed| changed.indirect) => (Mark::Quoted, space, Mark::Quoted),
            _ => (Mark::Quoted, space, Mark::Split),
        };
        for (index, item) in items.iter().enumerate() {
            out.add(if index > 0 { &joiner } else { b"" }, joiner_mark);
            out.add(item, item_mark);
        }
    }
}
