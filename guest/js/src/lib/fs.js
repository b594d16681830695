// `fs`. The synchronous functions do the work; the callback and promise forms wrap them.

const { expectInteger, only, refuse } = load("errors");
const { canonical, deliver, writable } = load("encodings");
const { attempt, failure, modeOf, optionsOf, pathOf, probe } = load("syscall");
const descriptors = load("fs_descriptors");
const { STANDARD, closeSync, openSync, pathBehind, readSync, writeSync } = descriptors;

/** Calls `action` with a descriptor: `file` itself, or one that is open for just that long. */
function withDescriptor(file, flag, mode, action) {
  if (typeof file === "number") return action(file);
  const fd = openSync(file, flag, mode);
  try {
    return action(fd);
  } finally {
    closeSync(fd);
  }
}

const isPlainPath = (file) => typeof file !== "number" && !(pathOf(file) in STANDARD);

function readFileSync(file, options) {
  const { encoding, flag = "r" } = optionsOf("fs.readFile", options, ["encoding", "flag", "signal"]);
  if (flag !== "r" || !isPlainPath(file)) {
    return deliver(
      withDescriptor(file, flag, undefined, (fd) => descriptors.take(fd, Infinity)),
      encoding,
    );
  }
  if (encoding && encoding !== "buffer" && canonical(encoding) === "utf8")
    return attempt("open", file, native.readText);
  return deliver(attempt("open", file, native.read), encoding);
}

const writer = (where, usualFlag) => (file, data, options) => {
  const {
    encoding,
    flag = usualFlag,
    mode,
  } = optionsOf(where, options, ["encoding", "flag", "mode", "flush", "signal"]);
  const content = writable(data, encoding);
  if ((flag === "w" || flag === "a") && mode === undefined && isPlainPath(file)) {
    attempt("open", file, (path) => (flag === "w" ? native.writeFile : native.append)(path, content));
  } else withDescriptor(file, flag, mode, (fd) => descriptors.put(fd, content));
};

const inspector = (syscall, follow) => (path, options) => {
  const { throwIfNoEntry = true, bigint } = only(`fs.${syscall}`, options, ["throwIfNoEntry", "bigint"]);
  if (bigint) throw load("errors").unsupported(`The option "bigint" of fs.${syscall}`);
  const facts = attempt(syscall, path, (name) => (throwIfNoEntry ? native.stat : probe)(name, follow));
  return facts && new (load("fs_stats").Stats)(facts);
};

function existsSync(path) {
  try {
    return Boolean(native.stat(pathOf(path), true));
  } catch {
    return false;
  }
}

/** Tries to make a folder below a missing one. That always fails, and the error shows whether writing is allowed. */
function isLocked(path, kind) {
  try {
    native.mkdir(`${kind === "dir" ? path : load("path").dirname(path)}/${Math.random()}/absent`);
  } catch (error) {
    return error.code === "EACCES";
  }
  return false;
}

function accessSync(path, wanted = 0) {
  attempt("access", path, (name) => {
    const { kind, mode } = native.stat(name, true);
    const denied = (wanted & 1 && !(mode & 0o111)) || (wanted & 2 && isLocked(native.realPath(name), kind));
    if (denied) throw failure("EACCES", "access", name);
  });
}

function unlinkSync(path) {
  attempt("unlink", path, (name) => {
    if (native.stat(name, false).kind === "dir") throw failure("EISDIR", "unlink", name);
    native.remove(name, false);
  });
}

function copyFileSync(source, target, mode = 0) {
  const copy = (from, to) => {
    if (mode & 1 && probe(to, false)) throw failure("EEXIST", "copyfile", from, to);
    native.copy(from, to);
  };
  attempt("copyfile", source, copy, target);
}

function truncateSync(path, length = 0) {
  const content = new Uint8Array(expectInteger("len", length));
  attempt("open", path, (name) => {
    content.set(native.readRange(name, 0, length));
    native.writeFile(name, content);
  });
}

