//! `declare`, `local`, `export`, `readonly` and `unset`.

use super::listings::{list_everything, list_variables, push_declaration, push_function};
use super::{Given, each, push_line};
use crate::options::{ALLEXPORT, LOCALVAR_INHERIT};
use crate::state::{Flow, Shell, Stop, abort};
use crate::syntax::{is_name, name_length, subscript_end};
use crate::text::{Bytes, show};
use crate::variables::{ARRAY, ASSOCIATIVE, CASE, EXPORTED, INDEXED, INTEGER, READONLY, REFERENCE, TRACED};
use crate::variables::{Item, Target, Value, flags_of, split_subscript};
use std::rc::Rc;
use sys::notice;

/// What one call asks for each of its operands.
#[derive(Clone, Copy)]
struct Request {
    on: u16,
    off: u16,
    /// The scope that is to own the variable. Nothing for wherever it is.
    level: Option<usize>,
    inherits: bool,
}

/// `name[subscript]+=value`, of which only the name is needed.
struct Operand<'a> {
    name: &'a [u8],
    subscript: Option<&'a [u8]>,
    append: bool,
    value: Option<&'a [u8]>,
}

impl<'a> Operand<'a> {
    fn parse(text: &'a [u8]) -> Option<Self> {
        let (name, rest) = text.split_at(name_length(text));
        let (subscript, rest) = rest.split_at(subscript_end(rest).unwrap_or(0));
        let (append, value) = match rest {
            [] => (false, None),
            [b'=', value @ ..] => (false, Some(value)),
            [b'+', b'=', value @ ..] => (true, Some(value)),
            _ => return None,
        };
        let subscript = subscript.get(1..subscript.len().saturating_sub(1));
        (!name.is_empty()).then_some(Self { name, subscript, append, value })
    }
}

fn flags(given: &Given<'_>, after_plus: bool) -> u16 {
    let letters = given.options.iter().filter(|(_, is_plus, _)| *is_plus == after_plus).map(|(letter, ..)| *letter);
    flags_of(&letters.collect::<Vec<_>>())
}

fn functions(shell: &mut Shell, given: &Given<'_>, on: u16, off: u16) -> Flow<i32> {
    let (mut out, with_body) = (Vec::new(), !given.has(b'F'));
    if given.operands.is_empty() {
        let listed = shell.functions.values().filter(|defined| on == 0 || defined.flags & on != 0);
        listed.for_each(|defined| push_function(defined, with_body, true, &mut out));
    }
    let status = each(shell, given.operands, &mut |shell, name| {
        let Some(defined) = shell.functions.get(name) else {
            let is_declare = matches!(shell.builtin, "declare" | "typeset");
            let is_quiet = !given.has(b'p') && is_declare && !name.contains(&b'=');
            return Err(if is_quiet {
                Stop::Fail(1)
            } else {
                shell.fail_on(name, if is_declare { "not found" } else { "not a function" })
            });
        };
        if defined.flags & off & READONLY != 0 {
            return Err(shell.fail_on(name, "readonly function"));
        } else if on & EXPORTED != 0 && name.iter().any(|byte| b"/=".contains(byte)) {
            return Err(shell.fail_on(name, "cannot export"));
        } else if on | off != 0 && !given.has(b'p') {
            let flags = (defined.flags | on) & !off & (EXPORTED | READONLY | TRACED);
            Rc::make_mut(&mut shell.functions).entry(name.to_vec()).and_modify(|defined| defined.flags = flags);
        } else if with_body || given.has(b'p') {
            push_function(defined, with_body, given.has(b'p'), &mut out);
        } else {
            push_line(&mut out, &[name]);
        }
        Ok(())
    })?;
    shell.print(&out).map(|_| status)
}

