//! A quick look at a script's tokens, for two things that the engine's parser does not tell: whether its last statement
//! is an expression, and whether it has TypeScript that would also parse as JavaScript.
//!
//! Without a grammar, a `/` can be misjudged. So nothing here may change what a script means if the look is wrong.

use std::ops::Range;

/// The parameter whose `value` is set to the last expression.
pub const HOLDER: &str = "__lastExpression";

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Word,
    Literal,
    Sign,
}

#[derive(Clone, Copy)]
struct Token<'a> {
    kind: Kind,
    text: &'a [u8],
    start: usize,
    /// How many brackets are open around it.
    depth: usize,
    starts_line: bool,
    /// An operator could follow it, so a `/` after it is one.
    ends_operand: bool,
}

impl Token<'_> {
    fn end(&self) -> usize {
        self.start + self.text.len()
    }

    fn is(&self, texts: &str) -> bool {
        self.kind != Kind::Literal && texts.split(' ').any(|text| text.as_bytes() == self.text)
    }
}

struct Tokens<'a> {
    source: &'a [u8],
    at: usize,
    /// The brackets that are open. `$` stands for a template's `${`, and `h` for the head of an `if` or a loop.
    open: Vec<u8>,
    previous: Option<Token<'a>>,
    is_broken: bool,
}

fn is_in_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | b'#' | b'\\' | 0x80..)
}

fn wants_operand(word: &[u8]) -> bool {
    matches!(word, b"await" | b"case" | b"const" | b"delete" | b"do" | b"else" | b"in" | b"instanceof" | b"let")
        || matches!(word, b"new" | b"of" | b"return" | b"throw" | b"typeof" | b"var" | b"void" | b"yield")
}

impl<'a> Tokens<'a> {
    fn new(source: &'a str) -> Self {
        Self { source: source.as_bytes(), at: 0, open: Vec::new(), previous: None, is_broken: false }
    }

    /// Passes over blanks and comments, and says whether they held a line break.
    fn skip_gap(&mut self) -> bool {
        let start = self.at;
        loop {
            self.at += match &self.source[self.at..] {
                [b' ' | b'\t'..=b'\r', ..] => 1,
                rest @ [b'/', b'/', ..] => memchr::memchr2(b'\n', b'\r', rest).unwrap_or(rest.len()),
                [b'/', b'*', rest @ ..] => 2 + memchr::memmem::find(rest, b"*/").map_or(rest.len(), |at| at + 2),
                _ => return self.source[start..self.at].iter().any(|byte| matches!(byte, b'\n' | b'\r')),
            };
        }
    }

    /// Reads the rest of a string, a regular expression or a piece of a template. False if a `${` ends it.
    fn quoted(&mut self, closer: u8) -> bool {
        let mut in_class = false;
        while let Some(&byte) = self.source.get(self.at) {
            self.at += 1;
            match byte {
                b'\\' => self.at = self.source.len().min(self.at + 1),
                b'[' | b']' if closer == b'/' => in_class = byte == b'[',
                b'$' if closer == b'`' && self.source.get(self.at) == Some(&b'{') => {
                    self.at += 1;
                    self.open.push(b'$');
                    return false;
                }
                _ if byte == closer && !in_class => return true,
                _ => {}
            }
        }
        self.is_broken = true;
        true
    }

    fn word(&mut self) {
        self.at += self.source[self.at..].iter().take_while(|byte| is_in_word(**byte)).count();
    }
}

impl<'a> Iterator for Tokens<'a> {
    type Item = Token<'a>;

