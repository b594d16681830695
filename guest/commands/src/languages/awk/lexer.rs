//! Splits a program into tokens.

use super::number;
use sys::common::Failure;
use sys::common::pattern::escaped_byte;

#[derive(Clone, PartialEq)]
pub enum Token {
    Number(f64),
    String(Vec<u8>),
    Regex(Vec<u8>),
    Name(String),
    /// A name with `(` right after it.
    Call(String),
    /// A keyword, an operator, punctuation or a line break.
    Symbol(&'static str),
    End,
}

const KEYWORDS: &str = "BEGIN END BEGINFILE ENDFILE function func if else while for do break continue next nextfile \
                        exit return delete getline print printf in switch case default";
/// Each comes before its own prefixes.
const OPERATORS: &str = "**= ** ++ -- += -= *= /= %= ^= == != <= >= && || !~ >> |& \
                         { } ( ) [ ] ; , + - * / % ^ ! < > | ? : ~ $ = @";

/// Shows the line, and marks the place.
pub fn syntax_error(source: &str, offset: usize, message: &str) -> Failure {
    /// On each side of the place.
    const SHOWN: usize = 80;
    let before = &source[..source.floor_char_boundary(offset)];
    let start = before.rfind('\n').map_or(0, |at| at + 1).max(before.ceil_char_boundary(offset.saturating_sub(SHOWN)));
    let number = before.matches('\n').count() + 1;
    let line = source[start..source.floor_char_boundary(offset + SHOWN)].lines().next().unwrap_or_default();
    let indent = " ".repeat(before[start..].chars().count());
    Failure::Status(1, format!("line {number}: syntax error: {message}\n  {line}\n  {indent}^"))
}

/// Each token comes with its offset. The last is `End`.
pub fn tokens(source: &str) -> Result<Vec<(Token, usize)>, Failure> {
    let mut tokens: Vec<(Token, usize)> = Vec::new();
    let mut at = 0;
    while at < source.len() {
        let rest = &source[at..];
        let previous = tokens.last().map(|(token, _)| token);
        let continues = matches!(previous, Some(Token::Symbol("," | "{" | "&&" | "||" | "?" | ":" | "do" | "else")));
        at += match rest.as_bytes() {
            [b' ' | b'\t' | b'\r', ..] => 1,
            [b'\n', ..] if continues => 1,
            [b'\\', b'\n', ..] => 2,
            [b'\\', b'\r', b'\n', ..] => 3,
            [b'#', ..] => rest.find('\n').unwrap_or(rest.len()),
            _ => {
                let (token, length) = token(rest, previous).map_err(|message| syntax_error(source, at, message))?;
                tokens.push((token, at));
                length
            }
        };
    }
    tokens.push((Token::End, source.trim_end().len()));
    Ok(tokens)
}

fn token(rest: &str, previous: Option<&Token>) -> Result<(Token, usize), &'static str> {
    let after_operand = match previous {
        Some(Token::Symbol(symbol)) => matches!(*symbol, ")" | "]" | "++" | "--"),
        other => other.is_some(),
    };
    let bytes = rest.as_bytes();
    Ok(match bytes {
        [b'\n', ..] => (Token::Symbol("\n"), 1),
        [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => {
            let (value, length) = number::any_base(bytes);
            (Token::Number(value), length)
        }
        [b'"', ..] => {
            let end = closing(bytes, b'"').ok_or("unterminated string")?;
            (Token::String(unescape(&bytes[1..end])), end + 1)
        }
        [b'/', ..] if !after_operand => {
            let end = closing(bytes, b'/').ok_or("unterminated regular expression")?;
            (Token::Regex(bytes[1..end].to_vec()), end + 1)
        }
        [b'a'..=b'z' | b'A'..=b'Z' | b'_', ..] => {
            let word = &rest[..bytes.iter().take_while(|byte| byte.is_ascii_alphanumeric() || **byte == b'_').count()];
            let token = match KEYWORDS.split(' ').find(|keyword| *keyword == word) {
                Some(keyword) => Token::Symbol(keyword),
                None if bytes.get(word.len()) == Some(&b'(') => Token::Call(word.to_owned()),
                None => Token::Name(word.to_owned()),
            };
            (token, word.len())
        }
        _ => {
            let operator = OPERATORS.split(' ').find(|operator| rest.starts_with(operator));
            operator.map(|operator| (Token::Symbol(operator), operator.len())).ok_or("unexpected character")?
        }
    })
}

/// Where the string or regular expression that `text` starts with ends. A slash in brackets ends nothing.
fn closing(text: &[u8], delimiter: u8) -> Option<usize> {
    let (mut at, mut brackets) = (1, 0);
    loop {
        at += match &text[at..] {
            [] | [b'\n', ..] => return None,
            [b'\\', _, ..] => 2,
            [byte, ..] if *byte == delimiter && brackets == 0 => return Some(at),
            [b'[', rest @ ..] if delimiter == b'/' && (brackets == 0 || rest.starts_with(b":")) => {
                brackets += 1;
                match rest {
                    [b'^', b']', ..] => 3,
                    [b']', ..] => 2,
                    _ => 1,
                }
            }
            [b']', ..] if brackets > 0 => {
                brackets -= 1;
                1
            }
            _ => 1,
        };
    }
}

/// Resolves the escapes of a string, also of one from the command line.
pub fn unescape(mut rest: &[u8]) -> Vec<u8> {
    let mut bytes = Vec::new();
    while let Some(&byte) = rest.split_off_first() {
        if byte != b'\\' || rest.is_empty() {
            bytes.push(byte);
        } else if let Some((character, length)) = code_point(rest) {
            bytes.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes());
            rest = &rest[length..];
        } else {
            let (byte, length) = escaped_byte(rest, true).unwrap_or((rest[0], 1));
            if rest[0] != b'\n' {
                bytes.push(byte);
            }
            rest = &rest[length..];
        }
    }
    bytes
}

/// `u` and up to eight hexadecimal digits.
fn code_point(rest: &[u8]) -> Option<(char, usize)> {
    let digits = rest.strip_prefix(b"u")?;
    let length = digits.iter().take(8).take_while(|digit| digit.is_ascii_hexdigit()).count();
    let code = u32::from_str_radix(str::from_utf8(&digits[..length]).ok()?, 16).ok()?;
    Some((char::from_u32(code)?, length + 1))
}
