//! Respells a script where bashkit would run it otherwise than bash does. Every script passes through here, and keeps
//! its line numbers.
//!
//! The scanner finds only where commands, words and redirections begin and end. It accepts anything, and copies what it
//! does not understand, so syntax errors remain bashkit's to report.

mod arrays;
mod braces;
mod commands;
mod streams;
mod words;

use std::cell::RefCell;
use std::collections::BTreeMap;

/// bashkit refuses a script that nests deeper.
const MAX_DEPTH: usize = 200;

thread_local! {
    /// What the author wrote, for each function that was respelled.
    static ORIGINALS: RefCell<BTreeMap<String, String>> = const { RefCell::new(BTreeMap::new()) };
}

pub fn rewrite(script: &str) -> String {
    Scanner::new(script, 0).script()
}

/// A function's definition as it was written, which is the form to store.
pub fn original(definition: &str) -> String {
    let definition = definition.trim_end();
    ORIGINALS.with_borrow(|originals| originals.get(definition).map_or(definition, String::as_str).to_owned())
}

struct Document {
    delimiter: String,
    strips_tabs: bool,
    expands: bool,
}

struct Scanner<'a> {
    rest: &'a str,
    out: String,
    /// Here-documents whose text starts after the next line break.
    documents: Vec<Document>,
    depth: usize,
}

impl<'a> Scanner<'a> {
    fn new(source: &'a str, depth: usize) -> Self {
        Self { rest: source, out: String::with_capacity(source.len()), documents: Vec::new(), depth }
    }

    fn script(mut self) -> String {
        while !self.rest.is_empty() {
            self.list();
            self.copy_char();
        }
        self.out
    }

    fn copy(&mut self, length: usize) {
        let (copied, rest) = self.rest.split_at(length.min(self.rest.len()));
        self.out.push_str(copied);
        self.rest = rest;
    }

    fn copy_char(&mut self) {
        self.copy(self.rest.chars().next().map_or(0, char::len_utf8));
    }

    fn accept(&mut self, text: &str) -> bool {
        let found = self.rest.starts_with(text);
        if found {
            self.copy(text.len());
        }
        found
    }

    fn nested(&mut self, scan: impl FnOnce(&mut Self)) {
        if self.depth >= MAX_DEPTH {
            return self.copy(self.rest.len());
        }
        self.depth += 1;
        scan(self);
        self.depth -= 1;
    }

    fn blanks(&mut self) {
        while self.accept(" ") || self.accept("\t") || self.accept("\\\n") {}
    }

    /// Blanks, comments and line breaks, with the here-documents that follow them.
    fn gap(&mut self) {
        loop {
            self.blanks();
            if self.rest.starts_with('#') {
                self.copy(self.rest.find('\n').unwrap_or(self.rest.len()));
            }
            if !self.accept("\n") {
                return;
            }
            for document in std::mem::take(&mut self.documents) {
                self.document(&document);
            }
        }
    }

    fn document(&mut self, document: &Document) {
        let is_last = |line: &str| {
            let line = if document.strips_tabs { line.trim_start_matches('\t') } else { line };
            line.strip_suffix('\n').unwrap_or(line) == document.delimiter
        };
        let length = self.rest.split_inclusive('\n').take_while(|line| !is_last(line)).map(str::len).sum();
        let (text, rest) = self.rest.split_at(length);
        if document.expands {
            let mut inner = Scanner::new(text, self.depth + 1);
            while !inner.rest.is_empty() {
                inner.expansion_or_char();
            }
            self.out.push_str(&inner.out);
        } else {
            self.out.push_str(text);
        }
        self.rest = rest;
        self.copy(rest.split_inclusive('\n').next().map_or(0, str::len));
    }
}
