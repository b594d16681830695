//! `cd`, `pwd`, and the stack of folders.

use super::{Given, push_line};
use crate::options::{CDABLE_VARS, PHYSICAL};
use crate::state::{Flow, Shell, Stop};
use crate::text::{Bytes, Text, number, show};
use sys::vfs::{self, Errno, Kind, Place};

fn check_folder(path: &str) -> Result<(), Errno> {
    if vfs::stat(if path.is_empty() { "/" } else { path })?.kind == Kind::Dir { Ok(()) } else { Err(Errno::NotDir) }
}

/// `..` takes back the name before it, even if that is a link, or is a part of `cwd` that has since been removed.
fn logical(path: &str, cwd: &str) -> Result<String, Errno> {
    let mut plain = String::new();
    for name in path.split('/').filter(|name| !matches!(*name, "" | ".")) {
        if name == ".." {
            if !format!("{cwd}/").starts_with(&format!("{plain}/")) {
                check_folder(&plain)?;
            }
            plain.truncate(plain.rfind('/').unwrap_or(0));
        } else {
            plain.extend(["/", name]);
        }
    }
    check_folder(&plain).map(|()| if plain.is_empty() { "/".to_owned() } else { plain })
}

impl Shell {
    /// The current folder, and then those that `pushd` has saved.
    pub fn folder_stack(&self) -> Vec<Bytes> {
        std::iter::once(self.cwd.as_bytes().to_vec()).chain(self.folders.iter().cloned()).collect()
    }

    /// The place in `folder_stack` that `+2` or `-0` means.
    pub fn folder_index(&self, word: &[u8]) -> Option<usize> {
        let count = usize::try_from(number(word)?.unsigned_abs()).ok().filter(|count| *count <= self.folders.len())?;
        Some(if word.starts_with(b"-") { self.folders.len() - count } else { count })
    }

    /// With `~` for the home folder.
    pub fn abbreviated(&self, folder: &[u8]) -> Bytes {
        match self.text("HOME").filter(|home| home.len() > 1).and_then(|home| folder.strip_prefix(&home[..])) {
            Some(rest @ ([] | [b'/', ..])) => [b"~", rest].concat(),
            _ => folder.to_vec(),
        }
    }

    fn enter(&mut self, name: &[u8], is_physical: bool) -> Result<Flow, Errno> {
        if name.is_empty() && is_physical {
            return Err(Errno::NoEntry);
        }
        let path = self.path(if name.is_empty() { b"." } else { name })?;
        let text = show(name);
        let physical = || check_folder(&path).and_then(|()| vfs::real_path(&path));
        let by_name = || logical(&vfs::join(&self.cwd, if name.is_empty() { "." } else { &text }), &self.cwd);
        self.cwd = if is_physical { physical() } else { by_name().or_else(|_| physical()) }?.into();
        self.place = Place::new(&vfs::enter(&self.cwd)?);
        let (old, new) = (self.text("PWD").unwrap_or_default(), self.cwd.as_bytes().to_vec());
        Ok(self.set(b"OLDPWD", Text::unwrap_or_clone(old)).and(self.set(b"PWD", new)))
    }

    fn change_folder(&mut self, name: &[u8], is_physical: bool) -> Flow<i32> {
        let is_anchored =
            name.starts_with(b"/") || matches!(name.split(|byte| *byte == b'/').next(), Some(b"." | b".."));
        let bases = self.text("CDPATH").filter(|_| !is_anchored).unwrap_or_default();
        for base in bases.split(|byte| *byte == b':').filter(|_| !bases.is_empty()) {
            if let Ok(flow) = self.enter(&[if base.is_empty() { b"." } else { base }, b"/", name].concat(), is_physical)
            {
                return flow.and_then(|()| if base.is_empty() { Ok(0) } else { pwd(self, &[]) });
            }
        }
        match self.enter(name, is_physical) {
            Ok(flow) => flow.map(|()| 0),
            Err(errno) => match self.text(&show(name)).filter(|_| self.has(CDABLE_VARS)) {
                Some(value) if self.enter(&value, is_physical).is_ok() => self.print(&[&value[..], b"\n"].concat()),
                _ => Err(self.fail_on(name, errno)),
            },
        }
    }
}

fn wants_physical(shell: &Shell, given: &Given<'_>) -> bool {
    given.last_of(b"LP").map_or(shell.has(PHYSICAL), |letter| letter == b'P')
}

