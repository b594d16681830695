// The global `performance`. Its clock starts when the sandbox first reads it.

let origin;
let entries = [];

const start = () => (origin ??= native.now());
function now() {
  const from = start();
  return (native.now() - from) / 1000;
}

function record(entryType, name, startTime, duration, detail = null) {
  entries.push({ name: `${name}`, entryType, startTime, duration, detail });
  return entries.at(-1);
}

function timeOf(mark) {
  if (typeof mark !== "string") return mark;
  const entry = entries.findLast((each) => each.entryType === "mark" && each.name === mark);
  if (!entry) throw new DOMException(`The "${mark}" performance mark has not been set`, "SyntaxError");
  return entry.startTime;
}

const clearer = (type) => (name) => {
  entries = entries.filter((entry) => entry.entryType !== type || (name !== undefined && entry.name !== name));
};

return {
  get timeOrigin() {
    return start() / 1000;
  },
  now,
  mark: (name, options) => record("mark", name, options?.startTime ?? now(), 0, options?.detail),
  measure(name, from, to) {
    const span =
      typeof from === "object"
        ? load("errors").only("performance.measure", from, ["start", "end", "detail"])
        : { start: from, end: to };
    const startTime = timeOf(span.start) ?? 0;
    return record("measure", name, startTime, (timeOf(span.end) ?? now()) - startTime, span.detail);
  },
  getEntries: () => [...entries],
  getEntriesByName: (name, type) =>
    entries.filter((entry) => entry.name === name && (!type || entry.entryType === type)),
  getEntriesByType: (type) => entries.filter((entry) => entry.entryType === type),
  clearMarks: clearer("mark"),
  clearMeasures: clearer("measure"),
};
