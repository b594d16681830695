//! `awk`: POSIX, and gawk's common extensions. A program is parsed, compiled to instructions and run by `machine`.

mod array;
mod ast;
mod code;
mod compiler;
mod fields;
mod lexer;
mod machine;
mod number;
mod parser;
mod reader;
mod text;
mod value;

use machine::{Machine, Settings};
use sys::common::{Failure, Input, Options, Outcome, Output};
use sys::locale::is_c_locale;
use sys::process::Process;

// Intervals are always on, and whether gawk optimises has no effect on its answers.
const OPTIONS: &str = "+F|field-separator= v|assign= f|file= e|source= i|include= k|csv b|characters-as-bytes \
                       S|sandbox r|re-interval O|optimize s|no-optimize N|use-lc-numeric";

pub async fn run(process: &Process, out: &mut Output) -> Outcome {
    let options = Options::parse(process, OPTIONS)?;
    let (source, operands) = source(process, &options).await?;
    let settings = Settings {
        bytes: options.has("b") || is_c_locale(&process.env),
        csv: options.has("k"),
        in_place: options.values("i").any(|library| library == "inplace"),
        sandbox: options.has("S"),
    };
    let program = compiler::compile(&parser::parse(&source)?, settings.bytes)?;
    let mut machine = Machine::new(process, out, &program, settings);
    machine.set_operands(operands)?;
    for (option, value) in &options.given {
        let assignment = match (*option, value) {
            ("F", Some(separator)) => format!("FS={separator}"),
            ("v", Some(assignment)) => assignment.clone(),
            _ => continue,
        };
        if !machine.assign_word(assignment.as_bytes())? {
            return Err(Failure::new(format!("'{assignment}' after -v is not of the form name=value")));
        }
    }
    machine.run().await
}

/// The program's text, and the operands that are left.
async fn source<'a>(process: &Process, options: &'a Options) -> Result<(String, &'a [String]), Failure> {
    let mut source = String::new();
    for (option, value) in &options.given {
        match (*option, value) {
            ("e", Some(text)) => source += text,
            ("i", Some(library)) if library == "inplace" => continue,
            ("f" | "i", Some(file)) => {
                let bytes = Input::open(process, file)?.read_all().await?;
                source +=
                    str::from_utf8(&bytes).map_err(|_| Failure::new(format!("{file}: a program must be UTF-8")))?;
            }
            _ => continue,
        }
        source.push('\n');
    }
    if options.has("e") || options.has("f") {
        return Ok((source, &options.operands));
    }
    let usage = || Failure::Status(1, "no program given; usage: awk [OPTION]... 'PROGRAM' [FILE]...".to_owned());
    let (program, operands) = options.operands.split_first().ok_or_else(usage)?;
    Ok((source + program, operands))
}
