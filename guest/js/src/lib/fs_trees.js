// The file functions that work on folders and all that is in them.

const { coded, only, unsupported } = load("errors");
const { attempt, failure, modeOf, optionsOf, pathOf, probe } = load("syscall");

const inside = (folder, name) => (folder.endsWith("/") ? folder + name : `${folder}/${name}`);

function readdirSync(path, options) {
  const { encoding, recursive, withFileTypes } = optionsOf("fs.readdir", options, [
    "encoding",
    "recursive",
    "withFileTypes",
  ]);
  const { deliver } = load("encodings");
  const spell = (name) => (encoding ? deliver(native.encode(name), encoding) : name);
  const found = [];
  const folders = [[pathOf(path), ""]];
  for (const [folder, prefix] of folders) {
    for (const [name, kind] of attempt("scandir", folder, native.list)) {
      found.push(withFileTypes ? new (load("fs_stats").Dirent)(spell(name), kind, folder) : spell(prefix + name));
      if (recursive && kind === "dir") folders.push([load("path").join(folder, name), `${prefix}${name}/`]);
    }
  }
  return found;
}

function mkdirSync(path, options) {
  const { recursive, mode } =
    typeof options === "object" ? only("fs.mkdir", options, ["recursive", "mode"]) : { mode: options };
  return attempt("mkdir", path, (name) => {
    const missing = [name];
    if (recursive) {
      if (probe(name)?.kind === "dir") return undefined;
      const { dirname } = load("path");
      while (!probe(dirname(missing[0])) && dirname(missing[0]) !== missing[0]) missing.unshift(dirname(missing[0]));
    }
    for (const folder of missing) {
      // A step such as `a/..` exists once `a` does.
      if (recursive && probe(folder)?.kind === "dir") continue;
      native.mkdir(folder);
      if (mode !== undefined) native.chmod(folder, modeOf(mode) & ~native.umask());
    }
    return recursive ? missing[0] : undefined;
  });
}

function mkdtempSync(prefix, options) {
  optionsOf("fs.mkdtemp", options, ["encoding"]);
  const path =
    pathOf(prefix, "prefix") + Array.from({ length: 6 }, () => Math.floor(Math.random() * 36).toString(36)).join("");
  attempt("mkdtemp", path, native.mkdir);
  return path;
}

function rmSync(path, options) {
  // Retries are for other processes that hold a file, and there are none.
  const { force, recursive } = only("fs.rm", options, ["force", "recursive", "maxRetries", "retryDelay"]);
  const found = attempt("lstat", path, (name) => (force ? probe(name, false) : native.stat(name, false)));
  if (found?.kind === "dir" && !recursive) {
    throw coded(Error, "ERR_FS_EISDIR", `Path is a directory: rm returned EISDIR (is a directory) ${path}`);
  }
  if (found) attempt("rm", path, (name) => native.remove(name, true));
}

function rmdirSync(path, options) {
  const { recursive } = only("fs.rmdir", options, ["recursive", "maxRetries", "retryDelay"]);
  attempt("rmdir", path, (name) => {
    if (native.stat(name, false).kind !== "dir") throw failure("ENOTDIR", "rmdir", name);
    native.remove(name, Boolean(recursive));
  });
}

function copyTree(source, target, options) {
  const { recursive, force = true, errorOnExist, filter, dereference = false, preserveTimestamps } = options;
  const wanted = filter ? filter(source, target) : true;
  if (wanted instanceof Promise) throw unsupported("An async filter of fs.cp");
  if (!wanted) return;
  const { kind, mtime } = native.stat(source, dereference);
  if (kind === "dir") {
    if (!recursive)
      throw coded(Error, "ERR_FS_EISDIR", `Recursive option not enabled, cannot copy a directory: ${source}`);
    mkdirSync(target, { recursive });
    for (const [name] of native.list(source)) copyTree(inside(source, name), inside(target, name), options);
    return;
  }
  if (probe(target, false)) {
    if (!force && errorOnExist) throw coded(Error, "ERR_FS_CP_EEXIST", `Target already exists: ${target}`);
    if (!force) return;
    if (kind === "link") native.remove(target, false);
  }
  const { dirname, resolve } = load("path");
  mkdirSync(dirname(target), { recursive: true });
  if (kind === "link") native.symlink(resolve(dirname(source), native.readLink(source)), target);
  else native.copy(source, target);
  if (preserveTimestamps && kind !== "link") native.setMtime(target, mtime);
}

function cpSync(source, target, options) {
  const given = only("fs.cp", options, [
    "recursive",
    "force",
    "errorOnExist",
    "filter",
    "dereference",
    "preserveTimestamps",
  ]);
  const { resolve } = load("path");
  const copy = (from, to) => {
    if (`${resolve(to)}/`.startsWith(`${resolve(from)}/`)) {
      throw coded(Error, "ERR_FS_CP_EINVAL", `Cannot copy ${from} into itself, ${to}`);
    }
    copyTree(from, to, given);
  };
  attempt("cp", source, copy, target);
}

return { cpSync, mkdirSync, mkdtempSync, readdirSync, rmSync, rmdirSync };
