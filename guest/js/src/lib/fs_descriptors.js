// File descriptors. One is a path and a position, so it does not follow a file that is renamed or removed.

const { expectInteger, only, wrongValue } = load("errors");
const { bytesOf, writable } = load("encodings");
const { attempt, failure, modeOf, probe } = load("syscall");
const { beforeNextRun } = load("lifecycle");

const STANDARD = { __proto__: null, "/dev/stdin": 0, "/dev/fd/0": 0, "/dev/stdout": 1, "/dev/stderr": 2 };
const files = new Map();
let lastFd = 2;
let stdin;

function closeAll() {
  files.clear();
  stdin = undefined;
}

function fileOf(fd, syscall, right) {
  expectInteger("fd", fd);
  if (fd === 0) beforeNextRun(closeAll);
  const file = fd === 0 ? (stdin ??= { reads: true, position: 0, bytes: native.readStdin() }) : files.get(fd);
  if (!file || (right && !file[right])) throw failure("EBADF", syscall);
  return file;
}

function readFlags(flags) {
  if (typeof flags === "number") {
    const [creates, exclusive, truncates, appends] = [64, 128, 512, 1024].map((bit) => Boolean(flags & bit));
    return { reads: (flags & 3) !== 1, writes: (flags & 3) !== 0, creates, exclusive, truncates, appends };
  }
  if (!/^(rs?|wx?|a[xs]?)\+?$/.test(flags)) throw wrongValue("flags", flags);
  const [reads, truncates, appends, both, exclusive] = [..."rwa+x"].map((letter) => flags.includes(letter));
  return { reads: reads || both, writes: !reads || both, creates: !reads, exclusive, truncates, appends };
}

function openSync(path, flags, mode) {
  const file = { ...readFlags(flags ?? "r"), position: 0 };
  return attempt("open", path, (name) => {
    if (name in STANDARD) return STANDARD[name];
    const found = file.creates ? probe(name) : native.stat(name, true);
    if (found && file.exclusive) throw failure("EEXIST", "open", name);
    if (!found || file.truncates) native.writeFile(name, "");
    else if (file.writes && found.kind === "dir") throw failure("EISDIR", "open", name);
    if (!found && mode !== undefined) native.chmod(name, modeOf(mode) & ~native.umask());
    beforeNextRun(closeAll);
    files.set(++lastFd, Object.assign(file, { path: native.realPath(name) }));
    return lastFd;
  });
}

function closeSync(fd) {
  if (expectInteger("fd", fd) > 2 && !files.delete(fd)) throw failure("EBADF", "close");
}

const isPlace = (position) => position !== null && position !== undefined && position >= 0;

/** Up to `length` bytes from `position`, or from the descriptor's own position, which then moves. */
function take(fd, length, position) {
  const file = fileOf(fd, "read", "reads");
  const start = isPlace(position) ? Number(position) : file.position;
  const bytes =
    file.bytes?.slice(start, start + length) ??
    attempt("read", file.path, (path) => native.readRange(path, start, length));
  if (!isPlace(position)) file.position += bytes.length;
  return bytes;
}

function readSync(fd, buffer, offset, length, position) {
  const target = bytesOf(buffer, undefined, "buffer");
  if (typeof offset === "object")
    ({ offset, length, position } = only("fs.read", offset, ["offset", "length", "position", "buffer"]));
  const room = target.length - expectInteger("offset", offset ?? 0, 0, target.length);
  const bytes = take(fd, expectInteger("length", length ?? room, 0, room), position);
  target.set(bytes, offset ?? 0);
  return bytes.length;
}

function overwrite(path, bytes, start) {
  const old = native.read(path);
  const content = new Uint8Array(Math.max(old.length, start + bytes.length));
  content.set(old);
  content.set(bytes, start);
  native.writeFile(path, content);
}

function put(fd, data, position) {
  const bytes = bytesOf(data);
  if (fd === 1 || fd === 2) {
    native.write(fd, bytes);
    return bytes.length;
  }
  const file = fileOf(fd, "write", "writes");
  attempt("write", file.path, (path) => {
    const { size } = native.stat(path, true);
    const start = file.appends ? size : isPlace(position) ? Number(position) : file.position;
    if (start === size) native.append(path, bytes);
    else overwrite(path, bytes, start);
    if (!isPlace(position)) file.position = start + bytes.length;
  });
  return bytes.length;
}

function writeSync(fd, data, offset, length, position) {
  // For text, the arguments after it are the position and the encoding.
  if (typeof data === "string") return put(fd, writable(data, length), offset);
  if (offset && typeof offset === "object")
    ({ offset, length, position } = only("fs.write", offset, ["offset", "length", "position"]));
  const bytes = bytesOf(data, undefined, "buffer");
  const rest = bytes.subarray(expectInteger("offset", offset ?? 0, 0, bytes.length));
  return put(fd, rest.subarray(0, expectInteger("length", length ?? rest.length, 0, rest.length)), position);
}

const pathBehind = (fd, syscall, right) => (fd >= 0 && fd <= 2 ? "/dev/null" : fileOf(fd, syscall, right).path);

return { STANDARD, closeSync, openSync, pathBehind, put, readSync, take, writeSync };
