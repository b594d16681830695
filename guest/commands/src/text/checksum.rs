//! `md5sum`, `sha256sum` and their kin.

use super::lines::{self, Files};
use sha2::digest::DynDigest;
use sys::common::{Failure, Input, Options, Outcome, Output, warn};
use sys::process::Process;
use sys::vfs::Errno;

const OPTIONS: &str = "b|binary t|text c|check tag z|zero ignore-missing quiet status strict w|warn";
const SHASUM_OPTIONS: &str = "a|algorithm= b|binary t|text c|check tag ignore-missing quiet|q status|s strict w|warn";

struct Hasher {
    /// As in a line that `--tag` writes.
    tag: String,
    state: Box<dyn DynDigest>,
}

pub async fn run(process: &Process, out: &mut Output) -> Outcome {
    let options = Options::parse(process, if process.name == "shasum" { SHASUM_OPTIONS } else { OPTIONS })?;
    let mut hasher = Hasher::new(match process.name.as_str() {
        "shasum" => format!("SHA{}", options.value("a").unwrap_or("1")),
        "b2sum" => "BLAKE2b".to_owned(),
        name => name.trim_end_matches("sum").to_ascii_uppercase(),
    })?;
    let is_check = options.has("c");
    let misplaced: &[_] =
        if is_check { &["b", "t", "tag", "z"] } else { &["ignore-missing", "quiet", "status", "strict", "w"] };
    if let Some(option) = options.last_of(misplaced) {
        return Err(Failure::new(format!(
            "option '{option}' means nothing {} -c",
            if is_check { "with" } else { "without" }
        )));
    }
    let (mut files, mut status) = (Files::new(process, &options), 0);
    while let Some(mut input) = files.next(out).await? {
        if is_check {
            status |= i32::from(!check(process, &options, &mut hasher, &mut input, out).await?);
            continue;
        }
        let sum = hasher.sum(&mut input).await?;
        let (mark, name) = if options.has("z") { ("", input.name().to_owned()) } else { escaped(input.name()) };
        let line = match options.last_of(&["b", "t"]) {
            _ if options.has("tag") => format!("{mark}{} ({name}) = {sum}", hasher.tag),
            Some("b") => format!("{mark}{sum} *{name}"),
            _ => format!("{mark}{sum}  {name}"),
        };
        out.push(line.as_bytes());
        out.write(&[lines::delimiter(&options)]).await?;
    }
    Ok(status | files.status)
}

/// A name that needs escapes is announced by a backslash at the start of its line.
fn escaped(name: &str) -> (&'static str, String) {
    let escaped = name.replace('\\', "\\\\").replace('\n', "\\n").replace('\r', "\\r");
    (if escaped == name { "" } else { "\\" }, escaped)
}

impl Hasher {
    fn new(tag: String) -> Result<Self, Failure> {
        let state: Box<dyn DynDigest> = match tag.as_str() {
            "BLAKE2b" => Box::new(blake2::Blake2b512::default()),
            "MD5" => Box::new(md5::Md5::default()),
            "SHA1" => Box::new(sha1::Sha1::default()),
            "SHA224" => Box::new(sha2::Sha224::default()),
            "SHA256" => Box::new(sha2::Sha256::default()),
            "SHA384" => Box::new(sha2::Sha384::default()),
            "SHA512" => Box::new(sha2::Sha512::default()),
            _ => return Err(Failure::new(format!("unsupported algorithm {tag}"))),
        };
        Ok(Self { tag, state })
    }

    async fn sum(&mut self, input: &mut Input) -> Result<String, Failure> {
        while let Some(chunk) = input.chunk().await? {
            self.state.update(chunk);
        }
        let mut sum = vec![0; self.state.output_size()];
        self.state.finalize_into_reset(&mut sum).map_err(Failure::new)?;
        Ok(sum.iter().map(|byte| format!("{byte:02x}")).collect())
    }

    /// The sum and the file's name in a line of either form.
    fn read_line<'a>(&self, line: &'a str) -> Option<(&'a str, String)> {
        let unmarked = line.trim_start().strip_prefix('\\');
        let line = unmarked.unwrap_or(line.trim_start());
        let (sum, name) = match line.strip_prefix(&self.tag) {
            Some(rest) => {
                let (name, sum) = rest.trim_start().strip_prefix('(')?.rsplit_once(')')?;
                (sum.trim_start().strip_prefix('=')?.trim_start(), name)
            }
            None => {
                line.split_once([' ', '\t']).map(|(sum, name)| (sum, name.strip_prefix([' ', '*']).unwrap_or(name)))?
            }
        };
        let is_sum = sum.len() == 2 * self.state.output_size() && sum.bytes().all(|byte| byte.is_ascii_hexdigit());
        let unescape = |piece: &str| piece.replace("\\n", "\n").replace("\\r", "\r");
        let name = if unmarked.is_some() {
            name.split("\\\\").map(unescape).collect::<Vec<_>>().join("\\")
        } else {
            name.to_owned()
        };
        is_sum.then_some((sum, name))
    }
}

/// Whether every file that `list` names has its sum.
async fn check(
    process: &Process,
    options: &Options,
    hasher: &mut Hasher,
    list: &mut Input,
    out: &mut Output,
) -> Result<bool, Failure> {
    let verbosity = options.last_of(&["quiet", "status", "w"]);
    let (mut matched, mut failed, mut malformed) = (0, 0, 0);
    let text = list.read_all().await?;
    for (line, number) in String::from_utf8_lossy(&text).lines().zip(1..) {
        let Some((expected, name)) = hasher.read_line(line) else {
            if !line.is_empty() && !line.starts_with('#') {
                malformed += 1;
                if verbosity == Some("w") {
                    warn(process, format!("{}: {number}: improperly formatted checksum line", list.name())).await;
                }
            }
            continue;
        };
        let verdict = match Input::try_open(process, &name) {
            Ok(mut input) => {
                if hasher.sum(&mut input).await?.eq_ignore_ascii_case(expected) {
                    "OK"
                } else {
                    "FAILED"
                }
            }
            Err(Errno::NoEntry) if options.has("ignore-missing") => continue,
            Err(errno) => {
                Failure::file(&name, errno).report(process, 1).await;
                "FAILED open or read"
            }
        };
        *if verdict == "OK" { &mut matched } else { &mut failed } += 1;
        if verbosity != Some("status") && !(verbosity == Some("quiet") && verdict == "OK") {
            out.push(format!("{name}: {verdict}\n").as_bytes());
            out.flush().await?;
        }
    }
    if matched + failed == 0 {
        warn(process, format!("{}: no file was verified", list.name())).await;
    }
    for (count, one, many) in [
        (malformed, "line is improperly formatted", "lines are improperly formatted"),
        (failed, "computed checksum did NOT match", "computed checksums did NOT match"),
    ] {
        if count > 0 && verbosity != Some("status") {
            warn(process, format!("WARNING: {count} {}", if count == 1 { one } else { many })).await;
        }
    }
    Ok(matched > 0 && failed == 0 && !(malformed > 0 && options.has("strict")))
}
