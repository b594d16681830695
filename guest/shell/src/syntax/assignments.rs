//! The grammar of assignments, and of an array's list.

use super::parser::{Parsed, Parser, SyntaxError};
use super::words::{End, Mode, name_length, subscript_end};
use super::{Assignment, Element, Word};

impl Parser {
    /// `[subscript]=` or `[subscript]+=`, and whether it was the latter.
    fn key(&mut self) -> Parsed<Option<(Word, bool)>> {
        let rest = self.rest();
        let after = subscript_end(rest).map(|end| &rest[end..]);
        if !after.is_some_and(|after| after.starts_with(b"=") || after.starts_with(b"+=")) {
            return Ok(None);
        }
        let (subscript, append) = (self.subscript()?, self.eat("+"));
        if self.eat("=") { Ok(Some((subscript, append))) } else { Err(self.unexpected()) }
    }

    pub(super) fn assignment(&mut self) -> Parsed<Option<Assignment>> {
        let (start, length) = (self.at, name_length(self.rest()));
        if length == 0 {
            return Ok(None);
        }
        self.at += length;
        let (subscript, append) = match self.key()? {
            Some((subscript, append)) => (Some(subscript), append),
            None if self.eat("=") => (None, false),
            None if self.eat("+=") => (None, true),
            None => {
                self.at = start;
                return Ok(None);
            }
        };
        let mut value = self.word_here(End::Word)?;
        if value.raw.is_empty() {
            self.list_after(&mut value)?;
        }
        Ok(Some(Assignment { name: self.text[start..start + length].to_vec(), subscript, append, value }))
    }

    pub(super) fn list_after(&mut self, word: &mut Word) -> Parsed<()> {
        if !self.eat("(") {
            return Ok(());
        }
        let elements = self.elements()?;
        if !self.eat(")") {
            let is_in_list = self.peek().is_some();
            return Err(SyntaxError { is_in_list, ..if is_in_list { self.unexpected() } else { self.unclosed(b')') } });
        }
        let spell = |element: &Element| match &element.key {
            Some((key, append)) => {
                [&b"["[..], &key.raw, if *append { b"]+=" } else { b"]=" }, &element.value.raw].concat()
            }
            None => element.value.raw.clone(),
        };
        let spelled = [b"(", &elements.iter().map(spell).collect::<Vec<_>>().join(&b' ')[..], b")"].concat();
        word.raw.extend(&spelled);
        // With more after it, as in `a=(b)c`, it is only text.
        let more = self.word_here(End::Word)?;
        if more.parts.is_empty() {
            word.list = Some(elements);
        } else {
            word.parts.extend(self.inner(spelled).parts(Mode::Plain, End::Text)?.into_iter().chain(more.parts));
            word.raw.extend(more.raw);
        }
        Ok(())
    }

    fn elements(&mut self) -> Parsed<Vec<Element>> {
        let mut elements = Vec::new();
        loop {
            self.skip_lines();
            let key = self.key()?;
            let value = self.word_here(End::Word)?;
            if key.is_none() && value.raw.is_empty() {
                return Ok(elements);
            }
            elements.push(Element { key, value: Word { is_assignment: false, ..value } });
        }
    }

    /// The whole text as what stands between the parentheses of an array's assignment.
    pub fn all_elements(&mut self) -> Parsed<Vec<Element>> {
        let elements = self.elements()?;
        if self.peek().is_none() { Ok(elements) } else { Err(self.unexpected()) }
    }
}
