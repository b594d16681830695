// What the file functions share: reading their arguments, and failing with Node's errors.

const ERRORS = {
  EPERM: [1, "operation not permitted"],
  ENOENT: [2, "no such file or directory"],
  EIO: [5, "i/o error"],
  EBADF: [9, "bad file descriptor"],
  EACCES: [13, "permission denied"],
  EEXIST: [17, "file already exists"],
  ENOTDIR: [20, "not a directory"],
  EISDIR: [21, "illegal operation on a directory"],
  EINVAL: [22, "invalid argument"],
  EPIPE: [32, "broken pipe"],
  ENAMETOOLONG: [36, "name too long"],
  ENOTEMPTY: [39, "directory not empty"],
  ELOOP: [40, "too many symbolic links encountered"],
};

function failure(code, syscall, path, dest) {
  const [number, text] = ERRORS[code];
  const where = (path === undefined ? "" : ` '${path}'`) + (dest === undefined ? "" : ` -> '${dest}'`);
  const error = Object.assign(new Error(`${code}: ${text}, ${syscall}${where}`), { errno: -number, code, syscall });
  if (path !== undefined) error.path = path;
  if (dest !== undefined) error.dest = dest;
  return error;
}

function pathOf(path, name = "path") {
  if (path instanceof Uint8Array) path = native.decode(path);
  else if (path?.href) path = load("url").fileURLToPath(path);
  if (typeof path !== "string") {
    throw load("errors").wrongType(name, "of type string or an instance of Buffer or URL", path);
  }
  if (path.includes("\0")) throw load("errors").wrongValue(name, path, "must not hold null bytes");
  return path;
}

/** Calls `action` with one or two paths as text, and words its failure as that of `syscall`. */
function attempt(syscall, path, action, ...second) {
  const paths = [pathOf(path), ...second.map((dest) => pathOf(dest, "dest"))];
  try {
    return action(...paths);
  } catch (error) {
    throw Object.hasOwn(ERRORS, error?.code) && !error.errno ? failure(error.code, syscall, ...paths) : error;
  }
}

/** A file's facts, or undefined if there is none. */
function probe(path, follow = true) {
  try {
    return native.stat(path, follow);
  } catch (error) {
    if (error.code === "ENOENT" || error.code === "ENOTDIR") return undefined;
    throw error;
  }
}

/** A bare string in place of the options is the encoding. */
function optionsOf(where, options, known) {
  const given = typeof options === "string" ? { encoding: options } : load("errors").only(where, options, known);
  if (given.signal?.aborted) throw load("errors").aborted(given.signal);
  return given;
}

const modeOf = (mode) =>
  load("errors").expectInteger("mode", typeof mode === "string" ? parseInt(mode, 8) : mode) & 0o7777;

return { attempt, failure, modeOf, optionsOf, pathOf, probe };