pub fn declare(shell: &mut Shell, words: &[Bytes]) -> Flow<i32> {
    let (is_local, own_level) = (shell.builtin == "local", shell.variables.function_level());
    if is_local {
        shell.note_local();
    }
    if is_local && own_level == 0 {
        // bash has assigned the lists before it comes to the builtin.
        let is_kept = |word: &&Bytes| word.starts_with(b"-") || shell.lists.iter().any(|(text, _)| text == *word);
        let kept: Vec<Bytes> = words.iter().filter(is_kept).cloned().collect();
        if !shell.lists.is_empty() {
            shell.builtin = "declare";
            declare(shell, &kept)?;
            shell.builtin = "local";
        }
        return Err(shell.fail("can only be used in a function"));
    }
    let given = Given::parse(shell, words, "+aAcfFgiIlnprtux")?;
    let (mut on, mut off) = (flags(&given, false), flags(&given, true));
    if given.has(b'f') || given.has(b'F') {
        return functions(shell, &given, on, off);
    } else if given.operands.is_empty() && is_local {
        if shell.variables.function_scope().is_some_and(|scope| scope.options.is_some()) {
            shell.print(b"local -\n")?;
        }
        return list_variables(shell, |variable| variable.level == own_level);
    } else if given.operands.is_empty() && on == 0 && !given.has(b'p') {
        return list_everything(shell);
    } else if given.operands.is_empty() {
        let (kind, others) = (on & ARRAY, on & !ARRAY);
        return list_variables(shell, |found| (kind == 0 || found.is(kind)) && (others == 0 || found.is(others)));
    } else if given.has(b'p') {
        return each(shell, given.operands, &mut |shell, name| {
            let (found, mut out) =
                (shell.variables.get(name).filter(|found| !is_local || found.level == own_level), Vec::new());
            push_declaration(shell, name, found.ok_or_else(|| shell.fail_on(name, "not found"))?, &mut out);
            shell.print(&out).map(drop)
        });
    }
    // Each case excludes the others, so two at once cancel out.
    if on & CASE != 0 {
        on &= if (on & CASE).count_ones() > 1 { !CASE } else { !0 };
        off |= CASE & !on;
    }
    let level = if given.has(b'g') { Some(0) } else { Some(own_level).filter(|level| *level > 0) };
    let request = Request { on, off, level, inherits: given.has(b'I') || shell.has(LOCALVAR_INHERIT) };
    each(shell, given.operands, &mut |shell, text| {
        if is_local && text == b"-" {
            let options = shell.options;
            shell.variables.function_scope().into_iter().for_each(|scope| _ = scope.options.get_or_insert(options));
            return Ok(());
        }
        declare_one(shell, text, request)
    })
}

pub fn export(shell: &mut Shell, words: &[Bytes]) -> Flow<i32> {
    let given = Given::parse(shell, words, "aAfnp")?;
    let flag = if shell.builtin == "export" { EXPORTED } else { READONLY };
    let (on, off) = if given.has(b'n') { (0, flag & EXPORTED) } else { (flag, 0) };
    let kind = flags(&given, false) & ARRAY;
    if given.has(b'f') {
        return functions(shell, &given, on, off);
    } else if given.operands.is_empty() {
        return list_variables(shell, |variable| variable.is(flag) && (kind == 0 || variable.is(kind)));
    }
    each(shell, given.operands, &mut |shell, text| {
        let operand = Operand::parse(text).filter(|operand| operand.subscript.is_none());
        let Operand { name, value, .. } = operand.ok_or_else(|| shell.not_a_name(text))?;
        if on == 0 && value.is_none() && shell.variable(&shell.resolve(name)).is_none() {
            return Ok(());
        }
        let on = on | if value.is_some() { kind } else { 0 };
        declare_one(shell, text, Request { on, off, level: None, inherits: false })
    })
}

/// Gives the running function a variable of its own, unless it has one.
fn make_local(shell: &mut Shell, name: &[u8], level: usize, inherits: bool) -> Flow {
    let outer = shell.variables.get(name).cloned().unwrap_or_default();
    shell.note_override(name);
    if shell.variables.get_within(name, level).is_some_and(|found| found.level == level) {
        return Ok(());
    } else if outer.is(READONLY) && outer.level == 0 {
        return Err(shell.fail_on(name, "readonly variable"));
    }
    if name == b"OPTIND" {
        shell.option_offset = 0;
    }
    let is_handed_in = shell.variables.is_handed_in(&outer);
    let variable = shell.variables.own(name, level);
    variable.flags = outer.flags & if inherits { !(READONLY | REFERENCE) } else { EXPORTED };
    if inherits || is_handed_in {
        variable.value = outer.value;
    }
    if outer.level > level {
        shell.variables.note_mixing(name);
    }
    Ok(())
}

