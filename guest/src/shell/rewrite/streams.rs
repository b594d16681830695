//! Gives commands that share an input one position in it.
//!
//! bashkit hands each command of a loop, group or function its own copy of a redirected input, and hands a pipe whole to
//! the first streaming command, read or not. So `__stdin` takes the real input away and prints a ticket for it, which
//! is what the commands then inherit. `shell::input` redeems it.

use crate::shell::programs;
use crate::shell::scripts::DATA_FOLLOWS;
use std::fmt;
use std::hash::{DefaultHasher, Hash, Hasher};

/// Holds the ticket of standard input while another descriptor is opened in its place.
const SPARE: &str = "254";

pub struct Redirection {
    pub blanks: String,
    pub descriptor: String,
    pub operator: &'static str,
    pub target: String,
}

impl fmt::Display for Redirection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let gap = if self.target.starts_with(['<', '>']) { " " } else { "" };
        write!(f, " {}{}{}{gap}{}", self.blanks, self.descriptor, self.operator, self.target)
    }
}

impl Redirection {
    fn is_input(&self) -> bool {
        // A subscript is a coprocess's descriptor, which is a real pipe.
        let is_left_alone = self.operator == "<&" && (self.target == "-" || self.target.contains('['));
        self.operator.starts_with('<') && self.operator != "<>" && !is_left_alone
    }

    fn is_standard(&self) -> bool {
        matches!(self.descriptor.as_str(), "" | "0")
    }

    fn copies_stdin(&self) -> bool {
        matches!((self.operator, self.target.as_str()), ("<&", "0") | ("<", "/dev/stdin" | "/dev/fd/0"))
    }

    /// The same, onto standard input, and whether what arrives there is a ticket already.
    fn onto_stdin(&self) -> (String, bool) {
        let ticket = match (self.operator, self.target.as_str()) {
            _ if self.copies_stdin() => String::new(),
            ("<&", descriptor) => ticket_in(descriptor),
            // bashkit would read these whole.
            ("<", device @ ("/dev/zero" | "/dev/random" | "/dev/urandom")) => format!(" <<<\"$(__stdin {device})\""),
            ("<", file) => return (format!(" {}<{DATA_FOLLOWS} < {file}", self.blanks), false),
            (operator, target) => return (format!(" {}{operator} {target}", self.blanks), false),
        };
        (format!("{}{ticket}", self.blanks), true)
    }
}

/// Reading a descriptor empties it, except in a stage of a pipeline.
fn ticket_in(descriptor: &str) -> String {
    format!(" <<<\"$(__copy <&{descriptor}|__copy)\"")
}

/// The number tells the inputs of one place in a script from the others.
fn new_ticket(command: &str) -> String {
    let mut hasher = DefaultHasher::new();
    command.hash(&mut hasher);
    format!("<<<\"$(__stdin {})\"", hasher.finish() as u32)
}

/// A command's redirections, sorted by what must be done with them.
#[derive(Default)]
struct Streams {
    stdin: String,
    /// Standard input is redirected, to a ticket or to something else.
    is_ticket: Option<bool>,
    other_inputs: Vec<Redirection>,
    outputs: String,
    writes_to_descriptor: bool,
}

impl Streams {
    fn of(redirections: Vec<Redirection>) -> Self {
        let mut streams = Self::default();
        for redirection in redirections {
            if !redirection.is_input() {
                streams.outputs += &redirection.to_string();
                streams.writes_to_descriptor |=
                    redirection.operator == ">&" && !["1", "2", "-"].contains(&redirection.target.as_str());
            } else if redirection.is_standard() {
                let (text, is_ticket) = redirection.onto_stdin();
                streams.stdin += &text;
                streams.is_ticket = if redirection.copies_stdin() { streams.is_ticket } else { Some(is_ticket) };
            } else {
                streams.other_inputs.push(redirection);
            }
        }
        streams
    }

    fn has_own_input(&self, piped: bool) -> bool {
        self.is_ticket.map_or(piped, |is_ticket| !is_ticket)
    }

    fn apply(&self, command: &str, shares_input: bool) -> String {
        let (Self { stdin, outputs, .. }, ticket) = (self, new_ticket(command));
        let inner = if shares_input {
            format!("{{ {command}{outputs} {ticket}; }}{stdin}")
        } else {
            format!("{command}{stdin}{outputs}")
        };
        self.other_inputs.iter().rev().fold(inner, |inner, input| {
            let (descriptor, source, stdin) = (&input.descriptor, input.onto_stdin().0, ticket_in(SPARE));
            format!("{{ {{ {{ {inner}; }} {descriptor}{ticket}{stdin}; }}{source}; }} {SPARE}{ticket}")
        })
    }

