//! Expands subscripts. A key is a word. An index is read as the text of `$((...))` is, so single quotes and most
//! backslashes stay in it, and the evaluator refuses them.

use super::Tilde;
use crate::options::ASSOC_EXPAND_ONCE;
use crate::quoting::push_guarded;
use crate::state::{Flow, Shell, abort};
use crate::syntax::{Part, Word};
use crate::text::Bytes;
use crate::variables::{ASSOCIATIVE, Target, split_subscript};
use sys::notice;

/// What a second expansion of a subscript would act on.
const SUBSCRIPT_BYTES: &[u8] = b"\\$`'\"[]~";

impl Shell {
    /// For a subscript that the script has written after a name.
    pub async fn expand_subscript(&mut self, target: &Target<'_>, word: &Word) -> Flow<Bytes> {
        // The parser has read it as a key. Without these bytes, that comes to the same as an index.
        let reads_alike = !word.has_bracket() && !word.raw.iter().any(|byte| matches!(byte, b'\'' | b'\\'));
        if self.flags(target) & ASSOCIATIVE != 0 {
            return self.expand_text(&word.parts, Tilde::AtStart).await;
        } else if reads_alike {
            return self.expand_text(&word.parts, Tilde::Never).await;
        }
        let parts = self.parser(&word.raw).whole_expression();
        self.expand_quoted(&parts).await
    }

    /// For a subscript that is found in a value.
    pub fn expand_found_subscript(&mut self, target: &Target<'_>, text: &[u8]) -> Flow<Bytes> {
        if !text.iter().any(|byte| b"\\$`'\"~".contains(byte)) {
            return Ok(text.to_vec());
        }
        let mut parser = self.parser(text);
        parser.is_value = true;
        if self.flags(target) & ASSOCIATIVE == 0 {
            let parts = parser.whole_expression();
            return self.at_once(async |shell| shell.expand_quoted(&parts).await);
        }
        let Ok(parts) = parser.whole_word() else {
            notice::lenient("a key whose quotes do not balance, where it is expanded a second time");
            return Ok(text.to_vec());
        };
        self.at_once(async |shell| shell.expand_text(&parts, Tilde::AtStart).await)
    }

    /// With its brackets. What is quoted or expanded in it is kept from the second expansion.
    pub(super) async fn guard_subscript(&mut self, parts: &[Part]) -> Flow<Bytes> {
        let mut text = b"[".to_vec();
        for part in parts {
            if let Part::Text(written) = part {
                // bash guards these as well, and then refuses the backslashes in an index.
                if written.iter().any(|byte| matches!(byte, b'[' | b'~')) {
                    notice::bash_fault("a subscript or a `~` inside a subscript, in arithmetic that is expanded first");
                }
                push_guarded(&mut text, written, b"$");
            } else {
                let expanded = self.expand_text(std::slice::from_ref(part), Tilde::Never).await?;
                push_guarded(&mut text, &expanded, SUBSCRIPT_BYTES);
            }
        }
        text.push(b']');
        Ok(text)
    }

    /// For an operand of `[[` that is a name or an expression.
    pub async fn expand_operand(&mut self, word: &Word) -> Flow<Bytes> {
        if !word.has_bracket() {
            return self.expand_text(&word.parts, Tilde::AtStart).await;
        }
        let parts = self.parser(&word.raw).whole_operand().map_err(|error| abort(self.fail(error.message)))?;
        self.expand_text(&parts, Tilde::AtStart).await
    }

    /// Whether the word is written as an item of an associative array.
    pub fn names_key(&self, word: &Word) -> bool {
        matches!(split_subscript(&word.raw), Some((name, Some(_))) if self.flags(&self.resolve(name)) & ASSOCIATIVE != 0)
    }

    /// Such a word for `unset`, which then finds the key as it is after this one expansion.
    pub async fn expand_item_name(&mut self, word: &Word) -> Flow<Bytes> {
        let (name, subscript) = split_subscript(&word.raw).unwrap_or_default();
        let parts =
            self.parser(subscript.unwrap_or_default()).whole_word().map_err(|error| self.fail(error.message))?;
        let (key, mut text) = (self.expand_text(&parts, Tilde::Never).await?, [name, b"["].concat());
        if key.iter().any(u8::is_ascii_whitespace) && !word.raw.iter().any(|byte| b"\"'\\".contains(byte)) {
            notice::lenient("a key with a space in it unless it is quoted");
        }
        push_guarded(&mut text, &key, if self.has(ASSOC_EXPAND_ONCE) { b"" } else { SUBSCRIPT_BYTES });
        text.push(b']');
        Ok(text)
    }
}
