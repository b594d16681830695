// Errors that carry Node's `code`, and the checks of arguments that raise them.

function coded(Type, code, message) {
  const error = new Type(message);
  error.code = code;
  return error;
}

function received(value) {
  if (value === undefined || value === null) return `Received ${value}`;
  if (typeof value === "function") return `Received function ${value.name}`;
  if (typeof value === "object") return `Received an instance of ${value.constructor?.name ?? "Object"}`;
  const shown = typeof value === "string" && value.length > 28 ? `${value.slice(0, 25)}...` : value;
  return `Received type ${typeof value} (${load("inspect")(shown)})`;
}

function wrongType(name, wanted, value) {
  return coded(TypeError, "ERR_INVALID_ARG_TYPE", `The "${name}" argument must be ${wanted}. ${received(value)}`);
}

function wrongValue(name, value, reason = "is invalid") {
  const message = `The argument '${name}' ${reason}. Received ${load("inspect")(value)}`;
  return coded(TypeError, "ERR_INVALID_ARG_VALUE", message);
}

function outOfRange(name, range, value) {
  const message = `The value of "${name}" is out of range. It must be ${range}. Received ${value}`;
  return coded(RangeError, "ERR_OUT_OF_RANGE", message);
}

function unsupported(what, advice) {
  return coded(Error, "ERR_NOT_SUPPORTED", `${what} is not supported in this sandbox${advice ? `: ${advice}` : ""}`);
}

function aborted(signal) {
  const error = new Error("The operation was aborted", { cause: signal?.reason });
  return Object.assign(error, { code: "ABORT_ERR", name: "AbortError" });
}

function expectType(name, value, type) {
  if (typeof value !== type) throw wrongType(name, `of type ${type}`, value);
  return value;
}

function expectInteger(name, value, min = 0, max = Number.MAX_SAFE_INTEGER) {
  if (!Number.isInteger(expectType(name, value, "number"))) throw outOfRange(name, "an integer", value);
  if (value < min || value > max) throw outOfRange(name, `>= ${min} && <= ${max}`, value);
  return value;
}

/** Gives `options`, or an empty object, unless it sets a key that is not `known`: nothing is silently ignored. */
function only(where, options, known) {
  if (options === undefined || options === null) return {};
  if (typeof options !== "object") throw wrongType("options", "of type object", options);
  for (const key in options) {
    if (options[key] !== undefined && !known.includes(key)) {
      throw unsupported(`The option "${key}" of ${where}`, known.length ? `it takes ${known.join(", ")}` : "");
    }
  }
  return options;
}

/** Adds functions that say why they are missing, which helps a script more than "not a function". */
function refuse(target, prefix, names, advice) {
  for (const name of names) {
    target[name] = function () {
      throw unsupported(`${prefix}.${name}`, advice);
    };
  }
  return target;
}

return { aborted, coded, expectInteger, expectType, only, outOfRange, refuse, unsupported, wrongType, wrongValue };
