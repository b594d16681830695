//! What `declare`, `export` and `set` print of variables and functions.

use super::push_line;
use crate::options::POSIX;
use crate::quoting;
use crate::state::{Defined, Flow, Shell};
use crate::syntax::print;
use crate::text::Bytes;
use crate::variables::{ASSOCIATIVE, INDEXED, Variable, letters_of};

pub fn push_declaration(shell: &Shell, name: &[u8], variable: &Variable, out: &mut Bytes) {
    let letters = Some(letters_of(variable.flags)).filter(|letters| !letters.is_empty()).unwrap_or(b"-".to_vec());
    let value =
        shell.value_of(variable).spelled(quoting::double, shell.by_bytes()).map(|value| [b"=", &value[..]].concat());
    if shell.has(POSIX) && matches!(shell.builtin, "export" | "readonly") {
        let kind: &[u8] = if variable.is(INDEXED) {
            b" -a "
        } else if variable.is(ASSOCIATIVE) {
            b" -A "
        } else {
            b" "
        };
        return push_line(out, &[shell.builtin.as_bytes(), kind, name, &value.unwrap_or_default()]);
    }
    push_line(out, &[b"declare -", &letters, b" ", name, &value.unwrap_or_default()]);
}

pub fn list_variables(shell: &Shell, is_listed: impl Fn(&Variable) -> bool) -> Flow<i32> {
    let mut out = Vec::new();
    for (name, variable) in shell.variables.sorted().into_iter().filter(|(_, variable)| is_listed(variable)) {
        push_declaration(shell, name, variable, &mut out);
    }
    shell.print(&out)
}

/// What `set` prints.
pub fn list_everything(shell: &Shell) -> Flow<i32> {
    let mut out = Vec::new();
    for (name, variable) in shell.variables.sorted() {
        shell
            .value_of(variable)
            .spelled(quoting::if_needed, shell.by_bytes())
            .iter()
            .for_each(|value| push_line(&mut out, &[name, b"=", value]));
    }
    let functions = shell.functions.values().filter(|_| !shell.has(POSIX) || shell.builtin != "set");
    functions.for_each(|defined| push_line(&mut out, &[&print::function(&defined.function)]));
    shell.print(&out)
}

pub fn push_function(defined: &Defined, with_body: bool, with_flags: bool, out: &mut Bytes) {
    if with_body {
        push_line(out, &[&print::function(&defined.function)]);
    }
    if !with_body || (with_flags && defined.flags != 0) {
        push_line(out, &[b"declare -f", &letters_of(defined.flags), b" ", &defined.function.name]);
    }
}
