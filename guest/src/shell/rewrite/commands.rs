//! Finds the commands of a script, and the redirections of each.

use super::streams::{self, Redirection};
use super::{Document, ORIGINALS, Scanner};

const OPERATORS: [&str; 12] = ["&>>", "&>", "<<<", "<<-", "<<", "<&", "<>", "<", ">>", ">&", ">|", ">"];

impl Scanner<'_> {
    /// Commands, up to whatever closes the construct that they are in.
    pub fn list(&mut self) {
        let mut piped = false;
        loop {
            self.gap();
            if self.rest.is_empty() || [")", ";;", ";&"].iter().any(|end| self.rest.starts_with(end)) {
                return;
            }
            match self.peek() {
                "}" | "fi" | "done" | "esac" => return,
                word @ ("!" | "do" | "then" | "elif" | "else" | "time") => self.copy(word.len()),
                "coproc" => self.nested(Self::coprocess),
                "" if self.accept("||") => piped = false,
                "" if self.accept("|&") || self.accept("|") => piped = true,
                "" if self.accept(";") || (!self.rest.starts_with("&>") && self.accept("&")) => piped = false,
                _ => self.nested(|scanner| scanner.command(std::mem::take(&mut piped))),
            }
        }
    }

    fn command(&mut self, piped: bool) {
        let start = self.out.len();
        let first = self.peek();
        let closer = match first {
            "" if self.rest.starts_with("((") => return self.arithmetic(),
            "" if self.accept("(") => self.body(")"),
            "{" => self.opened(first).body("}"),
            "if" => self.opened(first).body("fi"),
            "while" | "until" => self.opened(first).body("done"),
            "for" | "select" => self.opened(first).loop_head().body("done"),
            "case" => self.opened(first).cases(),
            "[[" => return self.condition(),
            _ if self.at_function() => return self.function(),
            _ => return self.simple(piped),
        };
        // `select` can only read bashkit's own input.
        if !closer || first == "select" {
            return;
        }
        let looks_back = || self.out[start..].contains("PIPESTATUS") || self.out[start..].contains("$_");
        if ["while", "until", "for"].contains(&first) && !looks_back() {
            self.out.insert_str(start, "{ __turn $? && :; ");
            self.out.push_str("; }");
        }
        let mut end = self.out.len();
        let mut redirections = Vec::new();
        let text_end = end;
        loop {
            self.blanks();
            let Some(redirection) = self.redirection(end) else { break };
            redirections.push(redirection);
            end = self.out.len();
        }
        if let Some(respelled) = streams::compound(&self.out[start..text_end], redirections, piped) {
            self.out.replace_range(start..end, &respelled);
        }
    }

    /// bashkit drops the quotes of a script inside `(( ))`.
    fn arithmetic(&mut self) {
        let start = self.out.len();
        self.parentheses();
        let expression = self.out[start + 2..].strip_suffix("))");
        if let Some(expression) = expression.filter(|text| text.contains("$(") || text.contains('`')) {
            let respelled = format!("let \" {expression}\"");
            self.out.replace_range(start.., &respelled);
        }
    }

    /// Its input is a pipe of bashkit's, so it stays as it was written.
    fn coprocess(&mut self) {
        let (source, start) = (self.rest, self.out.len());
        self.opened("coproc");
        if self.rest[self.peek().len()..].trim_start().starts_with('{') {
            self.opened(self.peek());
        }
        self.command(false);
        self.out.replace_range(start.., &source[..source.len() - self.rest.len()]);
    }

    fn opened(&mut self, word: &str) -> &mut Self {
        self.copy(word.len());
        self.blanks();
        self
    }

    fn body(&mut self, closer: &str) -> bool {
        self.list();
        self.accept(closer)
    }

    fn loop_head(&mut self) -> &mut Self {
        if self.rest.starts_with("((") {
            self.parentheses();
            return self;
        }
        self.word();
        self.gap();
        if self.peek() == "in" {
            while self.at_word() && !self.rest.starts_with('#') {
                self.argument();
                self.blanks();
            }
        }
        self
    }

    fn cases(&mut self) -> bool {
        self.word();
        self.gap();
        self.accept("in");
        loop {
            self.gap();
            if self.peek() == "esac" {
                return self.accept("esac");
            }
            self.accept("(");
            while {
                self.blanks();
                self.word();
                self.blanks();
                self.accept("|")
            } {}
            if !self.accept(")") {
                return false;
            }
            self.list();
            let _ = self.accept(";;&") || self.accept(";;") || self.accept(";&");
        }
    }

    fn condition(&mut self) {
        while !self.rest.is_empty() && self.peek() != "]]" {
            if self.at_word() {
                self.word();
            } else {
                self.copy_char();
            }
        }
        self.accept("]]");
    }

    fn at_function(&self) -> bool {
        let name = self.peek();
        let after = self.rest[name.len()..].trim_start_matches([' ', '\t']);
        let has_parentheses = after.strip_prefix('(').is_some_and(|rest| rest.trim_start().starts_with(')'));
        name == "function" || (has_parentheses && !name.is_empty() && !name.contains(['=', '$', '"', '\'']))
    }

    fn function(&mut self) {
        let (source, start) = (self.rest, self.out.len());
        if self.peek() == "function" {
            self.opened("function");
        }
        self.opened(self.peek());
        if self.accept("(") {
            self.blanks();
            self.accept(")");
        }
        self.gap();
        self.nested(|scanner| scanner.command(false));
        let (written, respelled) = (source[..source.len() - self.rest.len()].trim_end(), self.out[start..].trim_end());
        if written != respelled {
            ORIGINALS.with_borrow_mut(|originals| originals.insert(respelled.to_owned(), written.to_owned()));
        }
    }

    fn simple(&mut self, piped: bool) {
        let (start, unread) = (self.out.len(), self.rest.len());
        let (mut end, mut words, mut redirections) = (start, Vec::new(), Vec::new());
        let mut named = false;
        loop {
            self.blanks();
            if let Some(redirection) = self.redirection(end) {
                redirections.push(redirection);
            } else if self.at_word() && !self.rest.starts_with('#') {
                named |= !streams::is_assignment(self.peek());
                if named {
                    self.argument();
                } else {
                    self.word();
                }
                words.push(end..self.out.len());
            } else {
                break;
            }
            end = self.out.len();
        }
        let mut words: Vec<&str> = words.into_iter().map(|word| &self.out[word]).collect();
        let is_alone = self.out[..start].trim_end().ends_with("$(") || (start == 0 && self.depth > 1);
        if is_alone && words.is_empty() && matches!(&redirections[..], [only] if only.operator == "<") {
            words.push("cat");
        }
        if let Some(respelled) = streams::simple(&words, redirections, piped) {
            self.out.replace_range(start..end, &respelled);
        }
        if self.rest.len() == unread {
            self.copy_char();
        }
    }

    /// The blanks that have been copied since `from` stay with it, as they may hold a line break.
    fn redirection(&mut self, from: usize) -> Option<Redirection> {
        let word = self.peek();
        let is_variable = word.starts_with('{') && word.ends_with('}');
        let descriptor = if is_variable || word.bytes().all(|byte| byte.is_ascii_digit()) { word } else { "" };
        let after = &self.rest[descriptor.len()..];
        let operator = OPERATORS.into_iter().find(|operator| after.starts_with(operator))?;
        if after.starts_with("<(") || after.starts_with(">(") || (operator.starts_with('&') && !descriptor.is_empty()) {
            return None;
        }
        let mut blanks = self.out[from..].to_owned();
        self.copy(descriptor.len() + operator.len());
        let before = self.out.len();
        self.blanks();
        blanks.push_str(&self.out[before..]);
        let start = self.out.len();
        self.word();
        let target = self.out[start..].to_owned();
        if operator == "<<" || operator == "<<-" {
            let delimiter = target.replace(['\'', '"', '\\'], "");
            self.documents.push(Document { expands: delimiter == target, delimiter, strips_tabs: operator == "<<-" });
        }
        Some(Redirection { blanks, descriptor: descriptor.to_owned(), operator, target })
    }
}
