//! bc's tokens, gathered line by line.

/// Longest first.
const SYMBOLS: [&str; 33] = [
    "++", "--", "+=", "-=", "*=", "/=", "%=", "^=", "==", "!=", "<=", ">=", "&&", "||", "+", "-", "*", "/", "%", "^",
    "=", "<", ">", "!", "(", ")", "[", "]", "{", "}", ",", ";", "\n",
];

const KEYWORDS: [&str; 22] = [
    "auto", "break", "continue", "define", "else", "for", "halt", "ibase", "if", "last", "length", "limits", "obase",
    "print", "quit", "read", "return", "scale", "sqrt", "void", "warranty", "while",
];

pub enum Token {
    /// Also a keyword.
    Symbol(&'static str),
    Name(String),
    Number(Vec<u8>),
    String(Vec<u8>),
    Illegal(u8),
}

#[derive(Default)]
pub struct Lexer {
    pub tokens: Vec<Token>,
    pub lines: usize,
    /// The start of a string, a comment or a number that goes on in the next line.
    unfinished: Vec<u8>,
    open_braces: usize,
}

impl Lexer {
    pub fn is_empty(&self) -> bool {
        self.tokens.is_empty() && self.unfinished.is_empty()
    }

    /// Saves parsing a long function again after each of its lines.
    pub fn may_be_complete(&self) -> bool {
        self.open_braces == 0 && self.unfinished.is_empty() && !self.tokens.is_empty()
    }

    pub fn feed(&mut self, line: &[u8]) {
        let mut text = std::mem::take(&mut self.unfinished);
        text.extend_from_slice(line);
        if !line.is_empty() {
            self.lines += 1;
            text.extend((!line.ends_with(b"\n")).then_some(b'\n'));
        }
        let mut rest = &text[..];
        while let Some(length) = (!text.ends_with(b"\\\n")).then(|| self.token(rest)).flatten() {
            rest = &rest[length..];
        }
        self.unfinished = rest.to_vec();
    }

    /// Gives the length taken, or None if more text is needed.
    fn token(&mut self, text: &[u8]) -> Option<usize> {
        let (token, length) = match text {
            [] => return None,
            [b' ' | b'\t', ..] => return Some(1),
            [b'\\', b'\n', ..] => return Some(2),
            [b'#', ..] => return memchr::memchr(b'\n', text),
            [b'/', b'*', rest @ ..] => return memchr::memmem::find(rest, b"*/").map(|end| end + 4),
            [b'"', rest @ ..] => {
                memchr::memchr(b'"', rest).map(|end| (Token::String(rest[..end].to_vec()), end + 2))?
            }
            [b'0'..=b'9' | b'A'..=b'Z' | b'.', ..] => number(text),
            [b'a'..=b'z', ..] => {
                let length = text.iter().take_while(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_')).count();
                let keyword = KEYWORDS.iter().find(|keyword| keyword.as_bytes() == &text[..length]);
                let name = || Token::Name(String::from_utf8_lossy(&text[..length]).into_owned());
                (keyword.map_or_else(name, |keyword| Token::Symbol(keyword)), length)
            }
            [first, ..] => match SYMBOLS.iter().find(|symbol| text.starts_with(symbol.as_bytes())) {
                Some(symbol) => (Token::Symbol(symbol), symbol.len()),
                None => (Token::Illegal(*first), 1),
            },
        };
        match token {
            Token::Symbol("{") => self.open_braces += 1,
            Token::Symbol("}") => self.open_braces = self.open_braces.saturating_sub(1),
            _ => {}
        }
        self.tokens.push(token);
        Some(length)
    }
}

/// A number can be wrapped as bc prints it. A point alone means `last`.
fn number(text: &[u8]) -> (Token, usize) {
    let (mut digits, mut length) = (Vec::new(), 0);
    loop {
        match text[length..] {
            [b'\\', b'\n', ..] => length += 1,
            [digit @ (b'0'..=b'9' | b'A'..=b'Z'), ..] => digits.push(digit),
            [b'.', ..] if !digits.contains(&b'.') => digits.push(b'.'),
            _ => return (if digits == b"." { Token::Symbol("last") } else { Token::Number(digits) }, length),
        }
        length += 1;
    }
}
