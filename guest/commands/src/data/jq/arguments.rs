//! jq's command line. The shared parser cannot read it: some options take two words, and `-1` is a filter.

use super::object::Object;
use super::read;
use super::value::Value;
use super::write::Style;
use std::rc::Rc;
use sys::common::{Failure, Input};
use sys::process::Process;

const LETTERS: [(char, &str); 16] = [
    ('n', "null-input"),
    ('R', "raw-input"),
    ('s', "slurp"),
    ('c', "compact-output"),
    ('r', "raw-output"),
    ('j', "join-output"),
    ('a', "ascii-output"),
    ('S', "sort-keys"),
    ('C', "color-output"),
    ('M', "monochrome-output"),
    ('e', "exit-status"),
    ('f', "from-file"),
    ('b', "binary"),
    ('L', "library-path"),
    ('h', "help"),
    ('V', "version"),
];

const USAGE: &str = "\
Usage: jq [OPTION]... FILTER [FILE]...
Input:     -n --null-input, -R --raw-input, -s --slurp, --stream, --stream-errors, --seq
Output:    -c --compact-output, -r --raw-output, -j --join-output, --raw-output0, -a --ascii-output, -S --sort-keys,
           -C --color-output, -M --monochrome-output, --tab, --indent N, --unbuffered, -e --exit-status
Filter:    -f --from-file, -L --library-path FOLDER
Variables: --arg NAME TEXT, --argjson NAME JSON, --slurpfile NAME FILE, --rawfile NAME FILE, --args, --jsonargs
";

const COLORS: [&str; 8] = ["0;90", "0;39", "0;39", "0;39", "0;32", "1;39", "1;39", "1;34"];

#[derive(Clone, Copy, Default)]
enum Operands {
    #[default]
    Files,
    Strings,
    Json,
}

#[derive(Default)]
pub struct Arguments {
    pub filter: Option<String>,
    pub files: Vec<String>,
    pub folders: Vec<String>,
    pub style: Style,
    pub null_input: bool,
    pub raw_input: bool,
    pub slurp: bool,
    pub stream: bool,
    pub stream_errors: bool,
    pub sequence: bool,
    pub raw_output: bool,
    pub joined: bool,
    pub zero_ended: bool,
    pub unbuffered: bool,
    pub exit_status: bool,
    from_file: bool,
    color: bool,
    monochrome: bool,
    operands: Operands,
    named: Object,
    positional: Vec<Value>,
}

impl Arguments {
    pub async fn parse(process: &Process) -> Result<Self, Failure> {
        let mut parsed = Self::default();
        parsed.style.indent = Some("  ".into());
        let mut words = process.args.iter().map(String::as_str);
        while let Some(word) = words.next() {
            if word == "--" {
                break;
            } else if let Some(name) = word.strip_prefix("--") {
                parsed.option(process, name, &mut words).await?;
            } else if let Some(folder) = word.strip_prefix("-L").filter(|folder| !folder.is_empty()) {
                parsed.folders.push(folder.to_owned());
            } else if let Some(letters) = word.strip_prefix('-').filter(|rest| rest.starts_with(char::is_alphabetic)) {
                for letter in letters.chars() {
                    let known = LETTERS.iter().find(|known| known.0 == letter);
                    parsed.option(process, known.ok_or_else(|| unknown(&format!("-{letter}")))?.1, &mut words).await?;
                }
            } else {
                parsed.operand(word)?;
            }
        }
        words.try_for_each(|word| parsed.operand(word))?;
        if parsed.from_file {
            let file = parsed.filter.as_deref().ok_or_else(|| Failure::new("-f needs a file"))?;
            parsed.filter = Some(read::repair(Input::open(process, file)?.read_all().await?));
        }
        if parsed.folders.is_empty() {
            parsed.folders = ["~/.jq", "$ORIGIN/../lib/jq", "$ORIGIN/../lib"].map(String::from).into();
        }
        if parsed.color && !parsed.monochrome {
            let mut chosen = process.env.get("JQ_COLORS").into_iter().flat_map(|colors| colors.split_terminator(':'));
            parsed.style.colors = Some(COLORS.map(|usual| format!("\x1b[{}m", chosen.next().unwrap_or(usual))).into());
        }
        Ok(parsed)
    }

