// The parts of a run that engine.rs leaves to JavaScript: scripts that need rewriting, errors, and `process` events.
const { stringify } = JSON;
const lifecycle = load("lifecycle");

// The id of the call that each tool error came from, which a script cannot alter.
const failedCalls = new WeakMap();
let exiting = false;

function compile(prints) {
  const [source, name] = native.script();
  if (prints) return async () => load("console").log(await native.evaluate(source, name));
  const withImports = (text, more = "") =>
    load("imports").compile(text, (body, link) =>
      native.evaluate(`(async function (${link}${more}) {${body}\n})`, name),
    );
  const main = load("typescript")(source.replace(/^\ufeff?#!/, "//"), name, (text) => {
    const keeping = !native.isChild && native.keepingLastExpression(text);
    try {
      if (keeping) return withImports(keeping, `, ${native.holderName}`);
    } catch {
      // Either the script has an error, or what looked like its last expression is none.
    }
    return withImports(text);
  });
  return (holder) => main(load("require").linkage(load("require").main()), holder);
}

// The JSON of the last expression: null if that is too large, and nothing if it is not data.
function lastValue(given) {
  const [state, value] =
    native.classOf(Object(given)) === "Promise" ? native.promiseState(given) : ["fulfilled", given];
  // What `setTimeout` or `emitter.on` gives is no answer to anything.
  const isHandle = ["emit", "unref"].some((method) => typeof value?.[method] === "function");
  return state === "fulfilled" && !isHandle ? load("values").writeUnasked(value) : undefined;
}

// The JSON of what the script returned. A value that has no JSON is printed here instead.
function returned(value) {
  try {
    return load("values").writeReturned(value) ?? load("console").log(value);
  } catch {
    return load("console").log(value);
  }
}

function refuse(error, message, code, id) {
  Object.defineProperty(error, "name", { value: "ToolError", writable: true, configurable: true });
  Object.defineProperty(error, "message", { value: message, writable: true, configurable: true });
  error.code = code;
  failedCalls.set(error, id);
  return Promise.reject(error);
}

// The script's own frames, innermost first.
function framesOf(error) {
  const lines = typeof error?.stack === "string" ? error.stack.replace(`: ${error.message}`, "").split("\n") : [];
  return lines.filter((line) => /^\s+at .*:\d+:\d+\)?$/.test(line));
}

function lineOf(error) {
  const [source, name] = native.script();
  const frame = framesOf(error).find((line) => line.includes(`${name}:`));
  // A bracket that is never closed is noticed on the line that closes the function around the script.
  return frame && Math.min(Number(/:(\d+):\d+\)?$/.exec(frame)[1]), source.trimEnd().split("\n").length);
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
  if (fault && native.isChild) {
    native.write(2, `${fault.line ? `${native.script()[1]}:${fault.line}: ` : ""}${fault.message}\n`);
  }
  if (lifecycle.process && !exiting) {
    exiting = true;
    lifecycle.beforeNextRun(() => (exiting = false));
    lifecycle.exitCode = status;
    lifecycle.process.emit("exit", status);
    status = lifecycle.exitCode ?? 0;
  }
  if (fault) fault.message = fault.message.toWellFormed();
  native.end(status & 255, fault && stringify(fault));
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

// Called when no timer, tool call or child is left that could make the script go on.
function idle(hasSettled) {
  if (lifecycle.process?.emit("beforeExit", lifecycle.exitCode ?? 0) && native.isWaiting()) return;
  if (hasSettled) end(lifecycle.exitCode ?? 0);
  else end(13, { kind: "script", message: "the script awaits a promise that can never settle" });
}

function exit() {
  end(lifecycle.exitCode ?? 0);
  native.unwind();
}

const settleTool = (...given) => load("tools").settle(...given);
const readResult = (json, marker) => load("values").readResult(json, marker);
const { drain: drainTicks } = load("ticks");

return {
  compile,
  drainTicks,
  exit,
  forget: lifecycle.forget,
  idle,
  lastValue,
  readResult,
  refuse,
  report,
  returned,
  settleTool,
};
