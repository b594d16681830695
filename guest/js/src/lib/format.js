// `util.formatWithOptions`: a list of values as one line of `console.log`, with its % specifiers filled in.

const inspect = load("inspect");

/** Whether a class of the script's own says how the object reads as text. */
function hasOwnText(object) {
  const method = object[Symbol.toPrimitive] ?? object.toString;
  if (typeof method !== "function" || object instanceof Date) return false;
  return !Function.prototype.toString.call(method).includes("[native code]");
}

function asJson(value) {
  try {
    return String(JSON.stringify(value));
  } catch (error) {
    if (error instanceof TypeError && /circular/i.test(error.message)) return "[Circular]";
    throw error;
  }
}

function asNumber(value, convert) {
  return inspect(typeof value === "symbol" ? NaN : convert(value));
}

const SPECIFIERS = {
  s(value, options) {
    if (typeof value === "number" || typeof value === "bigint") return inspect(value);
    if (typeof value !== "object" || value === null || hasOwnText(value)) return String(value);
    return inspect(value, { ...options, depth: 0, colors: false, compact: 3 });
  },
  d: (value) => (typeof value === "bigint" ? inspect(value) : asNumber(value, Number)),
  i: (value) => (typeof value === "bigint" ? inspect(value) : asNumber(value, parseInt)),
  f: (value) => asNumber(value, parseFloat),
  j: asJson,
  o: (value, options) => inspect(value, { ...options, showHidden: true, showProxy: true, depth: 4 }),
  O: (value, options) => inspect(value, options),
  c: () => "",
};

function plain(value, options) {
  if (typeof value === "string") return value;
  const simple = typeof value === "number" && value !== 0 && !options && !inspect.defaultOptions.numericSeparator;
  return simple ? String(value) : inspect(value, options);
}

return function format(values, options) {
  if (values.length === 0) return "";
  let text = plain(values[0], options);
  let next = 1;
  if (values.length > 1 && typeof values[0] === "string" && text.includes("%")) {
    text = text.replace(/%([sdifjoOc%])/g, (whole, letter) => {
      if (letter === "%") return "%";
      return next < values.length ? SPECIFIERS[letter](values[next++], options) : whole;
    });
  }
  for (; next < values.length; next++) text += ` ${plain(values[next], options)}`;
  return text;
};
