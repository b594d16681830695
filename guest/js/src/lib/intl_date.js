// `Intl.DateTimeFormat`.

const { between, joined, notBuiltIn, part, readOptions, remembering } = load("intl_options");
const { zoneAt, zoneName } = load("intl_zones");

const MONTHS = "January February March April May June July August September October November December".split(" ");
const WEEKDAYS = "Sunday Monday Tuesday Wednesday Thursday Friday Saturday".split(" ");
const DIGITS = ["numeric", "2-digit"];
const WORDS = ["long", "short", "narrow"];
const DATE_FIELDS = ["weekday", "year", "month", "day"];
const TIME_FIELDS = ["hour", "minute", "second", "fractionalSecondDigits"];

const DATE_STYLES = {
  full: { weekday: "long", year: "numeric", month: "long", day: "numeric" },
  long: { year: "numeric", month: "long", day: "numeric" },
  medium: { year: "numeric", month: "short", day: "numeric" },
  short: { year: "2-digit", month: "numeric", day: "numeric" },
};
const CLOCK = { hour: "numeric", minute: "2-digit", second: "2-digit" };
const TIME_STYLES = {
  full: { ...CLOCK, timeZoneName: "long" },
  long: { ...CLOCK, timeZoneName: "short" },
  medium: CLOCK,
  short: { hour: "numeric", minute: "2-digit" },
};

const OPTIONS = {
  weekday: WORDS,
  year: DIGITS,
  month: [...DIGITS, ...WORDS],
  day: DIGITS,
  hour: DIGITS,
  minute: DIGITS,
  second: DIGITS,
  fractionalSecondDigits: between(1, 3),
  hour12: Boolean,
  hourCycle: ["h11", "h12", "h23", "h24"],
  timeZone: (name) => zoneAt(`${name}`, 0)[0],
  timeZoneName: ["short", "long", "shortOffset", "longOffset"],
  dateStyle: Object.keys(DATE_STYLES),
  timeStyle: Object.keys(TIME_STYLES),
  calendar: ["gregory"],
  numberingSystem: ["latn"],
};

/** `wanted` is "date", "time" or "all" for the methods of Date, and "any" for the class. */
function settle(given, wanted) {
  const options = { locale: given.locale, calendar: "gregory", numberingSystem: "latn", timeZone: "UTC", ...given };
  const has = (fields) => fields.some((field) => given[field]);
  if (given.dateStyle || given.timeStyle) {
    const clash = [...DATE_FIELDS, ...TIME_FIELDS, "timeZoneName"].find((field) => given[field]);
    if (clash)
      throw new TypeError(`Can't set option ${clash} when ${given.dateStyle ? "dateStyle" : "timeStyle"} is used`);
    const stray = { date: "timeStyle", time: "dateStyle" }[wanted];
    if (given[stray]) throw new TypeError(`Invalid option : ${stray}`);
    return options;
  }
  if (!has({ date: DATE_FIELDS, time: TIME_FIELDS }[wanted] ?? [...DATE_FIELDS, ...TIME_FIELDS])) {
    if (wanted !== "time") Object.assign(options, { year: "numeric", month: "numeric", day: "numeric" });
    if (wanted === "time" || wanted === "all") Object.assign(options, CLOCK);
  }
  return options;
}

const unusual = (fields) => notBuiltIn(`A format of just ${fields.join(", ")}`, "add the fields between them");

// A pattern is a list of the names of fields and of the text between them.
function datePattern(fields) {
  const { weekday, year, month, day } = fields;
  const present = (...names) => names.filter((name) => fields[name]);
  const separated = (names, separator) => names.flatMap((name, i) => (i ? [separator, name] : [name]));
  if ((year && !month && (day || weekday)) || (weekday && month && !day)) throw unusual(present(...DATE_FIELDS));
  if (!month) return separated(present("year", "day", "weekday"), " ");
  let pattern = separated(present("month", "day", "year"), "/");
  if (WORDS.includes(month))
    pattern = [...separated(present("month", "day"), " "), ...(year ? [day ? ", " : " ", "year"] : [])];
  return weekday ? ["weekday", ", ", ...pattern] : pattern;
}