    fn next(&mut self) -> Option<Token<'a>> {
        let starts_line = self.skip_gap();
        let (start, mut depth, previous) = (self.at, self.open.len(), self.previous);
        let (&byte, rest) = self.source[start..].split_first()?;
        self.at += 1;
        let (kind, ends_operand) = match byte {
            _ if is_in_word(byte) => {
                self.word();
                let is_member = previous.is_some_and(|token| token.text == b".");
                let kind = if is_member { Kind::Literal } else { Kind::Word };
                (kind, is_member || !wants_operand(&self.source[start..self.at]))
            }
            b'\'' | b'"' | b'`' => (Kind::Literal, self.quoted(byte)),
            b'/' if previous.is_none_or(|token| !token.ends_operand || (token.text == b"}" && starts_line)) => {
                self.quoted(byte);
                self.word();
                (Kind::Literal, true)
            }
            b'(' | b'[' | b'{' => {
                let is_head = byte == b'(' && previous.is_some_and(|token| token.is("if for while"));
                self.open.push(if is_head { b'h' } else { byte });
                (Kind::Sign, false)
            }
            b')' | b']' | b'}' => {
                let opener = self.open.pop();
                self.is_broken |= opener.is_none();
                if opener == Some(b'$') {
                    (Kind::Literal, self.quoted(b'`'))
                } else {
                    depth = self.open.len();
                    (Kind::Sign, opener != Some(b'h'))
                }
            }
            _ => {
                let more = match (byte, rest) {
                    (b'=' | b'!', [b'=', b'=', ..]) | (b'.', [b'.', b'.', ..]) => 2,
                    (b'=' | b'!' | b'<' | b'>', [b'=', ..]) | (b'=', [b'>', ..]) => 1,
                    (b'+' | b'-' | b'&' | b'|', [next, ..]) => usize::from(*next == byte),
                    _ => 0,
                };
                self.at += more;
                (Kind::Sign, more == 1 && matches!(byte, b'+' | b'-'))
            }
        };
        self.previous =
            Some(Token { kind, text: &self.source[start..self.at], start, depth, starts_line, ends_operand });
        self.previous
    }
}

/// Whether it has an `import type`, or a call with types such as `f<T>(x)`, which JavaScript reads as two comparisons.
pub fn looks_typed(source: &str) -> bool {
    let (mut previous, mut is_in_angles) = (None::<Token<'_>>, false);
    let may_be = source.contains(">(") || source.contains(">`") || source.contains("import type");
    may_be
        && Tokens::new(source).any(|token| {
            let Some(before) = previous.replace(token) else { return false };
            let touches = before.end() == token.start;
            match (before.text, token.text) {
                (b"import", b"type") => return true,
                (b">", [b'(' | b'`', ..]) if is_in_angles && touches => return true,
                (_, b"<") => is_in_angles |= touches && before.kind != Kind::Sign,
                (_, b";" | b"&&" | b"||" | b"=") => is_in_angles = false,
                _ => {}
            }
            false
        })
}

/// The words that begin a statement which a `}` can end.
const BLOCKS: &str = "{ async catch class do else export finally for function if switch try while with";
const OTHER_STATEMENTS: &str = "break const continue debugger delete import let return throw var void";

/// Whether a statement begins at `token`, after one that began at `first`.
fn begins_statement(first: &Token<'_>, previous: &Token<'_>, token: &Token<'_>) -> bool {
    let can_continue = match token.kind {
        Kind::Word => token.is("in instanceof"),
        Kind::Literal => token.text.starts_with(b"`"),
        Kind::Sign => !token.is("! ~ ++ -- {"),
    };
    match previous.text {
        b";" => true,
        b"}" if first.is(BLOCKS) => true,
        b")" if first.is("do while") && !previous.ends_operand => first.is("do"),
        _ => token.starts_line && previous.ends_operand && !can_continue,
    }
}

/// Where the last statement is, if it is an expression and neither assigns nor is a sequence.
fn last_expression(source: &str) -> Option<Range<usize>> {
    let mut tokens = Tokens::new(source);
    let mut first = tokens.next()?;
    let (mut previous, mut range, mut has_effect) = (first, first.start..first.end(), first.is("++ --"));
    for token in tokens.by_ref() {
        if token.depth == 0 && token.text != b";" {
            // The `while` of a `do` is part of it.
            if previous.depth == 0
                && begins_statement(&first, &previous, &token)
                && !(first.is("do") && token.is("while"))
            {
                // These could continue what stands before them, so no line break may come to the rescue of a mistake.
                range.start = if b"([`+-/".contains(&token.text[0]) { previous.end() } else { token.start };
                (first, has_effect) = (token, false);
            }
            has_effect |= token.is("= ++ -- ,");
        }
        if token.text != b";" {
            range.end = token.end();
        }
        previous = token;
    }
    let is_whole = !tokens.is_broken && tokens.open.is_empty();
    (is_whole && !has_effect && !first.is(BLOCKS) && !first.is(OTHER_STATEMENTS) && !first.is(";")).then_some(range)
}

/// The script with its last expression assigned to `HOLDER`, on the same lines.
///
/// If the look was wrong, this does not parse. The `const` is an error unless a statement begins there, the parentheses
/// are unless they hold one expression, and the last brace is if the first is not code.
pub fn keeping_last_expression(source: &str) -> Option<String> {
    let Range { start, end } = last_expression(source)?;
    let (before, last, after) = (source.get(..start)?, source.get(start..end)?, source.get(end..)?);
    Some(format!("{before}const {{}} = {HOLDER}; {{{HOLDER}.value = ({last}){after}\n}}"))
}
