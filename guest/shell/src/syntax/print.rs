//! Commands as text, laid out as `declare -f` and `$BASH_COMMAND` show them in bash.

use super::redirects::unquoted;
use super::{Assignment, Command, Condition, Function, Kind, Node, Redirect, Subject, Word};
use crate::quoting;
use crate::text::Bytes;

#[derive(Default)]
struct Printer {
    out: Bytes,
    indent: usize,
    in_function: bool,
    /// The bodies of here-documents, which follow the line that is being written.
    documents: Bytes,
    /// A here-document has ended a line, and so stands in for the next semicolon.
    after_document: bool,
}

pub fn command(command: &Command) -> Bytes {
    let mut printer = Printer::default();
    printer.command(command);
    printer.flush();
    printer.out
}

/// The first line of a loop or a `case`, and all of any other command.
pub fn head(command: &Command) -> Bytes {
    let mut printer = Printer::default();
    if printer.head(&command.kind) { printer.out } else { self::command(command) }
}

pub fn function(function: &Function) -> Bytes {
    let mut printer = Printer::default();
    printer.function(function);
    printer.flush();
    printer.out
}

pub fn assignment(assignment: &Assignment) -> Bytes {
    let subscript = assignment.subscript.as_ref().map(|word| [b"[", &word.raw[..], b"]"].concat()).unwrap_or_default();
    let operator: &[u8] = if assignment.append { b"+=" } else { b"=" };
    [&assignment.name, &subscript, operator, &assignment.value.raw].concat()
}

impl Printer {
    fn put(&mut self, text: impl AsRef<[u8]>) -> &mut Self {
        self.out.extend_from_slice(text.as_ref());
        self
    }