function timePattern(fields) {
  const present = TIME_FIELDS.filter((name) => fields[name]);
  if (!TIME_FIELDS.join().includes(present.join())) throw unusual(present);
  const pattern = present.flatMap((name, i) => (i ? [name === "fractionalSecondDigits" ? "." : ":", name] : [name]));
  // ICU has a narrow space here. `format` makes it a plain one, as V8 does.
  return fields.hour && fields.hourCycle < "h2" ? [...pattern, "\u202f", "dayPeriod"] : pattern;
}

function fieldsOf(options) {
  const fields = { ...options, ...DATE_STYLES[options.dateStyle], ...TIME_STYLES[options.timeStyle] };
  fields.hourCycle = options.hour12 === undefined ? (options.hourCycle ?? "h12") : options.hour12 ? "h12" : "h23";
  if (fields.hour && fields.hourCycle > "h2") fields.hour = "2-digit";
  if (fields.minute) fields.minute = fields.hour || fields.second ? "2-digit" : "numeric";
  if (fields.second) fields.second = fields.minute ? "2-digit" : "numeric";
  return fields;
}

function patternOf(fields) {
  const [date, time] = [datePattern(fields), timePattern(fields)];
  if (fields.timeZoneName) time.push(...(time.length ? [" "] : []), "timeZoneName");
  if (!date.length || !time.length) return [...date, ...time];
  const weekdayAlone =
    date.length === 1 &&
    fields.weekday &&
    ["dayPeriod", "minute", "second"].includes(time.at(-1)) &&
    fields.hour &&
    !fields.fractionalSecondDigits;
  return [...date, weekdayAlone ? " " : fields.month === "long" ? " at " : ", ", ...time];
}

const digits = (number, style) => (style === "2-digit" ? `${number % 100}`.padStart(2, "0") : `${number}`);
const word = (text, style) => text.slice(0, { short: 3, narrow: 1 }[style]);

const WRITERS = {
  __proto__: null,
  weekday: (date, style) => word(WEEKDAYS[date.getUTCDay()], style),
  year: (date, style) => digits(Math.max(date.getUTCFullYear(), 1 - date.getUTCFullYear()), style),
  month: (date, style) =>
    WORDS.includes(style) ? word(MONTHS[date.getUTCMonth()], style) : digits(date.getUTCMonth() + 1, style),
  day: (date, style) => digits(date.getUTCDate(), style),
  hour: (date, style, { hourCycle }) =>
    digits(date.getUTCHours() % (hourCycle < "h2" ? 12 : 24) || ({ h12: 12, h24: 24 }[hourCycle] ?? 0), style),
  minute: (date, style) => digits(date.getUTCMinutes(), style),
  second: (date, style) => digits(date.getUTCSeconds(), style),
  fractionalSecondDigits: (date, count) => `${date.getUTCMilliseconds()}`.padStart(3, "0").slice(0, count),
  dayPeriod: (date) => (date.getUTCHours() < 12 ? "AM" : "PM"),
  timeZoneName: (_date, style, _fields, zone) => zoneName(zone, style),
};

/** The function that gives a moment's parts. */
function partsMaker(options) {
  const fields = fieldsOf(options);
  const pattern = patternOf(fields);
  return (value = Date.now()) => {
    const time = new Date(Number(value)).getTime();
    if (Number.isNaN(time)) throw new RangeError("Invalid time value");
    const zone = options.timeZone === "UTC" ? ["UTC", 0, "UTC"] : zoneAt(options.timeZone, time);
    const local = new Date(time + zone[1] * 1000);
    return pattern.map((name) =>
      name in WRITERS
        ? part(name.replace("Digits", ""), WRITERS[name](local, fields[name], fields, zone))
        : part("literal", name),
    );
  };
}

const textOf = (parts) => joined(parts).replace("\u202f", " ");
const optionsOf = (locales, options, wanted) =>
  settle(readOptions("DateTimeFormat", locales, options, OPTIONS), wanted);

class DateTimeFormat {
  #options;
  #parts;
  #format = (value) => textOf(this.#parts(value));

  constructor(locales, options) {
    this.#options = optionsOf(locales, options, "any");
    this.#parts = partsMaker(this.#options);
  }

  get format() {
    return this.#format;
  }

  formatToParts(value) {
    return this.#parts(value);
  }

  resolvedOptions() {
    return { ...this.#options };
  }
}

const remembered = remembering((...args) => partsMaker(optionsOf(...args)));

function localeText(date, locales, options, wanted) {
  return Number.isNaN(date.getTime()) ? "Invalid Date" : textOf(remembered(locales, options, wanted)(date));
}

return { DateTimeFormat, localeText };
