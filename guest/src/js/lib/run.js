// Runs a script as the body of an async function, and decides how it ended.
const { stringify } = JSON;
const then = Function.prototype.call.bind(Promise.prototype.then);
const lifecycle = load("lifecycle");
const ticks = load("ticks");

// The id of the call that each tool error came from, which a script cannot alter.
const failedCalls = new WeakMap();
let script;

function compile(source, name) {
  const evaluate = (text, parameter) => native.evaluate(`(async function (${parameter}) {${text}\n})`, name);
  const body = source.replace(/^\ufeff?#!/, "//");
  if (!body.includes("import") && !body.includes("export")) return evaluate(body, "");
  const main = load("imports").compile(body, evaluate);
  return () => main(load("require").linkage(load("require").main()));
}

function run(source, file, mode, tools) {
  script = { name: file ?? "script.js", source, isMain: mode === "main", settled: false, ending: false };
  lifecycle.begin(file);
  if (mode === "warm") lifecycle.warm();
  if (tools) load("tools").install(JSON.parse(tools));
  const main = mode === "print" ? async () => native.evaluate(source, script.name) : compile(source, script.name);
  const current = script;
  // An earlier run's promise can still settle, when this run resolves what it was waiting for.
  const whileCurrent = (act) => (value) => void (script === current && act(value));
  const onValue = (value) => {
    script.settled = true;
    if (mode === "print") load("console").log(value);
    else if (script.isMain && value !== undefined) printReturned(value);
  };
  then(main(), whileCurrent(onValue), whileCurrent(onThrow));
  ticks.drain();
}

function printReturned(value) {
  try {
    script.value = load("tools").toJson(value, false);
  } catch {
    script.value = undefined;
  }
  if (script.value === undefined) load("console").log(value);
  else if (typeof value !== "string") native.write(1, `${script.value}\n`);
  else native.write(1, value.endsWith("\n") ? value : `${value}\n`);
}

// The script's own frames, innermost first.
function framesOf(error) {
  const lines = typeof error?.stack === "string" ? error.stack.replace(`: ${error.message}`, "").split("\n") : [];
  return lines.filter((line) => /^\s+at .*:\d+:\d+\)?$/.test(line));
}

function lineOf(error) {
  const frame = framesOf(error).find((line) => line.includes(`${script.name}:`));
  // A bracket that is never closed is noticed on the line that closes the function around the script.
  return frame && Math.min(Number(/:(\d+):\d+\)?$/.exec(frame)[1]), script.source.trimEnd().split("\n").length);
}

function describe(error) {
  if (!(error instanceof Error)) return `Uncaught ${stringify(error) ?? String(error)}`;
  return `${error.name}: ${error.message}`;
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
    if (lifecycle.process) {
      lifecycle.exitCode = status;
      lifecycle.process.emit("exit", status);
      status = lifecycle.exitCode ?? 0;
    }
  }
  if (fault) fault.message = fault.message.toWellFormed();
  native.end(status & 255, script.value, fault && stringify(fault));
}

function report(error, isRejection) {
  const { process } = lifecycle;
  try {
    if ((isRejection && process?.emit("unhandledRejection", error)) || process?.emit("uncaughtException", error))
      return;
  } catch (thrown) {
    return fail(thrown, "");
  }
  fail(error, isRejection ? "Unhandled rejection: " : "");
}

function onThrow(error) {
  script.settled = true;
  report(error, false);
}

// Nothing is left that could make the script go on.
function idle() {
  if (lifecycle.process?.emit("beforeExit", lifecycle.exitCode ?? 0) && native.isWaiting()) return;
  if (script.settled) end(lifecycle.exitCode ?? 0);
  else end(13, { kind: "script", message: "the script awaits a promise that can never settle" });
}

function exit() {
  end(lifecycle.exitCode ?? 0);
  native.unwind();
}

const uncaught = (error) => report(error, false);
const unhandled = (error) => report(error, true);

return { run, idle, uncaught, unhandled, exit, failedCalls };
