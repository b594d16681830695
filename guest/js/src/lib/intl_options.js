// What the `Intl` classes share: the one locale, and reading options. What is not built in is refused, never guessed.

const { coded } = load("errors");

const notBuiltIn = (what, advice) =>
  coded(RangeError, "ERR_NOT_SUPPORTED", `${what} is not built into this sandbox: ${advice}`);

const isBuiltIn = (locale) => /^(en|en-us|default)$/i.test(locale);

function localeOf(locales) {
  const first = Array.isArray(locales) ? locales[0] : locales;
  if (first === undefined) return "en-US";
  if (!isBuiltIn(first)) throw notBuiltIn(`The locale '${first}'`, "use 'en-US', or put the text together yourself");
  return `${first}`.toLowerCase() === "en" ? "en" : "en-US";
}

/** `known` gives for each option the values that it may have, or a function that converts it. */
function readOptions(owner, locales, options, known) {
  const read = { locale: localeOf(locales) };
  for (const [name, value] of Object.entries(options ?? {})) {
    if (value === undefined || name === "localeMatcher" || name === "locale") continue;
    const rule = Object.hasOwn(known, name) ? known[name] : undefined;
    if (!rule) throw notBuiltIn(`The option ${name} of Intl.${owner}`, `it takes ${Object.keys(known).join(", ")}`);
    if (Array.isArray(rule) && !rule.includes(value))
      throw notBuiltIn(`The value ${value} for ${name} of Intl.${owner}`, `it takes ${rule.join(", ")}`);
    read[name] = Array.isArray(rule) ? value : rule(value, name);
  }
  return read;
}

const between = (min, max) => (value, name) => {
  if (!(value >= min && value <= max)) throw new RangeError(`${name} value is out of range.`);
  return Math.floor(value);
};

/** Methods such as `toLocaleString` are called in loops with equal options, so keep the last few formatters. */
function remembering(make) {
  const made = new Map();
  return (...args) => {
    const key = JSON.stringify(args);
    if (!made.has(key)) {
      if (made.size >= 32) made.clear();
      made.set(key, make(...args));
    }
    return made.get(key);
  };
}

const part = (type, value) => ({ type, value });
const joined = (parts) => parts.map((each) => each.value).join("");

return { between, isBuiltIn, joined, localeOf, notBuiltIn, part, readOptions, remembering };