fn declare_one(shell: &mut Shell, text: &[u8], request: Request) -> Flow {
    let Request { mut on, off, level, inherits } = request;
    let Operand { name, subscript, append, value } = Operand::parse(text).ok_or_else(|| shell.not_a_name(text))?;
    let has_list = shell.lists.iter().any(|(spelled, _)| spelled == text);
    if level > Some(0) && shell.is_last_word(name) {
        if on & (INTEGER | READONLY) != 0 {
            notice::lenient("a local `_` that is an integer or read-only, since every command assigns to it");
        }
        return Ok(());
    } else if subscript == Some(b"") && value.is_some() {
        return Err(shell.fail_on(&[name, b"[]"].concat(), "bad array subscript"));
    } else if on & REFERENCE != 0 && has_list {
        return Err(shell.fail_on(name, "reference variable cannot be an array"));
    } else if on & REFERENCE != 0 {
        check_reference(shell, name, subscript, value.filter(|_| !append), level)?;
    }
    let was_reference = shell.flags(&Target::new(name)) & REFERENCE != 0;
    let is_own =
        level.is_none_or(|level| shell.variables.get_within(name, level).is_some_and(|found| found.level == level));
    if (on & REFERENCE != 0 && on & INTEGER != 0) || (was_reference && is_own && subscript.is_some()) {
        notice::give(format_args!("{}: bash would drop this name reference", show(name)));
    }
    let is_export = matches!(shell.builtin, "export" | "readonly");
    if off & REFERENCE != 0 && value.is_some() && was_reference {
        // The value still goes to the variable that it refers to.
        declare_one(shell, text, Request { off: off & !REFERENCE, ..request })?;
        return declare_one(shell, name, Request { on: 0, off: REFERENCE, ..request });
    }
    let within = level.unwrap_or(usize::MAX);
    let follows = (on | off) & REFERENCE == 0 && is_own;
    let target = match () {
        () if follows => shell.resolve_within(name, within),
        // With `-g`, only an item is found through a local reference.
        () if was_reference && subscript.is_some() && within == 0 => Target { within, ..shell.resolve(name) },
        () => Target { within, ..Target::new(name) },
    };
    if target.name.is_empty() {
        return Err(Stop::Fail(1));
    } else if let Some(item) = target.subscript.as_ref().filter(|_| is_export) {
        return Err(shell.not_a_name(&[&target.name, &b"["[..], item, b"]"].concat()));
    } else if let Some(level @ 1..) = level {
        make_local(shell, &target.name, level, inherits)?;
    }
    if is_export || (on | off) & (EXPORTED | READONLY | REFERENCE) != 0 {
        shell.variables.note_mixing(&target.name);
    }
    let old = shell.flags(&target);
    on |= if subscript.is_some() && (old | on) & ARRAY == 0 { INDEXED } else { 0 };
    if on & READONLY != 0 && subscript.is_some() && value.is_some() {
        notice::bash_fault("`declare -r` that assigns to an item");
    } else if has_list
        && old & !on & ASSOCIATIVE != 0
        && level.is_none_or(|level| level == 0)
        && shell.variables.function_level() > 0
    {
        notice::bash_fault(
            "a list for an associative array in a function's `declare -g`, `export` or `readonly` without `-A`",
        );
    }
    let kinds = if old & ARRAY == 0 && (has_list || subscript.is_some()) { ARRAY } else { old };
    let refers = shell.variable(&target).is_some_and(|found| matches!(found.value, Value::Text(_)));
    let complaint = match () {
        () if old & READONLY != 0 && (value.is_some() || off & READONLY != 0 || on & REFERENCE & !old != 0) => {
            "readonly variable"
        }
        () if old & READONLY != 0 && old & off & REFERENCE != 0 && refers => "readonly variable",
        () if kinds & off & ARRAY != 0 => "cannot destroy array variables in this way",
        () if old & INDEXED != 0 && on & ASSOCIATIVE != 0 => "cannot convert indexed to associative array",
        () if old & ASSOCIATIVE != 0 && on & ARRAY == INDEXED => "cannot convert associative to indexed array",
        () if old & ARRAY != 0 && on & REFERENCE != 0 => "reference variable cannot be an array",
        () => "",
    };
    if !complaint.is_empty() && has_list && (is_export || old & READONLY != 0) && level.is_none_or(|level| level == 0) {
        return Err(abort(shell.fail_plainly(&target.name, complaint)));
    } else if !complaint.is_empty() && is_export {
        shell.variable_mut(&target).flags |= on & (EXPORTED | READONLY);
        return Err(shell.grave(shell.fail_plainly(&target.name, complaint)));
    } else if old & READONLY != 0 && value.is_some_and(|value| value.starts_with(b"(")) {
        return Err(shell.grave(shell.fail_plainly(&target.name, complaint)));
    } else if !complaint.is_empty() {
        return Err(shell.fail_on(&target.name, complaint));
    }
    let kind = if on & ASSOCIATIVE != 0 { ASSOCIATIVE } else { on & INDEXED };
    if kind != 0 && shell.value(&target).len() > 0 {
        shell.make_array(&target, kind);
    }
    let exports = if shell.has(ALLEXPORT) && value.is_some() && kind == 0 { EXPORTED } else { 0 };
    let cleared = off
        | if on & REFERENCE != 0 {
            INTEGER | CASE
        } else if kind != 0 {
            REFERENCE
        } else {
            0
        };
    let variable = shell.variable_mut(&target);
    variable.flags = (variable.flags | on & !(READONLY | ARRAY) | kind | exports) & !cleared;
    let is_array = variable.is(ARRAY);
    if let Some(value) = value {
        let written = shell.lists.iter().position(|(spelled, _)| spelled == text).map(|at| shell.lists.remove(at).1);
        match (written, value) {
            (Some(_), _) if subscript.is_some() => {
                return Err(abort(shell.fail_on(name, "cannot assign list to array member")));
            }
            (Some(items), _) => shell.assign_list(&target, items, append)?,
            (None, [b'(', inner @ .., b')'])
                if is_array && ((subscript.is_none() && !is_export) || request.on & ARRAY != 0) =>
            {
                let items = items_of(shell, inner, (old | kind) & ASSOCIATIVE != 0)?;
                shell.assign_list(&target, items, append)?;
            }
            _ => {
                let key = subscript.map(|subscript| shell.argument_key(&target, subscript)).transpose()?;
                shell.assign(&target, key, value.to_vec(), append)?;
            }
        }
    }
    shell.variable_mut(&target).flags |= on & READONLY & !off;
    if on & (EXPORTED | READONLY) != 0 && level.is_none() {
        shell.variables.keep(&target.name);
    }
    Ok(())
}

