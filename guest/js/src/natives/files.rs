//! The file system. Paths may be relative; an error has a `code`, and lib/syscall.js words it as Node does.

use super::define;
use super::text::{Bytes, Text, decode};
use crate::realm::Realm;
use rquickjs::convert::List;
use rquickjs::{Ctx, Error, Exception, Object, Result, TypedArray};
use std::rc::Rc;
use sys::vfs::{self, Errno, Kind, Stat};

pub fn error(ctx: &Ctx<'_>, errno: Errno) -> Error {
    let (code, text) = errno.describe();
    let exception = Exception::from_message(ctx.clone(), &format!("{code}: {}", text.to_lowercase()));
    exception.and_then(|exception| exception.set("code", code).map(|()| exception)).map_or_else(|e| e, Exception::throw)
}

fn on<T>(
    ctx: &Ctx<'_>,
    realm: &Realm,
    path: &Text,
    act: impl FnOnce(&str) -> std::result::Result<T, Errno>,
) -> Result<T> {
    act(&absolute(realm, path)).map_err(|errno| error(ctx, errno))
}

fn absolute(realm: &Realm, path: &Text) -> String {
    if path.0.starts_with('/') { path.0.clone() } else { vfs::join(&realm.surroundings().1, &path.0) }
}

fn kind(stat: Stat) -> &'static str {
    match stat.kind {
        Kind::File => "file",
        Kind::Dir => "dir",
        Kind::Link => "link",
        Kind::Device => "device",
    }
}

/// The time is in milliseconds.
fn facts<'js>(ctx: Ctx<'js>, stat: Stat) -> Result<Object<'js>> {
    let facts = Object::new(ctx)?;
    facts.set("kind", kind(stat))?;
    facts.set("size", stat.size as f64)?;
    facts.set("mode", stat.mode)?;
    facts.set("mtime", stat.mtime as f64 / 1000.0)?;
    Ok(facts)
}

fn read_range(path: &str, start: u64, count: usize) -> std::result::Result<Vec<u8>, Errno> {
    let (mut reader, mut bytes) = (vfs::open(path)?, Vec::new());
    reader.seek(start);
    while bytes.len() < count && reader.read(&mut bytes)? > 0 {}
    bytes.truncate(count);
    Ok(bytes)
}

fn folder(path: &str) -> std::result::Result<String, Errno> {
    if vfs::stat(path)?.kind == Kind::Dir { vfs::real_path(path) } else { Err(Errno::NotDir) }
}

pub fn install<'js>(native: &Object<'js>, realm: &Rc<Realm>) -> Result<()> {
    define!(native, realm, "umask", |ctx| Ok(vfs::umask()));
    define!(native, realm, "cwd", |ctx| Ok(realm.surroundings().1.clone()));
    define!(native, realm, "chdir", |ctx, path: Text| on(&ctx, &realm, &path, folder)
        .map(|to| realm.surroundings().1 = to));
    define!(native, realm, "stat", |ctx, path: Text, follow: bool| {
        on(&ctx, &realm, &path, if follow { vfs::stat } else { vfs::lstat }).and_then(|stat| facts(ctx, stat))
    });
    define!(native, realm, "list", |ctx, path: Text| {
        let entries = on(&ctx, &realm, &path, vfs::list)?;
        Ok(entries.into_iter().map(|(name, stat)| List((name, kind(stat)))).collect::<Vec<_>>())
    });
    define!(native, realm, "read", |ctx, path: Text| TypedArray::new(ctx.clone(), on(&ctx, &realm, &path, vfs::read)?));
    define!(native, realm, "readText", |ctx, path: Text| decode(&ctx, &on(&ctx, &realm, &path, vfs::read)?));
    define!(native, realm, "readRange", |ctx, path: Text, start: u64, count: f64| {
        TypedArray::new(ctx.clone(), on(&ctx, &realm, &path, |path| read_range(path, start, count as usize))?)
    });
    define!(native, realm, "writeFile", |ctx, path: Text, data: Bytes| on(&ctx, &realm, &path, |p| vfs::write(
        p, data.0
    )));
    define!(native, realm, "append", |ctx, path: Text, data: Bytes| on(&ctx, &realm, &path, |p| vfs::append(
        p, &data.0
    )));
    define!(native, realm, "mkdir", |ctx, path: Text| on(&ctx, &realm, &path, vfs::mkdir));
    define!(native, realm, "remove", |ctx, path: Text, recursive: bool| {
        on(&ctx, &realm, &path, if recursive { vfs::remove_all } else { vfs::remove })
    });
    define!(native, realm, "rename", |ctx, from: Text, to: Text| {
        on(&ctx, &realm, &from, |from| vfs::rename(from, &absolute(&realm, &to)))
    });
    define!(native, realm, "copy", |ctx, from: Text, to: Text| {
        on(&ctx, &realm, &from, |from| vfs::copy(from, &absolute(&realm, &to)))
    });
    define!(native, realm, "symlink", |ctx, target: Text, path: Text| on(&ctx, &realm, &path, |p| vfs::symlink(
        &target.0, p
    )));
    define!(native, realm, "readLink", |ctx, path: Text| on(&ctx, &realm, &path, vfs::read_link));
    define!(native, realm, "realPath", |ctx, path: Text| on(&ctx, &realm, &path, vfs::real_path));
    define!(native, realm, "chmod", |ctx, path: Text, mode: u32| on(&ctx, &realm, &path, |p| vfs::chmod(p, mode)));
    define!(native, realm, "setMtime", |ctx, path: Text, millis: f64| {
        on(&ctx, &realm, &path, |path| vfs::set_mtime(path, (millis * 1000.0) as i64))
    });
    Ok(())
}
