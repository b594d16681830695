// `Intl.PluralRules`, `Intl.RelativeTimeFormat` and `Intl.ListFormat`.

const { joined, part, readOptions } = load("intl_options");
const { localeText } = load("intl_number");

const STYLES = ["long", "short", "narrow"];

class WithOptions {
  #options;

  constructor(locales, options, defaults, known) {
    this.#options = { ...defaults, ...readOptions(new.target.name, locales, options, known) };
  }

  resolvedOptions() {
    return { ...this.#options };
  }
}

class PluralRules extends WithOptions {
  constructor(locales, options) {
    super(locales, options, { type: "cardinal" }, { type: ["cardinal", "ordinal"] });
  }

  select(value) {
    const size = Math.round(Math.abs(value) * 1000) / 1000;
    if (this.resolvedOptions().type === "cardinal") return size === 1 ? "one" : "other";
    return (size % 100 > 10 && size % 100 < 20 ? undefined : { 1: "one", 2: "two", 3: "few" }[size % 10]) ?? "other";
  }
}

// For each unit: its short forms for one and for many, and its narrow form.
const UNITS = {
  __proto__: null,
  second: ["sec.", "sec.", "s"],
  minute: ["min.", "min.", "m"],
  hour: ["hr.", "hr.", "h"],
  day: ["day", "days", "d"],
  week: ["wk.", "wk.", "w"],
  month: ["mo.", "mo.", "mo"],
  quarter: ["qtr.", "qtrs.", "q"],
  year: ["yr.", "yr.", "y"],
};

function phraseFor(value, unit, style) {
  if (unit === "day") return ["yesterday", "today", "tomorrow"][value + 1];
  if (unit === "second" || unit === "minute" || unit === "hour")
    return value === 0 ? (unit === "second" ? "now" : `this ${unit}`) : undefined;
  const which = ["last", "this", "next"][value + 1];
  return which && `${which} ${style === "long" ? unit : UNITS[unit][0]}`;
}

class RelativeTimeFormat extends WithOptions {
  constructor(locales, options) {
    super(locales, options, { style: "long", numeric: "always" }, { style: STYLES, numeric: ["always", "auto"] });
  }

  format(amount, unitName) {
    const [value, unit] = [Number(amount), `${unitName}`.replace(/s$/, "")];
    if (!Number.isFinite(value))
      throw new RangeError("Value need to be finite number for Intl.RelativeTimeFormat.prototype.format()");
    if (!UNITS[unit])
      throw new RangeError(`Invalid unit argument for Intl.RelativeTimeFormat.prototype.format() '${unitName}'`);
    const { style, numeric } = this.resolvedOptions();
    const phrase = numeric === "auto" && phraseFor(value, unit, style);
    if (phrase) return phrase;
    const number = localeText(Math.abs(value));
    const forms = style === "long" ? [unit, `${unit}s`] : UNITS[unit];
    const span = style === "narrow" ? number + forms[2] : `${number} ${forms[number === "1" ? 0 : 1]}`;
    return value < 0 || Object.is(value, -0) ? `${span} ago` : `in ${span}`;
  }
}

class ListFormat extends WithOptions {
  constructor(locales, options) {
    super(
      locales,
      options,
      { type: "conjunction", style: "long" },
      { type: ["conjunction", "disjunction", "unit"], style: STYLES },
    );
  }

  formatToParts(list = []) {
    const items = [...list];
    const { type, style } = this.resolvedOptions();
    const word = { conjunction: { long: "and", short: "&" }[style], disjunction: "or" }[type];
    const comma = type === "unit" && style === "narrow" ? " " : ", ";
    const last = word ? `${items.length > 2 ? "," : ""} ${word} ` : comma;
    return items.flatMap((item, i) => {
      if (typeof item !== "string") throw new TypeError(`Iterable yielded ${item} which is not a string`);
      return [...(i ? [part("literal", i === items.length - 1 ? last : comma)] : []), part("element", item)];
    });
  }

  format(list) {
    return joined(this.formatToParts(list));
  }
}

return { ListFormat, PluralRules, RelativeTimeFormat };