function utimesSync(path, _accessed, modified) {
  const millis = modified instanceof Date ? modified.getTime() : modified * 1000;
  if (!Number.isFinite(millis)) throw load("errors").wrongType("time", "a Date or a number of seconds", modified);
  attempt("utime", path, (name) => native.setMtime(name, millis));
}

const pathReader = (syscall, read) => (path, options) => {
  const { encoding } = optionsOf(`fs.${syscall}`, options, ["encoding"]);
  return deliver(native.encode(attempt(syscall, path, read)), encoding ?? "utf8");
};

const fs = {
  readFileSync,
  writeFileSync: writer("fs.writeFile", "w"),
  appendFileSync: writer("fs.appendFile", "a"),
  statSync: inspector("stat", true),
  lstatSync: inspector("lstat", false),
  fstatSync: (fd, options) => fs.statSync(pathBehind(fd, "fstat"), options),
  ftruncateSync: (fd, length) => truncateSync(pathBehind(fd, "ftruncate", "writes"), length),
  fsyncSync: (fd) => void pathBehind(fd, "fsync"),
  renameSync: (from, to) => void attempt("rename", from, native.rename, to),
  symlinkSync: (target, path) => void attempt("symlink", target, native.symlink, path),
  chmodSync: (path, mode) => void attempt("chmod", path, (name) => native.chmod(name, modeOf(mode))),
  readlinkSync: pathReader("readlink", native.readLink),
  realpathSync: pathReader("realpath", native.realPath),
  accessSync,
  closeSync,
  copyFileSync,
  openSync,
  readSync,
  truncateSync,
  unlinkSync,
  utimesSync,
  writeSync,
  ...load("fs_trees"),
};

const withCallback =
  (name) =>
  (...args) => {
    const callback =
      name === "close" && args.length < 2 ? () => {} : load("errors").expectType("cb", args.pop(), "function");
    let outcome;
    try {
      if (name === "read" && !ArrayBuffer.isView(args[1]))
        args.splice(1, 0, args[1]?.buffer ?? load("buffer").Buffer.alloc(16384));
      const result = fs[`${name}Sync`](...args);
      outcome =
        name === "read" || name === "write" ? [null, result, args[1]] : result === undefined ? [null] : [null, result];
    } catch (error) {
      if (error instanceof TypeError) throw error;
      outcome = [error];
    }
    load("timers").setImmediate(callback, ...outcome);
  };

for (const name of Object.keys(fs)) fs[name.slice(0, -4)] = withCallback(name.slice(0, -4));

const access = { F_OK: 0, R_OK: 4, W_OK: 2, X_OK: 1 };
const opening = { O_RDONLY: 0, O_WRONLY: 1, O_RDWR: 2, O_CREAT: 64, O_EXCL: 128, O_TRUNC: 512, O_APPEND: 1024 };
Object.assign(fs, access, {
  constants: { ...access, ...opening, COPYFILE_EXCL: 1 },
  existsSync,
  exists: (path, callback) => void load("timers").setImmediate(callback, existsSync(path)),
  createReadStream: (path, options) => new (load("fs_streams").ReadStream)(path, options),
  createWriteStream: (path, options) => new (load("fs_streams").WriteStream)(path, options),
});
fs.exists[Symbol.for("nodejs.util.promisify.custom")] = async (path) => existsSync(path);
refuse(fs, "fs", ["watch", "watchFile", "link", "linkSync", "chown", "chownSync"]);
refuse(
  fs,
  "fs",
  ["glob", "globSync", "opendir", "opendirSync"],
  "use readdir, with { recursive: true } for a whole tree",
);

return load("lazy")(fs, {
  promises: () => load("fs_promises"),
  Stats: () => load("fs_stats").Stats,
  Dirent: () => load("fs_stats").Dirent,
});
