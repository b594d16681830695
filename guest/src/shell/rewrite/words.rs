//! Finds the end of a word, and the scripts inside it.

use super::{Scanner, arrays, braces};

pub const ENDS_WORD: [char; 10] = [' ', '\t', '\n', ';', '&', '|', '(', ')', '<', '>'];

impl<'a> Scanner<'a> {
    /// The next word as far as it is plain, to compare with reserved words.
    pub fn peek(&self) -> &'a str {
        self.rest.split(ENDS_WORD).next().unwrap_or("")
    }

    pub fn at_word(&self) -> bool {
        self.rest.starts_with(|c| !ENDS_WORD.contains(&c)) || self.at_process_substitution()
    }

    fn at_process_substitution(&self) -> bool {
        self.rest.starts_with("<(") || self.rest.starts_with(">(")
    }

    /// Gives the places in the word of its unquoted braces and commas.
    pub fn word(&mut self) -> Vec<usize> {
        let (start, mut marks) = (self.out.len(), Vec::new());
        loop {
            let so_far = &self.out[start..];
            if self.at_process_substitution() {
                self.copy(2);
                self.nested(Self::substitution);
            } else if self.rest.starts_with('(') && so_far.ends_with('=') {
                self.nested(Self::array);
            } else if self.rest.starts_with('(') && so_far.ends_with(['?', '*', '+', '@', '!']) {
                self.nested(Self::parentheses);
            } else if !self.at_word() {
                return marks;
            } else {
                if self.rest.starts_with(['{', ',', '}']) {
                    marks.push(so_far.len());
                }
                self.quotation_or_char();
            }
        }
    }

    /// A word in a place where braces expand.
    pub fn argument(&mut self) {
        let start = self.out.len();
        let marks = self.word();
        if let Some(words) = braces::expand_if_large(&self.out[start..], &marks) {
            self.out.replace_range(start.., &words);
        }
    }

    fn quotation_or_char(&mut self) {
        if self.accept("'") {
            self.copy(self.rest.find('\'').map_or(self.rest.len(), |end| end + 1));
        } else if self.accept("$'") {
            while !self.rest.is_empty() && !self.accept("'") {
                self.accept("\\");
                self.copy_char();
            }
        } else if self.accept("\"") {
            while !self.rest.is_empty() && !self.accept("\"") {
                self.expansion_or_char();
            }
        } else {
            self.expansion_or_char();
        }
    }

    pub fn expansion_or_char(&mut self) {
        if self.rest.starts_with("$((") {
            self.copy(1);
            self.nested(Self::parentheses);
        } else if self.accept("$(") {
            self.nested(Self::substitution);
        } else if self.accept("${") {
            self.nested(Self::parameter);
        } else if self.accept("`") {
            self.nested(Self::backquotes);
        } else {
            self.accept("\\");
            self.copy_char();
        }
    }

    fn substitution(&mut self) {
        self.list();
        self.accept(")");
    }

    fn parameter(&mut self) {
        while !self.rest.is_empty() && !self.accept("}") {
            self.quotation_or_char();
        }
    }

    fn backquotes(&mut self) {
        let mut escaped = false;
        let is_end = |c| {
            let was_escaped = std::mem::replace(&mut escaped, false);
            escaped = c == '\\' && !was_escaped;
            c == '`' && !was_escaped
        };
        let (script, rest) = self.rest.split_at(self.rest.find(is_end).unwrap_or(self.rest.len()));
        // These escapes are undone before the script is read, so its quotes may not be what they seem.
        if ["\\`", "\\\\", "\\\"", "\\$"].iter().any(|escape| script.contains(escape)) {
            self.out.push_str(script);
        } else {
            self.out.push_str(&Scanner::new(script, self.depth).script());
        }
        self.rest = rest;
        self.accept("`");
    }

    /// Arithmetic, or an extended pattern.
    pub fn parentheses(&mut self) {
        let mut open = 0;
        while !self.rest.is_empty() {
            open += i32::from(self.rest.starts_with('(')) - i32::from(self.rest.starts_with(')'));
            self.quotation_or_char();
            if open == 0 {
                return;
            }
        }
    }

    fn array(&mut self) {
        self.copy(1);
        self.gap();
        while self.at_word() {
            let start = self.out.len();
            self.argument();
            if let Some(item) = arrays::respell_item(&self.out[start..]) {
                self.out.replace_range(start.., &item);
            }
            self.gap();
        }
        self.accept(")");
    }
}
