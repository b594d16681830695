// `util`.

const { expectType, wrongValue } = load("errors");

function promisify(original) {
  return (
    expectType("original", original, "function")[promisify.custom] ??
    function (...args) {
      return new Promise((resolve, reject) => {
        original.call(this, ...args, (error, value) => (error ? reject(error) : resolve(value)));
      });
    }
  );
}
promisify.custom = Symbol.for("nodejs.util.promisify.custom");

function callbackify(original) {
  return function (...args) {
    const callback = expectType("callback", args.pop(), "function");
    original.apply(this, args).then(
      (value) => callback(null, value),
      (error) => callback(error || new Error("Promise was rejected with falsy value")),
    );
  };
}

function inherits(child, parent) {
  Object.defineProperty(child, "super_", { value: parent, writable: true, configurable: true });
  Object.setPrototypeOf(child.prototype, parent.prototype);
}

function deprecate(original, message) {
  let warned = false;
  return function (...args) {
    if (!warned) native.write(2, `DeprecationWarning: ${message}\n`);
    warned = true;
    return new.target ? Reflect.construct(original, args) : original.apply(this, args);
  };
}

/** Node styles text only for a terminal, and the sandbox has none. */
function styleText(format, text, options) {
  if (options?.validateStream === false) throw wrongValue("options.validateStream", false, "is not supported");
  return expectType("text", text, "string");
}

const util = {
  callbackify,
  deprecate,
  inherits,
  promisify,
  styleText,
  inspect: load("inspect"),
  format: (...values) => load("format")(values),
  formatWithOptions: (options, ...values) => load("format")(values, options),
  isArray: Array.isArray,
  isDeepStrictEqual: (a, b) => load("equal")(a, b, true),
  parseArgs: (config) => load("parse_args")(config),
  stripVTControlCharacters: load("layout").uncoloured,
};

return load("lazy")(util, {
  types: () => load("types"),
  TextEncoder: () => load("text").TextEncoder,
  TextDecoder: () => load("text").TextDecoder,
});