    fn operand(&mut self, word: &str) -> Result<(), Failure> {
        match self.operands {
            _ if self.filter.is_none() => self.filter = Some(word.to_owned()),
            Operands::Files => self.files.push(word.to_owned()),
            Operands::Strings => self.positional.push(word.into()),
            Operands::Json => self.positional.push(json("jsonargs", word)?),
        }
        Ok(())
    }

    async fn option(
        &mut self,
        process: &Process,
        name: &str,
        words: &mut impl Iterator<Item = &str>,
    ) -> Result<(), Failure> {
        let mut parameter = || words.next().ok_or_else(|| Failure::new(format!("--{name} lacks a parameter")));
        match name {
            "null-input" => self.null_input = true,
            "raw-input" => self.raw_input = true,
            "slurp" => self.slurp = true,
            "stream" => self.stream = true,
            "stream-errors" => (self.stream, self.stream_errors) = (true, true),
            "seq" => self.sequence = true,
            "compact-output" => self.style.indent = None,
            "tab" => self.style.indent = Some("\t".into()),
            "indent" => {
                self.style.indent = Some(match parameter()?.parse::<i8>() {
                    Ok(-1) => "\t".into(),
                    Ok(width @ 0..=7) => " ".repeat(width as usize),
                    _ => return Err(Failure::new("--indent takes a number between -1 and 7")),
                });
            }
            "raw-output" => self.raw_output = true,
            "join-output" => (self.raw_output, self.joined) = (true, true),
            "raw-output0" => (self.raw_output, self.joined, self.zero_ended) = (true, true, true),
            "ascii-output" => self.style.ascii = true,
            "sort-keys" => self.style.sort_keys = true,
            "color-output" => self.color = true,
            "monochrome-output" => self.monochrome = true,
            "unbuffered" => self.unbuffered = true,
            "exit-status" => self.exit_status = true,
            "from-file" => self.from_file = true,
            // It only matters on Windows.
            "binary" => {}
            "library-path" => self.folders.push(parameter()?.to_owned()),
            "args" => self.operands = Operands::Strings,
            "jsonargs" => self.operands = Operands::Json,
            "arg" | "argjson" | "slurpfile" | "rawfile" => {
                let (variable, word) = (Rc::new(parameter()?.to_owned()), parameter()?);
                if self.named.get(&variable).is_none() {
                    self.named.insert(variable, named_value(process, name, word).await?);
                }
            }
            "help" => return Err(Failure::Help(USAGE.into())),
            "version" => return Err(Failure::Help("jq-1.8.2 (amla)\n".into())),
            _ => return Err(unknown(&format!("--{name}"))),
        }
        Ok(())
    }

    /// The variables that the filter starts with.
    pub fn globals(&self) -> Object {
        let all = Value::object([("positional", self.positional.clone().into()), ("named", self.named.clone().into())]);
        let mut globals = self.named.clone();
        globals.insert(Rc::new("ARGS".into()), all);
        globals
    }
}

async fn named_value(process: &Process, option: &str, word: &str) -> Result<Value, Failure> {
    match option {
        "arg" => Ok(word.into()),
        "argjson" => json(option, word),
        "rawfile" => Ok(read::repair(Input::open(process, word)?.read_all().await?).into()),
        _ => {
            let values = read::all(&Input::open(process, word)?.read_all().await?);
            values
                .map(Value::from)
                .map_err(|problem| Failure::new(format!("Bad JSON in --slurpfile {word}: {problem}")))
        }
    }
}

fn json(option: &str, word: &str) -> Result<Value, Failure> {
    read::one(word).map_err(|problem| Failure::new(format!("invalid JSON text passed to --{option}: {problem}")))
}

fn unknown(option: &str) -> Failure {
    Failure::new(format!("unsupported option '{option}'; 'jq --help' lists the supported ones"))
}
