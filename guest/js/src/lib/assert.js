// `assert` and `assert/strict`.

const equal = load("equal");
const inspect = load("inspect");

class AssertionError extends Error {
  constructor({ message, actual, expected, operator, generatedMessage = false }) {
    super(message);
    Object.defineProperty(this, "name", { value: "AssertionError", writable: true, configurable: true });
    Object.assign(this, { generatedMessage, code: "ERR_ASSERTION", actual, expected, operator });
  }
}

const show = (value) => inspect(value, { depth: 20, sorted: true, compact: false });

function failure(message, generated, operator, actual, expected) {
  if (message instanceof Error) return message;
  return new AssertionError({
    message: message ?? generated,
    generatedMessage: message === undefined,
    operator,
    actual,
    expected,
  });
}

function ok(value, message) {
  if (!value) throw failure(message, "The expression evaluated to a falsy value", "==", value, true);
}

const comparison = (operator, holds, explain) => (actual, expected, message) => {
  if (!holds(actual, expected))
    throw failure(message, explain(show(actual), show(expected)), operator, actual, expected);
};

const looselyEqual = (a, b) => a == b || Object.is(a, b);
const differ = (how) => (a, b) =>
  `Expected values to be ${how}:\n\n${a}${/\n/.test(a + b) ? "\n\nshould equal\n\n" : " !== "}${b}\n`;
const agree = (how) => (a) => `Expected "actual" to be ${how} to: ${a}`;

/** Whether `error` is what `throws` or `rejects` was told to expect. */
function matches(error, expected) {
  if (expected instanceof RegExp) return expected.test(String(error));
  if (typeof expected === "function") {
    if (expected.prototype && error instanceof expected) return true;
    return expected !== Error && !(expected.prototype instanceof Error) && expected.call({}, error) === true;
  }
  const keys = [...Object.keys(expected), ...(expected instanceof Error ? ["name", "message"] : [])];
  const fits = (actual, wanted) =>
    wanted instanceof RegExp && typeof actual === "string" ? wanted.test(actual) : equal(actual, wanted, true);
  return keys.every((key) => fits(error?.[key], expected[key]));
}

/** `caught` holds the error, if there was one. */
function expectError(operator, noun, caught, expected, message) {
  if (typeof expected === "string") [expected, message] = [undefined, expected];
  if (!caught.length) {
    const detail = (expected?.name ? ` (${expected.name})` : "") + (message ? `: ${message}` : ".");
    throw failure(undefined, `Missing expected ${noun}${detail}`, operator, undefined, expected);
  }
  if (expected !== undefined && !matches(caught[0], expected)) {
    throw failure(
      message,
      `The ${noun} does not match ${inspect(expected)}: ${caught[0]}`,
      operator,
      caught[0],
      expected,
    );
  }
}

function expectNoError(operator, noun, caught, expected, message) {
  if (typeof expected === "string") [expected, message] = [undefined, expected];
  if (!caught.length) return;
  if (expected !== undefined && !matches(caught[0], expected)) throw caught[0];
  const text = `Got unwanted ${noun}${message ? `: ${message}` : "."}\nActual message: "${caught[0]?.message}"`;
  throw failure(undefined, text, operator, caught[0], expected);
}

function thrownBy(action) {
  load("errors").expectType("fn", action, "function");
  try {
    action();
    return [];
  } catch (error) {
    return [error];
  }
}

const rejectionOf = (action) =>
  (typeof action === "function" ? action() : action).then(
    () => [],
    (error) => [error],
  );

const methods = {
  AssertionError,
  ok,
  equal: comparison("==", looselyEqual, (a, b) => `${a} == ${b}`),
  notEqual: comparison(
    "!=",
    (a, b) => !looselyEqual(a, b),
    (a, b) => `${a} != ${b}`,
  ),
  strictEqual: comparison("strictEqual", Object.is, differ("strictly equal")),
  notStrictEqual: comparison("notStrictEqual", (a, b) => !Object.is(a, b), agree("strictly unequal")),
  deepEqual: comparison("deepEqual", (a, b) => equal(a, b, false), differ("loosely deep-equal")),
  notDeepEqual: comparison("notDeepEqual", (a, b) => !equal(a, b, false), agree("loosely deep-unequal")),
  deepStrictEqual: comparison("deepStrictEqual", (a, b) => equal(a, b, true), differ("strictly deep-equal")),
  notDeepStrictEqual: comparison("notDeepStrictEqual", (a, b) => !equal(a, b, true), agree("strictly deep-unequal")),
  match: comparison(
    "match",
    (text, pattern) => typeof text === "string" && pattern.test(text),
    (a, b) => `The input did not match the regular expression ${b}. Input:\n\n${a}\n`,
  ),
  doesNotMatch: comparison(
    "doesNotMatch",
    (text, pattern) => typeof text === "string" && !pattern.test(text),
    (a, b) => `The input was expected to not match the regular expression ${b}. Input:\n\n${a}\n`,
  ),
  throws: (action, ...rest) => expectError("throws", "exception", thrownBy(action), ...rest),
  doesNotThrow: (action, ...rest) => expectNoError("doesNotThrow", "exception", thrownBy(action), ...rest),
  rejects: async (action, ...rest) => expectError("rejects", "rejection", await rejectionOf(action), ...rest),
  doesNotReject: async (action, ...rest) =>
    expectNoError("doesNotReject", "rejection", await rejectionOf(action), ...rest),
  fail(message) {
    throw failure(message, "Failed", "fail");
  },
  ifError(value) {
    if (value === undefined || value === null) return;
    throw failure(
      undefined,
      `ifError got unwanted exception: ${value.message ?? inspect(value)}`,
      "ifError",
      value,
      null,
    );
  },
};

const strict = Object.assign((...args) => ok(...args), methods, {
  equal: methods.strictEqual,
  notEqual: methods.notStrictEqual,
  deepEqual: methods.deepStrictEqual,
  notDeepEqual: methods.notDeepStrictEqual,
});
strict.strict = strict;

return Object.assign((...args) => ok(...args), methods, { strict });
