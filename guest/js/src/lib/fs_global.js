// The global `fs`: Node's module, except that a call without a callback gives a promise, and `readFile` gives text.

const fs = load("fs");
const promises = load("fs_promises");

function readFile(path, options) {
  const given =
    typeof options === "string" || options === null ? { encoding: options } : { encoding: "utf8", ...options };
  // Node's "binary" means Latin-1 text, but whoever asks this function for it wants the bytes.
  const bytes = [null, "binary", "buffer", "bytes"].includes(given.encoding);
  return promises.readFile(path, bytes ? { ...given, encoding: null } : given);
}

const combined = Object.defineProperties({}, Object.getOwnPropertyDescriptors(fs));
const awaited = { ...promises, readFile, exists: async (path) => fs.existsSync(path) };
for (const [name, promised] of Object.entries(awaited)) {
  if (typeof promised === "function") {
    combined[name] = (...args) => (typeof args.at(-1) === "function" ? fs[name] : promised)(...args);
  }
}

return combined;