    fn words<'a>(&mut self, words: impl IntoIterator<Item = &'a Word>, separator: &str) -> &mut Self {
        self.put(words.into_iter().map(|word| &word.raw[..]).collect::<Vec<_>>().join(separator.as_bytes()))
    }

    fn flush(&mut self) {
        if !self.documents.is_empty() {
            self.out.push(b'\n');
            self.out.append(&mut self.documents);
            self.after_document = true;
        }
    }

    fn line(&mut self, text: &str) -> &mut Self {
        self.flush();
        let indent = " ".repeat(self.indent);
        self.put("\n").put(indent).put(text)
    }

    fn semicolon(&mut self) -> &mut Self {
        self.flush();
        if std::mem::take(&mut self.after_document) || self.out.ends_with(b" &") { self } else { self.put(";") }
    }

    fn block(&mut self, body: &Command) -> &mut Self {
        self.indent += 4;
        self.line("").command(body);
        self.indent -= 4;
        self
    }

    fn function(&mut self, function: &Function) {
        let outer = std::mem::replace(&mut self.in_function, true);
        self.put(&function.name).put(" () ").line("{ ");
        if let Kind::Group(body) = &function.body.kind {
            self.block(body).line("}").redirects(&function.body.redirects, true);
        } else {
            self.block(&function.body).line("}");
        }
        self.in_function = outer;
    }

    fn head(&mut self, kind: &Kind) -> bool {
        match kind {
            Kind::For { select, name, words, .. } => {
                self.put(if *select { "select " } else { "for " }).put(name).put(" in ").words(words, " ")
            }
            Kind::Count { start, test, step, .. } => {
                let parts = [start, test, step].map(|word| if word.raw.is_empty() { b"1" } else { &word.raw[..] });
                self.put("for ((").put(parts.join(&b"; "[..])).put("))")
            }
            Kind::Case { subject, .. } => self.put("case ").put(&subject.raw).put(" in "),
            _ => return false,
        };
        true
    }

    fn branches(&mut self, branches: &[(Node, Node)], otherwise: Option<&Node>) {
        let outer = self.indent;
        for (index, (test, body)) in branches.iter().enumerate() {
            if index > 0 {
                self.line("else").indent += 4;
                self.line("");
            }
            self.put("if ").command(test).semicolon().put(" then").block(body).semicolon();
        }
        if let Some(body) = otherwise {
            self.line("else").block(body).semicolon();
        }
        while self.indent > outer {
            self.line("fi;").indent -= 4;
        }
        self.line("fi");
    }

    fn list(&mut self, items: &[(Node, bool)]) {
        for (index, (item, in_background)) in items.iter().enumerate() {
            self.command(item);
            if *in_background {
                self.put(" &").flush();
            }
            if index + 1 == items.len() {
                break;
            } else if *in_background {
                self.put(" ");
            } else if self.in_function {
                self.semicolon().line("");
            } else {
                self.semicolon().put(" ");
            }
        }
    }

    fn connect(&mut self, operator: &str, next: &Command) {
        self.put(operator).flush();
        let gap = if self.after_document && operator == " |" { "  " } else { " " };
        self.put(gap).command(next);
    }

    fn command(&mut self, command: &Command) -> &mut Self {
        let start = self.out.len();
        self.head(&command.kind);
        match &command.kind {
            Kind::Simple { assignments, words } => {
                self.after_document = false;
                let texts = assignments.iter().map(assignment).chain(words.iter().map(|word| word.raw.clone()));
                self.put(texts.collect::<Vec<_>>().join(&b' '));
            }
            Kind::List(items) => self.list(items),
            Kind::AndOr(first, rest) => {
                self.command(first);
                rest.iter().for_each(|(is_and, next)| self.connect(if *is_and { " &&" } else { " ||" }, next));
            }
            Kind::Pipeline(stages) => {
                self.command(&stages[0]);
                stages[1..].iter().for_each(|stage| self.connect(" |", stage));
            }
            Kind::Not(body) => _ = self.put("! ").command(body),
            Kind::Time { portable, body } => _ = self.put(if *portable { "time -p " } else { "time " }).command(body),
            Kind::Group(body) if self.in_function => _ = self.put("{ ").block(body).line("}"),
            Kind::Group(body) => _ = self.put("{ ").command(body).semicolon().put(" }"),
            Kind::Subshell(body) => {
                self.put("( ").command(body).flush();
                self.put(" )");
            }
            Kind::If { branches, otherwise } => self.branches(branches, otherwise.as_ref()),
            Kind::While { until, test, body } => {
                self.put(if *until { "until " } else { "while " }).command(test).semicolon().put(" do");
                self.block(body).semicolon().line("done");
            }
            Kind::For { body, .. } => _ = self.put(";").line("do").block(body).semicolon().line("done"),
            Kind::Count { body, .. } => _ = self.line("do").block(body).semicolon().line("done"),
            Kind::Case { arms, .. } => {
                self.indent += 4;
                for arm in arms {
                    self.line("").words(&arm.patterns, " | ").put(")");
                    match &arm.body.kind {
                        Kind::List(items) if items.is_empty() => self.put("\n"),
                        _ => self.block(&arm.body),
                    };
                    self.line(arm.ending);
                }
                self.indent -= 4;
                self.line("esac");
            }
            Kind::Arithmetic(word) => _ = self.put("((").put(&word.raw).put("))"),
            Kind::Test(condition) => _ = self.put("[[ ").condition(condition).put(" ]]"),
            Kind::Function(function) => self.put("function ").function(function),
            Kind::Coprocess { body, .. } if matches!(body.kind, Kind::Simple { .. }) => {
                _ = self.put("coproc ").command(body)
            }
            Kind::Coprocess { name, body } => _ = self.put("coproc ").put(name).put(" ").command(body),
        }
        self.redirects(&command.redirects, self.out.len() > start)
    }

    fn condition(&mut self, condition: &Condition) -> &mut Self {
        match condition {
            Condition::Unary(letter, word) => self.put([b'-', *letter, b' ']).put(&word.raw),
            Condition::Binary(left, operator, right) => self.put([&left.raw[..], operator, &right.raw].join(&b' ')),
            Condition::Not(inner) => self.put("! ").condition(inner),
            Condition::Group(inner) => self.put("( ").condition(inner).put(" )"),
            Condition::All(operands) | Condition::Any(operands) => {
                let operator = if matches!(condition, Condition::All(_)) { " && " } else { " || " };
                for (index, operand) in operands.iter().enumerate() {
                    self.put(if index > 0 { operator } else { "" }).condition(operand);
                }
                self
            }
        }
    }

    fn redirects(&mut self, redirects: &[Redirect], follows_text: bool) -> &mut Self {
        for (index, Redirect { subject, operator, target, document }) in redirects.iter().enumerate() {
            self.put(if follows_text || index > 0 { " " } else { "" });
            let (usual, copies) = (i32::from(!operator.starts_with('<')), operator.ends_with('&'));
            let names_descriptor = copies && target.raw.iter().all(|byte| byte.is_ascii_digit() || *byte == b'-');
            match subject {
                Subject::Variable(name) => self.put("{").put(name).put("}"),
                Subject::Number(number) if *number != usual || names_descriptor => self.put(number.to_string()),
                _ if names_descriptor => self.put(usual.to_string()),
                _ => self,
            };
            self.put(if copies && target.raw == b"-" { ">&" } else { operator });
            if let Some(document) = document {
                let (delimiter, is_quoted) = unquoted(&target.raw);
                self.put(if is_quoted { quoting::single(&delimiter) } else { delimiter.clone() });
                self.documents.extend(document.get().iter().flat_map(|body| &body.raw).chain(&delimiter).chain(b"\n"));
            } else {
                self.put(if copies { "" } else { " " }).put(&target.raw);
            }
        }
        self
    }
}
