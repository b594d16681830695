//! `id`, `whoami` and `printenv`. A sandbox has one user.

use sys::common::{Failure, Options, Outcome, Output};
use sys::process::Process;

const NAME: &str = "sandbox";
const ID: &str = "1000";

pub async fn id(process: &Process, out: &mut Output) -> Outcome {
    let is_whoami = process.name == "whoami";
    let options = Options::parse(process, if is_whoami { "" } else { "u|user g|group G|groups n|name r|real" })?;
    if let Some(other) = options.operands.iter().find(|user| is_whoami || ![NAME, ID].contains(&user.as_str())) {
        return Err(Failure::new(format!("'{other}': no such user")));
    }
    let line = match options.last_of(&["u", "g", "G"]) {
        _ if is_whoami => NAME.to_owned(),
        Some(_) => if options.has("n") { NAME } else { ID }.to_owned(),
        None if options.given.is_empty() => format!("uid={ID}({NAME}) gid={ID}({NAME}) groups={ID}({NAME})"),
        None => return Err(Failure::new("printing only names or real IDs requires -u, -g, or -G")),
    };
    out.push((line + "\n").as_bytes());
    Ok(0)
}

pub async fn printenv(process: &Process, out: &mut Output) -> Outcome {
    let options = Options::parse(process, "+0|null")?;
    let end = if options.has("0") { '\0' } else { '\n' };
    if options.operands.is_empty() {
        process.env.iter().for_each(|(name, value)| out.push(format!("{name}={value}{end}").as_bytes()));
    }
    let values = options.operands.iter().map(|name| process.env.get(name));
    values.clone().flatten().for_each(|value| out.push(format!("{value}{end}").as_bytes()));
    Ok(values.clone().any(|value| value.is_none()).into())
}