fn check_reference(
    shell: &Shell,
    name: &[u8],
    subscript: Option<&[u8]>,
    value: Option<&[u8]>,
    level: Option<usize>,
) -> Flow {
    let is_global = level.is_none_or(|level| level == 0);
    let current = shell
        .variables
        .get(name)
        .filter(|found| found.level == level.unwrap_or(0))
        .and_then(|found| found.value.scalar());
    if subscript.is_some() {
        return Err(shell.fail_on(name, "reference variable cannot be an array"));
    }
    let Some(value) = value.or(current.as_ref().map(|text| &text[..])) else { return Ok(()) };
    match split_subscript(value) {
        None => Err(shell.fail(format_args!("`{}': invalid variable name for name reference", show(value)))),
        Some((other, _)) if other == name && is_global => {
            Err(shell.fail_on(name, "nameref variable self references not allowed"))
        }
        Some(_) => Ok(()),
    }
}

/// The items of a list that came quoted, as in `declare -a list="($text)"`.
fn items_of(shell: &mut Shell, text: &[u8], is_associative: bool) -> Flow<Vec<Item>> {
    let elements = shell.parser(text).all_elements().map_err(|error| shell.fail(error.message))?;
    shell.at_once(async |shell| shell.expand_list(&elements, is_associative).await)
}

pub fn unset(shell: &mut Shell, words: &[Bytes]) -> Flow<i32> {
    let given = Given::parse(shell, words, "fnv")?;
    if given.has(b'f') && given.has(b'v') {
        return Err(shell.fail("cannot simultaneously unset a function and a variable"));
    }
    each(shell, given.operands, &mut |shell, text| {
        let is_absent = is_name(text) && shell.variables.get(text).is_none() && given.options.is_empty();
        let Some((name, subscript)) = shell.split_argument(text).filter(|_| !given.has(b'f') && !is_absent) else {
            return match shell.functions.get(text) {
                _ if given.has(b'v') => Err(shell.not_a_name(text)),
                Some(defined) if defined.flags & READONLY != 0 => {
                    Err(shell.fail_on(text, "cannot unset: readonly function"))
                }
                Some(_) => {
                    Rc::make_mut(&mut shell.functions).remove(text);
                    Ok(())
                }
                None => Ok(()),
            };
        };
        let target = if given.has(b'n') { Target::new(name) } else { shell.resolve(name) };
        let flags = shell.flags(&target);
        match subscript.or(target.subscript.as_deref()) {
            _ if shell.variable(&target).is_none() || (given.has(b'n') && flags & (REFERENCE | READONLY) == 0) => {
                Ok(())
            }
            Some(b"@" | b"*") if flags & (INDEXED | READONLY) == INDEXED => {
                if let items @ Value::Indexed(_) = &mut shell.variable_mut(&target).value {
                    *items = Value::list([]);
                }
                Ok(())
            }
            subscript => {
                let key = subscript.map(|subscript| shell.argument_key(&target, subscript)).transpose()?;
                shell.unset(&target, key)
            }
        }
    })
}
