// Runs a script as the body of an async function, and decides how it ended.
const { stringify } = JSON;
const then = Function.prototype.call.bind(Promise.prototype.then);
const OPENING = "(async function () {";

// Where other modules take part in a run.
const lifecycle = {
  // At build time.
  warm: [],
  // Before each script, to forget the last one.
  begin: [],
  // With an error and whether it was a rejection. Returning true means that the script has handled it.
  uncaught: [],
  // With the status, when the script is about to end. One may return another status.
  exit: [],
  // What `process.exitCode` sets.
  exitCode: undefined,
  // The script's path, if it has one.
  file: undefined,
};

// The id of the call that each tool error came from, which a script cannot alter.
const failedCalls = new WeakMap();
let script;

function compile(source, name) {
  const body = source.replace(/^\ufeff?#!/, "//");
  const evaluate = (text) => native.evaluate(`${OPENING}${text}\n})`, name);
  try {
    return evaluate(body);
  } catch (error) {
    if (!/\b(import|export)\b/.test(body)) throw error;
    return load("imports").compileModule(body, evaluate);
  }
}

function run(source, file, mode, tools) {
  if (mode === "warm") for (const act of lifecycle.warm) act();
  script = { name: file ?? "script.js", source, isMain: mode === "main", settled: false, ending: false };
  lifecycle.exitCode = undefined;
  lifecycle.file = file;
  for (const act of lifecycle.begin) act();
  if (tools) load("tools").install(JSON.parse(tools));
  const main = mode === "print" ? async () => native.evaluate(source, script.name) : compile(source, script.name);
  const current = script;
  // An earlier run's promise can still settle, when this run resolves what it was waiting for.
  const whileCurrent = (act) => (value) => void (script === current && act(value));
  const onValue = (value) => {
    script.settled = true;
    if (mode === "print") load("console").console.log(value);
    else if (script.isMain && value !== undefined) printReturned(value);
  };
  then(main(), whileCurrent(onValue), whileCurrent(onThrow));
}

function printReturned(value) {
  try {
    script.value = load("tools").toJson(value, false);
  } catch {
    script.value = undefined;
  }
  if (script.value === undefined) load("console").console.log(value);
  else if (typeof value !== "string") native.write(1, `${script.value}\n`);
  else native.write(1, value.endsWith("\n") ? value : `${value}\n`);
}

// The script's own frames, innermost first.
function framesOf(error) {
  const lines = typeof error?.stack === "string" ? error.stack.split("\n") : [];
  return lines.filter((line) => /^\s+at .*:\d+:\d+\)?$/.test(line) && !/[ (]node:/.test(line));
}

function lineOf(error) {
  const frame = framesOf(error).find((line) => line.includes(`${script.name}:`));
  // A bracket that is never closed is noticed on the line that closes the function around the script.
  return frame && Math.min(Number(/:(\d+):\d+\)?$/.exec(frame)[1]), script.source.trimEnd().split("\n").length);
}

function describe(error) {
  if (!(error instanceof Error)) return `Uncaught ${stringify(error) ?? String(error)}`;
  const missing = /^(fetch|XMLHttpRequest|WebSocket) is not defined/.test(error.message);
  const hint = missing ? " (there is no network here: call a tool)" : "";
  return `${error.name}: ${error.message}${hint}`;
}

function fail(error, prefix) {
  let fault = { kind: "script", message: `${prefix}an error that cannot be shown` };
  try {
    const message = describe(error);
    const outOfMemory = /^\w+: (out of memory|string too long|invalid string length)$/i.test(message);
    fault = { kind: outOfMemory ? "memory" : "script", message: prefix + message, line: lineOf(error) };
    fault.call = failedCalls.get(error);
  } catch {
    // Looking at what was thrown can throw too.
  }
  end(1, fault);
}

function end(status, fault) {
  if (fault && !script.isMain) {
    native.write(2, `${fault.line ? `${script.name}:${fault.line}: ` : ""}${fault.message}\n`);
  }
  if (!script.ending) {
    script.ending = true;
    for (const act of lifecycle.exit) status = act(status) ?? status;
  }
  if (fault) fault.message = fault.message.toWellFormed();
  native.end(status, script.value, fault && stringify(fault));
}

function report(error, isRejection) {
  if (!lifecycle.uncaught.some((handle) => handle(error, isRejection))) {
    fail(error, isRejection ? "Unhandled rejection: " : "");
  }
}

function onThrow(error) {
  script.settled = true;
  report(error, false);
}

// Nothing is left that could make the script go on.
function idle() {
  if (script.settled) end(lifecycle.exitCode ?? 0);
  else end(13, { kind: "script", message: "the script awaits a promise that can never settle" });
}

function exit(status) {
  end(status ?? lifecycle.exitCode ?? 0);
  native.unwind();
}

const uncaught = (error) => report(error, false);
const unhandled = (error) => report(error, true);

return { run, idle, uncaught, unhandled, exit, lifecycle, failedCalls };
