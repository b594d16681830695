//! Which commands there are. One of bashkit's exists only if it is listed here or in `kept`.

use super::kept;
use crate::commands;

/// bash's own, less those for a terminal, and `times` and `ulimit`, which would invent their figures.
const BUILTINS: &str = ". : alias break caller cd compgen continue dirs disown eval exit export hash jobs local \
    mapfile popd pushd read readarray readonly return set shift shopt source trap type umask unalias unset wait";
/// These are programs as well, or only that.
const PROGRAMS: &str = "[ bash echo env false kill nice nohup printf pwd sh test timeout true which";

fn lists(list: &str, name: &str) -> bool {
    list.split(' ').any(|listed| listed == name)
}

pub fn is_taken_from_bashkit(name: &str) -> bool {
    lists(BUILTINS, name) || lists(PROGRAMS, name)
}

/// Whether it reads its input through `Stdin`.
pub fn is_streaming(name: &str) -> bool {
    commands::all().any(|command| command.name == name) || kept::ALL.iter().any(|kept| kept.name == name)
}

pub fn exists(name: &str) -> bool {
    is_streaming(name) || lists(PROGRAMS, name)
}

/// What the shell finds at a path such as `/bin/echo`, where the file system itself has nothing.
pub fn at(path: &str) -> Option<String> {
    let name = path.strip_prefix("/usr").unwrap_or(path).strip_prefix("/bin/").filter(|name| exists(name))?;
    Some(format!("command {} \"$@\"\n", super::quote(name)))
}
