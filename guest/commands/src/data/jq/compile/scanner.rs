//! The tokens of a filter. Strings are read by the parser, because they can hold further filters.

/// Longest first.
const SYMBOLS: [&str; 14] = ["?//", "//=", "|=", "+=", "-=", "*=", "/=", "%=", "==", "!=", "<=", ">=", "//", ".."];

pub struct Scanner {
    source: std::rc::Rc<str>,
    pub file: String,
    pub at: usize,
}

fn starts_name(byte: &u8) -> bool {
    byte.is_ascii_alphabetic() || *byte == b'_'
}

pub fn is_name(token: &str) -> bool {
    token.as_bytes().first().is_some_and(starts_name)
}

pub fn is_number(token: &str) -> bool {
    token.strip_prefix('.').unwrap_or(token).starts_with(|c: char| c.is_ascii_digit())
}

impl Scanner {
    pub fn new(source: &str, file: &str) -> Self {
        Self { source: source.into(), file: file.to_owned(), at: 0 }
    }

    pub fn rest(&self) -> &str {
        &self.source[self.at..]
    }

    pub fn line(&self) -> usize {
        1 + self.source[..self.at].matches('\n').count()
    }

    fn skip_space(&mut self) {
        loop {
            self.at = self.source.len() - self.rest().trim_ascii_start().len();
            if !self.rest().starts_with('#') {
                return;
            }
            // An odd number of backslashes carries a comment on to the next line.
            for line in self.source[self.at..].split_inclusive('\n') {
                self.at += line.len();
                if line.trim_end_matches(['\n', '\r']).bytes().rev().take_while(|&byte| byte == b'\\').count() % 2 == 0
                {
                    break;
                }
            }
        }
    }

    /// The next token, which is empty at the end.
    pub fn peek(&mut self) -> &str {
        self.skip_space();
        let rest = self.rest();
        let length = match rest.as_bytes() {
            _ if is_number(rest) => number_length(rest),
            [b'.', second, ..] if starts_name(second) => 1 + word_length(&rest[1..]),
            [b'$' | b'@', second, ..] if starts_name(second) => 1 + name_length(&rest[1..]),
            _ if is_name(rest) => name_length(rest),
            _ => match SYMBOLS.iter().find(|symbol| rest.starts_with(**symbol)) {
                Some(symbol) => symbol.len(),
                None => rest.chars().next().map_or(0, char::len_utf8),
            },
        };
        &rest[..length]
    }

    pub fn take(&mut self) -> String {
        let token = self.peek().to_owned();
        self.at += token.len();
        token
    }

    pub fn eat(&mut self, token: &str) -> bool {
        let found = self.peek() == token;
        if found {
            self.at += token.len();
        }
        found
    }

    pub fn expect(&mut self, token: &str) -> Result<(), String> {
        if self.eat(token) { Ok(()) } else { Err(self.unexpected(&format!(", expecting '{token}'"))) }
    }

    pub fn unexpected(&mut self, hint: &str) -> String {
        let found = match self.peek() {
            "" => "end of file".to_owned(),
            token => format!("'{token}'"),
        };
        self.error(self.at, &format!("syntax error, unexpected {found}{hint}"))
    }

    /// The message, with the line of the filter and a mark under the place.
    pub fn error(&self, at: usize, message: &str) -> String {
        let before = &self.source[..at];
        let start = before.rfind('\n').map_or(0, |end| end + 1);
        let (line, column) = (1 + before.matches('\n').count(), 1 + before[start..].chars().count());
        let text = self.source[start..].lines().next().unwrap_or_default();
        let indent = " ".repeat(column - 1);
        format!("{message} at {}, line {line}, column {column}:\n    {text}\n    {indent}^", self.file)
    }
}

fn word_length(text: &str) -> usize {
    text.bytes().take_while(|byte| starts_name(byte) || byte.is_ascii_digit()).count()
}

/// With any `module::` before it.
fn name_length(text: &str) -> usize {
    let mut length = word_length(text);
    while let Some(rest) = text[length..].strip_prefix("::").filter(|rest| is_name(rest)) {
        length += 2 + word_length(rest);
    }
    length
}

fn number_length(text: &str) -> usize {
    let digits = |from: usize| from + text[from..].bytes().take_while(u8::is_ascii_digit).count();
    let whole = digits(0);
    let mantissa = if text[whole..].starts_with('.') { digits(whole + 1) } else { whole };
    match &text.as_bytes()[mantissa..] {
        [b'e' | b'E', b'+' | b'-', b'0'..=b'9', ..] => digits(mantissa + 2),
        [b'e' | b'E', b'0'..=b'9', ..] => digits(mantissa + 1),
        _ => mantissa,
    }
}
