//! What a command's name stands for: `type`, `command`, `hash`, `alias` and `compgen`.

use super::{Given, NAMES, each, push_line};
use crate::execute::traps::{EXIT, RETURN};
use crate::options::{EXPAND_ALIASES, Flag, HASHALL, NOCASEMATCH, POSIX};
use crate::state::{Flow, Hashed, Shell, Stop};
use crate::syntax::{RESERVED, Word, print};
use crate::text::{Bytes, show};
use crate::variables::{ARRAY, EXPORTED, HASH_BUCKETS, Table};
use crate::{programs, quoting};
use bstr::ByteSlice;
use std::rc::Rc;
use sys::common::glob::Glob;
use sys::vfs::{self, Kind};

/// One meaning of a name: its kind, what `command -v` prints, and what follows "NAME is".
type Meaning = (&'static str, Bytes, Bytes);

fn alias_line(name: &[u8], text: &[u8]) -> Bytes {
    [if name.starts_with(b"-") { b"alias -- " } else { &b"alias "[..] }, name, b"=", &quoting::single(text)].concat()
}

/// In the order in which the shell looks. `PATH` is searched only if there is no other, or the caller `wants_file`.
fn meanings(shell: &mut Shell, name: &[u8], wants_all: bool, wants_file: bool) -> Vec<Meaning> {
    let mut found = Vec::new();
    if let Some(text) = shell.aliases.get(name).filter(|_| shell.has(EXPAND_ALIASES)) {
        found.push(("alias", alias_line(name, text), [b"aliased to `", &text[..], b"'"].concat()));
    }
    if RESERVED.iter().any(|word| word.as_bytes() == name) {
        found.push(("keyword", name.to_vec(), b"a shell keyword".to_vec()));
    }
    if let Some(defined) = shell.functions.get(name) {
        found.push(("function", name.to_vec(), [b"a function\n", &print::function(&defined.function)[..]].concat()));
    }
    if super::find(name).is_some() {
        let is_special = shell.has(POSIX) && super::is_special(name);
        found.push((
            "builtin",
            name.to_vec(),
            if is_special { "a special shell builtin" } else { "a shell builtin" }.into(),
        ));
    }
    if !found.is_empty() && !wants_file {
        return found;
    }
    if let Some(path) = shell.recall(name).filter(|_| !wants_all).map(|hashed| hashed.path.clone()) {
        shell.count_hit(name, path.clone());
        found.push(("file", path.clone(), [b"hashed (", &path[..], b")"].concat()));
        return found;
    }
    let on_path = if wants_all || name.contains(&b'/') || shell.has(POSIX) {
        shell.executables(name)
    } else {
        Vec::from_iter(shell.search(name))
    };
    found.extend(on_path.into_iter().map(|path| ("file", path.clone(), path)));
    found
}

pub fn kind(shell: &mut Shell, words: &[Bytes]) -> Flow<i32> {
    let given = Given::parse(shell, words, "afptP")?;
    each(shell, given.operands, &mut |shell, name| {
        let mut found = meanings(shell, name, given.has(b'a'), given.last_of(b"afP").is_some());
        found.retain(|(kind, ..)| *kind == "file" || !(given.has(b'P') || (given.has(b'f') && *kind == "function")));
        found.truncate(if given.has(b'a') { usize::MAX } else { 1 });
        let (form, mut out) = (given.last_of(b"tpP"), Vec::new());
        for (kind, short, long) in &found {
            match form {
                Some(b't') => push_line(&mut out, &[kind.as_bytes()]),
                Some(_) if *kind == "file" => push_line(&mut out, &[short]),
                Some(_) => {}
                None => push_line(&mut out, &[name, b" is ", long]),
            }
        }
        match form {
            _ if !found.is_empty() => shell.print(&out).map(drop),
            Some(_) => Err(Stop::Fail(1)),
            None => Err(shell.fail_on(name, "not found")),
        }
    })
}

pub async fn command(shell: &mut Shell, words: &[Bytes]) -> Flow<i32> {
    let mut given = Given::parse(shell, words, "pvV")?;
    while given.last_of(b"vV").is_none() && given.operands.first().is_some_and(|name| name == b"command") {
        given = Given::parse(shell, &given.operands[1..], "pvV")?;
    }
    if given.operands.is_empty() {
        return Ok(0);
    }
    let Some(form) = given.last_of(b"vV") else {
        shell.builtin = "";
        let usual = format!("/usr/bin/{}", show(&given.operands[0]));
        if given.has(b'p') && programs::at(&usual).is_some() && super::find(&given.operands[0]).is_none() {
            let words = [&[usual.into()], &given.operands[1..]].concat();
            return shell.run_program(&words, Some(given.operands[0].clone()), false).await;
        }
        return shell.run_command(given.operands, false).await;
    };
    let mut out = Vec::new();
    for name in given.operands {
        match meanings(shell, name, false, false).first() {
            Some((_, short, _)) if form == b'v' => push_line(&mut out, &[short]),
            Some((.., long)) => push_line(&mut out, &[name, b" is ", long]),
            None if form == b'V' => _ = shell.fail_on(name, "not found"),
            None => {}
        }
    }
    shell.print(&out).map(|_| out.is_empty().into())
}

pub fn hash(shell: &mut Shell, words: &[Bytes]) -> Flow<i32> {
    let (given, mut out) = (Given::parse(shell, words, "dlp:rt")?, Vec::new());
    let mut listed = Table::with_buckets(HASH_BUCKETS);
    shell.hashed.keys().for_each(|name| _ = listed.slot(name.clone()));
    let listed = listed.ordered().into_iter().filter_map(|(name, _)| shell.hashed.get_key_value(name));
    if !shell.has(HASHALL) {
        return Err(shell.fail("hashing disabled"));
    } else if given.has(b'r') {
        shell.hashed = Rc::default();
    } else if given.operands.is_empty() && given.last_of(b"dt").is_some() {
        return Err(shell.fail("option requires an argument"));
    } else if given.operands.is_empty() && !given.has(b'l') {
        push_line(&mut out, &[if shell.hashed.is_empty() { b"hash: hash table empty" } else { b"hits\tcommand" }]);
        listed
            .for_each(|(_, Hashed { path, hits, .. })| push_line(&mut out, &[format!("{hits:4}\t").as_bytes(), path]));
    } else if given.operands.is_empty() {
        listed.for_each(|(name, Hashed { path, .. })| push_line(&mut out, &[b"builtin hash -p ", path, b" ", name]));
    }
    let status = each(shell, given.operands, &mut |shell, name| {
        let missing = |shell: &Shell| shell.fail_on(name, "not found");
        if given.has(b't') {
            let Hashed { path, hits, .. } = match Rc::make_mut(&mut shell.hashed).get_mut(name) {
                Some(hashed) => hashed,
                None => return Err(missing(shell)),
            };
            *hits += 1;
            match given.operands.len() {
                _ if given.has(b'l') => push_line(&mut out, &[b"builtin hash -p ", path, b" ", name]),
                1 => push_line(&mut out, &[path]),
                _ => push_line(&mut out, &[name, b"\t", path]),
            }
        } else if given.has(b'd') {
            Rc::make_mut(&mut shell.hashed).remove(name).ok_or_else(|| missing(shell))?;
        } else if given.has(b'p')
            || !(name.contains(&b'/') || super::find(name).is_some() || shell.functions.contains_key(name))
        {
            let path = given.value(b'p').map(<[u8]>::to_vec).or_else(|| shell.executables(name).into_iter().next());
            let path = path.ok_or_else(|| missing(shell))?;
            shell.remember(name, path, 0);
        }
        Ok(())
    })?;
    shell.print(&out).map(|_| status)
}

impl Shell {
    pub fn define_alias(&mut self, name: &[u8], text: &[u8]) -> Flow {
        if name.iter().any(|byte| b" \t\n;&|()<>'\"\\`$/".contains(byte)) {
            return Err(self.fail(format_args!("`{}': invalid alias name", show(name))));
        }
        Rc::make_mut(&mut self.aliases).insert(name.to_vec(), text.to_vec());
        Ok(())
    }
}

pub fn alias(shell: &mut Shell, words: &[Bytes]) -> Flow<i32> {
    let (given, mut out) = (Given::parse(shell, words, "p")?, Vec::new());
    if given.operands.is_empty() || given.has(b'p') {
        shell.aliases.iter().for_each(|(name, text)| push_line(&mut out, &[&alias_line(name, text)]));
    }
    let status = each(shell, given.operands, &mut |shell, word| match memchr::memchr(b'=', word) {
        Some(at @ 1..) => shell.define_alias(&word[..at], &word[at + 1..]),
        _ => {
            let text = shell.aliases.get(word).ok_or_else(|| shell.fail_on(word, "not found"))?;
            push_line(&mut out, &[&alias_line(word, text)]);
            Ok(())
        }
    })?;
    shell.print(&out).map(|_| status)
}

pub fn unalias(shell: &mut Shell, words: &[Bytes]) -> Flow<i32> {
    let given = Given::parse(shell, words, "a")?;
    if given.has(b'a') {
        shell.aliases = Rc::default();
        return Ok(0);
    } else if given.operands.is_empty() {
        return Err(shell.misuse("usage: unalias [-a] name [name ...]"));
    }
    each(shell, given.operands, &mut |shell, name| {
        Rc::make_mut(&mut shell.aliases).remove(name).map(drop).ok_or_else(|| shell.fail_on(name, "not found"))
    })
}

fn completions(shell: &Shell, action: &[u8], start: &[u8]) -> Flow<Vec<Bytes>> {
    let owned = |names: &mut dyn Iterator<Item = &str>| names.map(Bytes::from).collect();
    let variables = |flags: u16| {
        let listed = shell.variables.sorted().into_iter().filter(|(_, found)| shell.has_value(found));
        listed.filter(|(_, found)| flags == 0 || found.is(flags)).map(|(name, _)| name.to_vec()).collect()
    };
    Ok(match action {
        b"a" | b"alias" => shell.aliases.keys().cloned().collect(),
        b"b" | b"builtin" | b"enabled" => owned(&mut NAMES.iter().copied()),
        b"k" | b"keyword" => owned(&mut RESERVED.into_iter()),
        b"function" => shell.functions.keys().cloned().collect(),
        b"v" | b"variable" => variables(0),
        b"e" | b"export" => variables(EXPORTED),
        b"arrayvar" => variables(ARRAY),
        b"setopt" | b"shopt" => owned(&mut Flag::all(action == b"shopt").map(Flag::name)),
        b"signal" => (EXIT..=RETURN).map(|event| super::jobs::event_name(event, "SIG").into()).collect(),
        b"c" | b"command" => {
            let own =
                ["alias", "keyword", "function", "builtin"].map(|action| completions(shell, action.as_bytes(), start));
            [own.into_iter().collect::<Flow<Vec<_>>>()?.concat(), owned(&mut programs::names())].concat()
        }
        b"f" | b"file" | b"d" | b"directory" => {
            let folder = &start[..memchr::memrchr(b'/', start).map_or(0, |at| at + 1)];
            let entries = shell.path(&[folder, b"."].concat()).and_then(|path| vfs::list(&path)).unwrap_or_default();
            let dots = [".", ".."].map(String::from).into_iter().filter(|_| start.len() > folder.len());
            let paths =
                dots.chain(entries.into_iter().map(|(name, _)| name)).map(|name| [folder, name.as_bytes()].concat());
            paths
                .filter(|path| action[0] == b'f' || shell.stat(path).is_some_and(|stat| stat.kind == Kind::Dir))
                .collect()
        }
        _ => return Err(shell.misuse(format_args!("{}: invalid action name", show(action)))),
    })
}

pub async fn compgen(shell: &mut Shell, words: &[Bytes]) -> Flow<i32> {
    let given = Given::parse(shell, words, "abcdefkvA:G:W:P:S:X:")?;
    let (start, mut found) = (given.operands.first().map_or(&b""[..], |word| word), Vec::new());
    for (letter, _, value) in given.options.iter().filter(|(letter, ..)| !b"GWPSX".contains(letter)) {
        found.extend(completions(shell, if *letter == b'A' { value } else { std::slice::from_ref(letter) }, start)?);
    }
    if let Some(list) = given.value(b'W') {
        let elements = shell.parser(list).all_elements().map_err(|error| shell.fail(error.message))?;
        let options = shell.options;
        shell.options.set(crate::options::NOGLOB, true);
        let items = shell.expand_list(&elements, false).await;
        shell.options = options;
        found.extend(items?.into_iter().map(|item| item.value));
    }
    found.retain(|word| word.starts_with(start));
    if let Some(pattern) = given.value(b'G') {
        let mut paths = Vec::new();
        shell
            .expand_word(
                &Word { parts: vec![crate::syntax::Part::Text(pattern.to_vec())], ..Word::default() },
                &mut paths,
            )
            .await?;
        found.extend(paths.into_iter().filter(|path| shell.stat(path).is_some()));
    }
    if let Some(filter) = given.value(b'X') {
        let pattern = filter.strip_prefix(b"!").unwrap_or(filter).replace("&", start);
        let glob = Glob::new(&pattern, shell.dialect(shell.has(NOCASEMATCH)));
        found.retain(|word| glob.matches(word) == filter.starts_with(b"!"));
    }
    let ([prefix, suffix], mut out) = ([b'P', b'S'].map(|letter| given.value(letter).unwrap_or_default()), Vec::new());
    found.iter().for_each(|word| push_line(&mut out, &[prefix, word, suffix]));
    shell.print(&out).map(|_| (found.is_empty() && !given.options.is_empty()).into())
}