    fn apply_for_good(&self) -> String {
        let ticket = new_ticket(&self.stdin);
        let mut steps = Vec::new();
        for input in &self.other_inputs {
            steps.push(format!("{{ exec {}{ticket}; }}{}", input.descriptor, input.onto_stdin().0));
        }
        if self.is_ticket.is_some() {
            steps.push(format!("{{ exec {SPARE}{ticket}; }}{} && exec{}", self.stdin, ticket_in(SPARE)));
        }
        format!("{} && exec{}", steps.join(" && "), self.outputs)
    }
}

pub fn compound(command: &str, redirections: Vec<Redirection>, piped: bool) -> Option<String> {
    let is_plain = !piped && !redirections.iter().any(Redirection::is_input);
    let streams = Streams::of(redirections);
    (!is_plain).then(|| streams.apply(command, streams.has_own_input(piped)))
}

pub fn is_assignment(word: &str) -> bool {
    let rest = word.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || c == '_');
    rest.len() < word.len() && (rest.starts_with('=') || rest.starts_with("+=") || rest.starts_with('['))
}

/// A word without the blanks before it.
fn bare(word: &str) -> &str {
    word.trim_start_matches([' ', '\t', '\\', '\n'])
}

/// Each word comes with the blanks before it.
pub fn simple(words: &[&str], redirections: Vec<Redirection>, piped: bool) -> Option<String> {
    let is_prefix = |word: &str| is_assignment(bare(word)) || ["builtin", "command"].contains(&bare(word));
    let (prefix, call) = words.split_at(words.iter().take_while(|word| is_prefix(word)).count());
    let (name, arguments) = call.split_first().map(|(name, arguments)| (bare(name), arguments))?;
    if redirections.iter().any(|redirection| redirection.operator == "<&" && !redirection.is_input()) {
        return None;
    }
    let has_input = redirections.iter().any(Redirection::is_input);
    let mut streams = Streams::of(redirections);
    let (command, shares_input) = match name {
        "exec" if arguments.is_empty() => {
            return (streams.is_ticket.is_some() || !streams.other_inputs.is_empty()).then(|| streams.apply_for_good());
        }
        "read" | "mapfile" | "readarray" => {
            match descriptor_option(name, arguments) {
                Some(descriptor) if descriptor.contains('[') => return None,
                Some("0") | None => {}
                Some(descriptor) => (streams.stdin, streams.is_ticket) = (ticket_in(descriptor), Some(true)),
            }
            let helper = if streams.has_own_input(piped) { "" } else { " __read" };
            (format!("{}{helper} {}", prefix.concat(), call.concat()), false)
        }
        "export" | "declare" if arguments.first().is_some_and(|word| exports_functions(name, bare(word))) => {
            let variable = |word: &&str| format!(" BASH_FUNC_{0}=\"$(declare -f {0})\"", bare(word).replace('-', "_"));
            (format!("export{}", arguments[1..].iter().map(variable).collect::<String>()), false)
        }
        _ if programs::is_streaming(name) && streams.writes_to_descriptor => {
            // Only a group can write to a descriptor that an enclosing group has opened.
            (format!("{{ {}; }}", words.concat()), false)
        }
        "source" | "." | "bash" | "sh"
            if let Some(script) = arguments.first().and_then(|word| printed_script(bare(word))) =>
        {
            let command =
                format!("{{ {} {name} <(__script \"$( {script})\"){}; }}", prefix.concat(), arguments[1..].concat());
            (command, streams.has_own_input(piped))
        }
        _ if !has_input && !piped => return None,
        // Their script sees only a group's input.
        "source" | "." => (format!("{{ {}; }}", words.concat()), streams.has_own_input(piped)),
        _ => (words.concat(), streams.has_own_input(piped) && !programs::is_streaming(name)),
    };
    Some(streams.apply(&command, shares_input))
}

/// The command that prints a script which is named by a stream, and so is never read as a file.
fn printed_script(operand: &str) -> Option<&str> {
    if operand == "/dev/stdin" { Some("cat") } else { operand.strip_prefix("<(")?.strip_suffix(')') }
}

fn exports_functions(name: &str, option: &str) -> bool {
    matches!((name, option), ("export", "-f") | ("declare", "-fx" | "-xf"))
}

/// The word after `-u`.
fn descriptor_option<'a>(name: &str, arguments: &[&'a str]) -> Option<&'a str> {
    let flags: &[char] = if name == "read" { &['e', 'r', 's'] } else { &['t'] };
    let mut words = arguments.iter().map(|word| bare(word));
    let attached = words.find_map(|word| word.strip_prefix('-')?.trim_start_matches(flags).strip_prefix('u'))?;
    if attached.is_empty() { words.next() } else { Some(attached) }
}
