// `URL`, `URLSearchParams` and the `url` module. The parsing itself is native.

const { coded, only } = load("errors");
const { unescape } = load("querystring");

const CUSTOM = Symbol.for("nodejs.util.inspect.custom");
const PARTS = [
  "href",
  "origin",
  "protocol",
  "username",
  "password",
  "host",
  "hostname",
  "port",
  "pathname",
  "search",
  "hash",
];

const text = (value) => `${value}`.toWellFormed();
const percent = (char) => `%${char.charCodeAt(0).toString(16).toUpperCase()}`;
const formEncode = (value) =>
  encodeURIComponent(value)
    .replace(/[!'()~]/g, percent)
    .replaceAll("%20", "+");

function parseQuery(query) {
  const pairs = query.replace(/^\?/, "").replaceAll("+", " ").split("&").filter(Boolean);
  return pairs.map((pair) => /^([^=]*)=?(.*)$/s.exec(pair).slice(1).map(unescape));
}

/** Gives a URLSearchParams the pairs of a query, and the function that it must tell of changes. */
let bind;

class URLSearchParams {
  #pairs;
  #changed;

  constructor(init = "") {
    if (typeof init !== "object" || init === null) this.#pairs = parseQuery(text(init));
    else this.#pairs = Array.from(init[Symbol.iterator] ? init : Object.entries(init), (pair) => [...pair].map(text));
    if (this.#pairs.some((pair) => pair.length !== 2)) {
      throw coded(TypeError, "ERR_INVALID_TUPLE", "Each query pair must be an iterable [name, value] tuple");
    }
  }

  static {
    bind = (params, query, changed) => {
      params.#pairs = parseQuery(query);
      params.#changed = changed;
    };
  }

  get size() {
    return this.#pairs.length;
  }

  append(name, value) {
    this.#pairs.push([text(name), text(value)]);
    this.#changed?.();
  }

  delete(name, value) {
    this.#pairs = this.#pairs.filter(
      (pair) => pair[0] !== text(name) || (value !== undefined && pair[1] !== text(value)),
    );
    this.#changed?.();
  }

  set(name, value) {
    const first = this.#pairs.find((pair) => pair[0] === text(name));
    if (!first) return this.append(name, value);
    first[1] = text(value);
    this.#pairs = this.#pairs.filter((pair) => pair === first || pair[0] !== first[0]);
    return this.#changed?.();
  }

  sort() {
    this.#pairs.sort(([a], [b]) => (a < b ? -1 : Number(a > b)));
    this.#changed?.();
  }

  get(name) {
    return this.getAll(name)[0] ?? null;
  }

  getAll(name) {
    const key = text(name);
    return this.#pairs.filter((pair) => pair[0] === key).map((pair) => pair[1]);
  }

  has(name, value) {
    return this.getAll(name).some((each) => value === undefined || each === text(value));
  }

  forEach(visit, self) {
    for (const [name, value] of this) visit.call(self, value, name, this);
  }

  *entries() {
    for (let i = 0; i < this.#pairs.length; i++) yield [...this.#pairs[i]];
  }

  keys() {
    return this.entries().map((pair) => pair[0]);
  }

  values() {
    return this.entries().map((pair) => pair[1]);
  }

  [Symbol.iterator]() {
    return this.entries();
  }

  toString() {
    return this.#pairs.map((pair) => pair.map(formEncode).join("=")).join("&");
  }

  [CUSTOM](_depth, options, inspect) {
    const entries = this.#pairs.map((pair) => pair.map((each) => inspect(each, options)).join(" => "));
    const line = entries.join(", ");
    if (line.length > options.breakLength) return `URLSearchParams {\n  ${entries.join(",\n  ")} }`;
    return `URLSearchParams {${line && ` ${line} `}}`;
  }
}

const parse = (input, base) => native.parseUrl(text(input), base === undefined ? undefined : text(base));

class URL {
  #parts;
  #params;

  constructor(input, base) {
    this.#parts = parse(input, base);
    if (!this.#parts) throw Object.assign(coded(TypeError, "ERR_INVALID_URL", "Invalid URL"), { input: `${input}` });
  }

  static canParse(input, base) {
    return Boolean(parse(input, base));
  }

  static parse(input, base) {
    return URL.canParse(input, base) ? new URL(input, base) : null;
  }

  static {
    PARTS.forEach((name, index) => {
      function get() {
        return this.#parts[index];
      }
      function set(value) {
        this.#parts = name === "href" ? new URL(value).#parts : native.changeUrl(this.href, name, text(value));
        if (this.#params) this.#bindParams();
      }
      Object.defineProperty(this.prototype, name, { get, set: name === "origin" ? undefined : set, enumerable: true });
    });
  }

  #bindParams() {
    bind(
      this.#params,
      this.search,
      () => void (this.#parts = native.changeUrl(this.href, "search", `${this.#params}`)),
    );
  }

  get searchParams() {
    if (!this.#params) {
      this.#params = new URLSearchParams();
      this.#bindParams();
    }
    return this.#params;
  }

  toString() {
    return this.href;
  }

  toJSON() {
    return this.href;
  }

  [CUSTOM](depth, options, inspect) {
    if (depth < 0) return "[URL]";
    const shown = Object.fromEntries(PARTS.toSpliced(-1, 0, "searchParams").map((name) => [name, this[name]]));
    return `URL ${inspect(shown, options)}`;
  }
}

for (const type of [URL, URLSearchParams])
  Object.defineProperty(type.prototype, Symbol.toStringTag, { value: type.name });

function fileURLToPath(input) {
  const url = new URL(input);
  if (url.protocol !== "file:") throw coded(TypeError, "ERR_INVALID_URL_SCHEME", "The URL must be of scheme file");
  if (url.host) throw coded(TypeError, "ERR_INVALID_FILE_URL_HOST", 'File URL host must be "localhost" or empty');
  if (/%2f/i.test(url.pathname)) {
    throw coded(TypeError, "ERR_INVALID_FILE_URL_PATH", "File URL path must not include encoded / characters");
  }
  return decodeURIComponent(url.pathname);
}

function pathToFileURL(path) {
  const absolute = load("path")
    .resolve(path)
    .replace(/(?<!\/)$/, path.endsWith("/") ? "/" : "");
  return new URL(`file://${absolute.replace(/[%?#\\\t\n\r]/g, encodeURIComponent)}`);
}

/** The older `url.parse`, which also takes a bare path. */
function legacyParse(input, withQuery) {
  const url = URL.parse(input);
  const [, pathname, search, hash] = /^([^?#]*)(\?[^#]*)?(#.*)?$/s.exec(
    url ? url.pathname + url.search + url.hash : input,
  );
  const query = withQuery ? load("querystring").parse(search?.slice(1)) : (search?.slice(1) ?? null);
  const auth = url?.username && unescape(url.username + (url.password && `:${url.password}`));
  const { protocol, host, port, hostname, href = input } = url ?? {};
  const slashes = url?.href.startsWith(`${protocol}//`);
  const parts = {
    protocol,
    slashes,
    auth,
    host,
    port,
    hostname,
    hash,
    search,
    query,
    pathname,
    path: pathname + (search ?? ""),
    href,
  };
  for (const name in parts) if (name !== "query") parts[name] ||= null;
  return Object.assign(new (class Url {})(), parts);
}

function format(url, options) {
  only("url.format", options, []);
  if (typeof url === "string" || url instanceof URL) return String(url);
  const {
    protocol,
    auth,
    hostname,
    port,
    host = hostname && hostname + (port ? `:${port}` : ""),
    pathname,
    hash,
  } = url;
  const search = url.search || (typeof url.query === "object" ? load("querystring").stringify(url.query) : "");
  const marked = (mark, part) => (part && !part.startsWith(mark) ? mark + part : (part ?? ""));
  const start = (protocol ? protocol.replace(/:?$/, ":") : "") + (host ? `//${auth ? `${auth}@` : ""}${host}` : "");
  return start + marked(host ? "/" : "", pathname) + marked("?", search) + marked("#", hash);
}

function resolve(from, to) {
  const url = new URL(to, new URL(from, "relative://"));
  return url.protocol === "relative:" ? url.pathname + url.search + url.hash : url.href;
}

return { URL, URLSearchParams, fileURLToPath, pathToFileURL, parse: legacyParse, format, resolve };
