// The global `console`.

const { beforeNextRun } = load("lifecycle");

let indent = "";
const counts = new Map();
const stopwatches = new Map();

function forget() {
  indent = "";
  counts.clear();
  stopwatches.clear();
}

function print(fd, values) {
  const text = values.length === 1 && typeof values[0] === "string" ? values[0] : load("format")(values);
  native.write(fd, `${indent ? indent + text.replaceAll("\n", `\n${indent}`) : text}\n`);
}

const printer =
  (fd) =>
  (...values) =>
    print(fd, values);

function duration(ms) {
  if (ms < 1000) return `${Number(ms.toFixed(3))}ms`;
  if (ms < 60000) return `${(ms / 1000).toFixed(3)}s`;
  const clock = new Date(ms)
    .toISOString()
    .slice(11, 23)
    .replace(/^[0:]+/, "");
  return `${clock} (${ms < 3600000 ? "m" : "h:mm"}:ss.mmm)`;
}

function timeLog(label = "default", ...values) {
  const start = stopwatches.get(`${label}`);
  if (start === undefined) print(2, [`Warning: No such label '${label}' for console.timeEnd() or console.timeLog()`]);
  else print(1, ["%s: %s", label, duration((native.now() - start) / 1000), ...values]);
}

function group(...values) {
  if (values.length) print(1, values);
  indent += "  ";
  beforeNextRun(forget);
}

const console = {
  log: printer(1),
  info: printer(1),
  debug: printer(1),
  dirxml: printer(1),
  warn: printer(2),
  error: printer(2),
  dir: (value, options) => print(1, [load("inspect")(value, { customInspect: false, ...options })]),
  table: (data, columns) => print(1, [typeof data === "object" && data ? load("table")(data, columns) : data]),
  trace(...values) {
    const frames = new Error().stack.replace(/^Error/, "");
    print(2, [`Trace${values.length ? `: ${load("format")(values)}` : ""}${frames}`]);
  },
  assert(holds, ...values) {
    if (!holds) print(2, [`Assertion failed${values.length ? `: ${load("format")(values)}` : ""}`]);
  },
  count(label = "default") {
    const count = (counts.get(`${label}`) ?? 0) + 1;
    beforeNextRun(forget);
    counts.set(`${label}`, count);
    print(1, [`${label}: ${count}`]);
  },
  countReset: (label = "default") => void counts.delete(`${label}`),
  group,
  groupCollapsed: group,
  groupEnd: () => void (indent = indent.slice(2)),
  time(label = "default") {
    beforeNextRun(forget);
    stopwatches.set(`${label}`, native.now());
  },
  timeLog,
  timeEnd(label = "default") {
    timeLog(label);
    stopwatches.delete(`${label}`);
  },
  // Node clears only a terminal.
  clear() {},
};

return Object.defineProperty(console, Symbol.toStringTag, { value: "console" });