pub fn cd(shell: &mut Shell, words: &[Bytes]) -> Flow<i32> {
    let given = Given::parse(shell, words, "LPe")?;
    let is_physical = wants_physical(shell, &given);
    let from = |name| shell.text(name).ok_or_else(|| shell.fail(format_args!("{name} not set")));
    match given.operands {
        [] => shell.change_folder(&from("HOME")?, is_physical),
        [dash] if dash == b"-" => {
            let old = from("OLDPWD")?;
            shell.change_folder(&old, is_physical)?;
            shell.print(&[&old[..], b"\n"].concat())
        }
        [name] => shell.change_folder(name, is_physical),
        _ => Err(shell.fail("too many arguments")),
    }
}

pub fn pwd(shell: &mut Shell, words: &[Bytes]) -> Flow<i32> {
    let is_physical = wants_physical(shell, &Given::parse(shell, words, "LP")?);
    let folder = if is_physical {
        vfs::real_path(&shell.cwd)
            .or_else(|_| vfs::real_path(&shell.place.path()))
            .map_err(|errno| shell.fail(errno))?
    } else {
        shell.cwd.to_string()
    };
    shell.print((folder + "\n").as_bytes())
}

/// The option letters, the place that `+N` or `-N` names, and a folder.
fn stack_words<'a>(shell: &Shell, words: &'a [Bytes], known: &[u8]) -> Flow<(Bytes, Option<usize>, Option<&'a Bytes>)> {
    let (mut letters, mut index, mut folder, mut has_options) = (Vec::new(), None, None, true);
    for word in words {
        match &word[..] {
            b"--" if has_options => has_options = false,
            [b'+' | b'-', b'0'..=b'9', ..] if has_options && number(word).is_some() => {
                index = Some(
                    shell
                        .folder_index(word)
                        .ok_or_else(|| shell.fail_on(word, "directory stack index out of range"))?,
                );
            }
            [b'-', letter] if has_options && known.contains(letter) => letters.push(*letter),
            _ if shell.builtin != "pushd" || (has_options && matches!(word[..], [b'+' | b'-', _, ..])) => {
                let what = if matches!(word[..], [b'+' | b'-', ..]) { "number" } else { "option" };
                return Err(shell.misuse(format_args!("{}: invalid {what}", show(word))));
            }
            _ if folder.replace(word).is_some() => return Err(shell.fail("too many arguments")),
            _ => {}
        }
    }
    Ok((letters, index, folder))
}

pub fn dirs(shell: &mut Shell, words: &[Bytes]) -> Flow<i32> {
    let (letters, only, _) = stack_words(shell, words, b"clpv")?;
    if letters.contains(&b'c') {
        shell.folders.clear();
        return Ok(0);
    }
    let spell = |(index, folder): (usize, Bytes)| {
        let label = if letters.contains(&b'v') { format!("{index:2}  ") } else { String::new() };
        [label.into_bytes(), if letters.contains(&b'l') { folder } else { shell.abbreviated(&folder) }].concat()
    };
    let listed =
        shell.folder_stack().into_iter().enumerate().filter(|(index, _)| only.is_none_or(|only| only == *index));
    let (separator, mut out) =
        (if letters.iter().any(|letter| b"pv".contains(letter)) { b'\n' } else { b' ' }, Vec::new());
    push_line(&mut out, &[&listed.map(spell).collect::<Vec<_>>().join(&separator)]);
    shell.print(&out)
}

/// Goes to the first folder unless the shell `stays`, and saves the others.
fn take_stack(shell: &mut Shell, mut stack: Vec<Bytes>, stays: bool) -> Flow<i32> {
    let first = stack.remove(0);
    if !stays && cd(shell, &[b"--".to_vec(), first])? != 0 {
        return Err(Stop::Fail(1));
    }
    shell.folders = stack;
    dirs(shell, &[])
}

pub fn pushd(shell: &mut Shell, words: &[Bytes]) -> Flow<i32> {
    let (letters, index, folder) = stack_words(shell, words, b"n")?;
    let (mut stack, stays) = (shell.folder_stack(), !letters.is_empty());
    match (index, folder) {
        (Some(index), _) if stays => {
            stack.rotate_left(index);
            shell.folders = stack.split_off(1);
            return Ok(0);
        }
        (Some(index), _) => stack.rotate_left(index),
        (_, Some(folder)) => stack.insert(usize::from(stays), folder.clone()),
        _ if stays => return Ok(0),
        _ if stack.len() < 2 => return Err(shell.fail("no other directory")),
        _ => stack.swap(0, 1),
    }
    take_stack(shell, stack, stays)
}

pub fn popd(shell: &mut Shell, words: &[Bytes]) -> Flow<i32> {
    let (letters, index, _) = stack_words(shell, words, b"n")?;
    if shell.folders.is_empty() {
        return Err(shell.fail("directory stack empty"));
    }
    let (mut stack, index) = (shell.folder_stack(), index.unwrap_or(0).max(letters.len().min(1)));
    stack.remove(index);
    take_stack(shell, stack, index > 0)
}
