// Mends the places where QuickJS's own objects differ from V8's on everyday input. Every engine runs this at its start.

const { defineProperty, getOwnPropertyDescriptor } = Object;

function patch(target, methods) {
  for (const name in methods)
    defineProperty(target, name, { value: methods[name], writable: true, configurable: true });
}

// QuickJS seeds its own generator once, which would fix it in the starting image.
patch(Math, { random: native.random });

// A stack starts with the error's name and message, and shows no frames of this library.
const errorText = Function.prototype.call.bind(Error.prototype.toString);
const { get: rawStack, set: setStack } = getOwnPropertyDescriptor(Error.prototype, "stack");
const { captureStackTrace } = Error;

function stackText(error, raw) {
  if (typeof raw !== "string" || !(raw === "" || raw.startsWith("    at "))) return raw;
  const frames = raw.split("\n").filter((line) => line && !/[ (]node:|\(native\)$/.test(line));
  // The place of an error is where `new` stands, not inside the constructors of its class.
  const classes = [];
  for (let type = error.constructor; typeof type === "function"; type = Object.getPrototypeOf(type))
    classes.push(type.name);
  while (classes.some((name) => frames[0]?.startsWith(`    at ${name} (`))) frames.shift();
  return [errorText(error), ...frames].join("\n");
}

defineProperty(Error.prototype, "stack", {
  get() {
    return stackText(this, rawStack.call(this) ?? (Error.isError(this) ? "" : undefined));
  },
  set: setStack,
});
patch(Error, {
  captureStackTrace(target, above) {
    captureStackTrace(target, above);
    target.stack = stackText(target, target.stack);
  },
});
// The frames of this library count towards the limit although they are not shown, so it is twice Node's.
Error.stackTraceLimit = 20;

// A tool's large integers arrive as BigInts, so JSON.stringify writes a BigInt's digits where Node's throws.
const { rawJSON, stringify: engineStringify } = JSON;
const digitsOf = (item) => (typeof item === "bigint" ? rawJSON(String(item)) : item);

function stringifyBigInts(value, keys, space) {
  patch(BigInt.prototype, {
    toJSON() {
      return rawJSON(String(this));
    },
  });
  try {
    return engineStringify(value, keys, space);
  } finally {
    delete BigInt.prototype.toJSON;
  }
}

patch(JSON, {
  stringify(value, replacer, space) {
    if (typeof replacer === "function") {
      // A script's own replacer must see each value once, and a BigInt as a BigInt.
      const replace = function (key, item) {
        return digitsOf(replacer.call(this, key, item));
      };
      return engineStringify(value, replace, space);
    }
    try {
      return engineStringify(value, replacer, space);
    } catch (error) {
      if (!(error instanceof TypeError && /bigint/i.test(error.message)) || BigInt.prototype.toJSON) throw error;
      return stringifyBigInts(value, replacer, space);
    }
  },
});

// The engine does not tell what an iterator of a Map or a Set goes through, which printing one needs to know.
const iteratorOrigins = new WeakMap();
for (const { prototype } of [Map, Set]) {
  for (const name of ["keys", "values", "entries"]) {
    const method = prototype[name];
    patch(prototype, {
      [name]() {
        const iterator = method.call(this);
        iteratorOrigins.set(iterator, { collection: this, method });
        return iterator;
      },
    });
  }
}

const EngineDate = globalThis.Date;
const { parse: parseUsual } = EngineDate;
const { toString: dateText, toTimeString: timeText } = EngineDate.prototype;

// The commonest forms, which the engine reads as V8 does, and much faster than lib/date_parse.js.
const USUAL = /^[1-9]\d{3}-(?:0[1-9]|1[0-2])-(?:0[1-9]|[12]\d|3[01])(?:[T ][0-2]\d:[0-5]\d:[0-5]\d(?:\.\d{3})?Z?)?$/;

function parse(value) {
  const text = `${value}`;
  return USUAL.test(text) ? parseUsual(text) : load("date_parse")(text);
}

function Date(...args) {
  if (!new.target) return new EngineDate().toString();
  if (args.length === 1 && typeof args[0] === "string") args[0] = parse(args[0]);
  return Reflect.construct(EngineDate, args, new.target);
}

const withZone = (text) => (text === "Invalid Date" ? text : `${text} (Coordinated Universal Time)`);

defineProperty(Date, "length", { value: EngineDate.length });
defineProperty(Date, "prototype", { value: EngineDate.prototype, writable: false });
patch(Date, { parse, now: EngineDate.now, UTC: EngineDate.UTC });
patch(globalThis, { Date });
patch(Date.prototype, {
  constructor: Date,
  toString() {
    return withZone(dateText.call(this));
  },
  toTimeString() {
    return withZone(timeText.call(this));
  },
  toLocaleString(locales, options) {
    return load("intl_date").localeText(this, locales, options, "all");
  },
  toLocaleDateString(locales, options) {
    return load("intl_date").localeText(this, locales, options, "date");
  },
  toLocaleTimeString(locales, options) {
    return load("intl_date").localeText(this, locales, options, "time");
  },
});

for (const { prototype } of [Number, BigInt]) {
  patch(prototype, {
    toLocaleString(locales, options) {
      return load("intl_number").localeText(prototype.valueOf.call(this), locales, options);
    },
  });
}

for (const prototype of [Array.prototype, Object.getPrototypeOf(Uint8Array.prototype)]) {
  patch(prototype, {
    toLocaleString(locales, options) {
      return Array.from(this, (item) => item?.toLocaleString(locales, options) ?? "").join(",");
    },
  });
}

let compareText;
patch(String.prototype, {
  localeCompare(other, locales, options) {
    if (this === undefined || this === null) throw new TypeError("localeCompare called on null or undefined");
    compareText ??= load("intl_collator").localeCompare;
    return compareText(`${this}`, `${other}`, locales, options);
  },
  toLocaleLowerCase(locales) {
    load("intl_options").localeOf(locales);
    return `${this}`.toLowerCase();
  },
  toLocaleUpperCase(locales) {
    load("intl_options").localeOf(locales);
    return `${this}`.toUpperCase();
  },
});

return { engineStringify, iteratorOrigins };
