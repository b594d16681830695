// `path`, in its POSIX form.

const text = (value, name = "path") =>
  typeof value === "string" ? value : load("errors").expectType(name, value, "string");
const isAbsolute = (path) => text(path).startsWith("/");
const withoutLastSlashes = (path) => path.replace(/(?<=[^/])\/+$/, "");

function segments(path) {
  const kept = [];
  for (const segment of path.split("/")) {
    if (segment === ".." && kept.length && kept.at(-1) !== "..") kept.pop();
    else if (segment === ".." ? !isAbsolute(path) : segment && segment !== ".") kept.push(segment);
  }
  return kept;
}

function normalize(path) {
  const root = isAbsolute(path) ? "/" : "";
  const body = segments(path).join("/") || (root ? "" : ".");
  return root + body + (body && path.endsWith("/") ? "/" : "");
}

const join = (...paths) => normalize(paths.filter((path) => text(path)).join("/"));

function resolve(...paths) {
  const whole = paths.reduce(
    (base, path, i) => (text(path, `paths[${i}]`).startsWith("/") ? path : `${base}/${path}`),
    native.cwd(),
  );
  return `/${segments(whole).join("/")}`;
}

function relative(from, to) {
  const [source, target] = [segments(resolve(text(from, "from"))), segments(resolve(text(to, "to")))];
  let shared = 0;
  while (shared < source.length && source[shared] === target[shared]) shared++;
  return [...source.slice(shared).fill(".."), ...target.slice(shared)].join("/");
}

function dirname(path) {
  const slash = withoutLastSlashes(text(path)).lastIndexOf("/");
  if (slash < 0) return ".";
  if (slash === 0 || !/[^/]/.test(path)) return "/";
  // POSIX lets a root of two slashes mean something else than one.
  return path.slice(0, slash === 1 && isAbsolute(path) ? 2 : slash);
}

function basename(path, suffix) {
  const trimmed = withoutLastSlashes(text(path));
  const name = trimmed.slice(trimmed.lastIndexOf("/") + 1);
  if (!suffix || !name.endsWith(text(suffix, "suffix"))) return name;
  return name === suffix && path !== suffix ? name : name.slice(0, -suffix.length);
}

function extname(path) {
  const name = basename(path);
  const dot = name.lastIndexOf(".");
  return dot <= 0 || name === ".." ? "" : name.slice(dot);
}

function parse(path) {
  const [base, ext] = [basename(path), extname(path)];
  const dir = withoutLastSlashes(path).includes("/") ? dirname(path) : "";
  return { root: isAbsolute(path) ? "/" : "", dir, base, ext, name: base.slice(0, base.length - ext.length) };
}

function format({ root, dir, base, name, ext }) {
  const folder = dir || root || "";
  const file = base || `${name ?? ""}${ext && !ext.startsWith(".") ? "." : ""}${ext ?? ""}`;
  return folder && folder !== root ? `${folder}/${file}` : folder + file;
}

const path = {
  sep: "/",
  delimiter: ":",
  basename,
  dirname,
  extname,
  format,
  isAbsolute,
  join,
  normalize,
  parse,
  relative,
  resolve,
};
path.posix = path;
path.toNamespacedPath = (same) => same;

return Object.defineProperty(path, "win32", {
  get() {
    throw load("errors").unsupported("path.win32");
  },
});
