// `Date.parse` as V8 does it. The standard fixes only the ISO form, but data holds many more, and engines read them differently.

const MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split(" ");
const ZONES = {
  __proto__: null,
  ut: 0,
  utc: 0,
  z: 0,
  gmt: 0,
  cdt: -5,
  cst: -6,
  edt: -4,
  est: -5,
  mdt: -6,
  mst: -7,
  pdt: -7,
  pst: -8,
};
const ISO_DATE = /^(\d{4}|[+-]\d{6})(?!\d)(?:-(0[1-9]|1[0-2])(?!\d)(?:-(0[1-9]|[12]\d|3[01])(?!\d))?)?/;
const ISO_TIME = /^T(\d\d):(\d\d)(?::(\d\d)(?:\.(\d+))?)?(?:Z|([+-])([01]\d|2[0-3]):?([0-5]\d))?$/i;
const TOKEN = /\d+|[A-\uffff]+|\s+|\([^)]*\)?|[^]/g;

const isNumber = (token) => token !== undefined && token[0] >= "0" && token[0] <= "9";
const millisOf = (digits) => Number(digits.padEnd(3, "0").slice(0, 3));
const isDay = (number) => number >= 1 && number <= 31;

function moment(year, month, day, [hour = 0, minute = 0, second = 0, millis = 0], offset) {
  const timeFits = hour < 24 ? minute < 60 && second < 60 : hour === 24 && minute + second + millis === 0;
  if (!timeFits || !(month >= 1 && month <= 12) || !isDay(day)) return NaN;
  // Date.UTC would take a year below 100 for one of the 1900s. The calendar repeats every 400 years.
  const midnight =
    year >= 0 && year < 100 ? Date.UTC(year + 400, month - 1, day) - 146097 * 864e5 : Date.UTC(year, month - 1, day);
  const time = midnight + ((hour * 60 + minute - offset) * 60 + second) * 1000 + millis;
  return Math.abs(time) <= 864e13 ? time : NaN;
}

/** Sorts the words and numbers of a free-form date into its day, its time and its zone. */
class Reader {
  time = [];
  namedMonth;
  hourShift;
  zone;

  constructor(text, day) {
    this.tokens = text.toLowerCase().match(TOKEN) ?? [];
    this.day = day;
    this.sawNumber = day.length > 0;
  }

  skip(symbol) {
    return this.tokens[0] === symbol && this.tokens.shift();
  }

  closeTime(number) {
    this.time.push(number);
    while (this.time.length < 4) this.time.push(0);
  }

  number(number) {
    const { time, tokens, zone } = this;
    const continuesTime = time.length > 0 && time.length < 4 && number < (time.length === 3 ? 1000 : 60);
    this.sawNumber = true;
    if (this.skip(":")) {
      if (this.skip(":")) return time.length === 0 && time.push(number, 0);
      this.skip(".");
      return time.push(number) <= 4;
    }
    if (this.skip(".") && continuesTime) {
      time.push(number);
      if (!isNumber(tokens[0])) return false;
      this.closeTime(millisOf(tokens.shift()));
    } else if (zone?.hours !== undefined && zone.minutes === undefined && number < 60) zone.minutes = number;
    else if (continuesTime) {
      this.closeTime(number);
      return !tokens.length || /^(\s+|[z+-])$/.test(tokens[0]);
    } else {
      this.skip("-");
      return this.day.push(number) <= 3;
    }
    return true;
  }

  word(word) {
    if ((word === "am" || word === "pm") && this.time.length) this.hourShift = word === "pm" ? 12 : 0;
    else if (MONTHS.includes(word.slice(0, 3))) {
      this.namedMonth = MONTHS.indexOf(word.slice(0, 3)) + 1;
      this.skip("-");
    } else if (word in ZONES && this.sawNumber)
      this.zone = { sign: ZONES[word] < 0 ? -1 : 1, hours: Math.abs(ZONES[word]), minutes: 0 };
    // Any word may come before the first number, as a weekday does.
    else return !this.sawNumber && !isNumber(this.tokens[0]);
    return true;
  }

  offset(sign) {
    const digits = isNumber(this.tokens[0]) ? this.tokens.shift() : "";
    const number = Number(digits);
    this.sawNumber = true;
    if (this.tokens[0] === ":") this.zone = { sign, hours: number };
    else if (digits.length <= 2) this.zone = { sign, hours: number, minutes: 0 };
    else this.zone = { sign, hours: Math.floor(number / 100), minutes: number % 100 };
    return this.tokens[0] === ":" || (digits.length >= 1 && digits.length <= 4);
  }

  /** Whether all of the text made sense. */
  read() {
    while (this.tokens.length) {
      const token = this.tokens.shift();
      const isSign = token === "+" || token === "-";
      const inUtc = this.zone?.hours === 0 && this.zone.minutes === 0;
      let fits = !((isSign || token === ")") && this.sawNumber);
      if (isNumber(token)) fits = this.number(Number(token));
      else if (token[0] >= "A" && token.trim()) fits = this.word(token);
      else if (isSign && (inUtc || this.time.length)) fits = this.offset(token === "+" ? 1 : -1);
      if (!fits) return false;
    }
    return this.day.length > 0;
  }

  yearMonthDay() {
    const [a, b = 1, c = 1] = this.day;
    if (!this.namedMonth) return isDay(a) ? [c, a, b] : [a, b, c];
    return isDay(a) ? [b, this.namedMonth, a] : [a, this.namedMonth, b];
  }
}

return function parse(text) {
  const iso = ISO_DATE.exec(text);
  if (iso?.[1] === "-000000") return NaN;
  const day = iso ? iso.slice(1).filter(Boolean).map(Number) : [];
  const rest = text.slice(iso?.[0].length);
  if (iso && /^(T(?![a-z])|$)/i.test(rest)) {
    const found = ISO_TIME.exec(rest || "T00:00");
    if (!found) return NaN;
    const [, hour, minute, second = 0, fraction = "", sign = "+", zoneHours = 0, zoneMinutes = 0] = found;
    const offset = Number(`${sign}1`) * (zoneHours * 60 + Number(zoneMinutes));
    return moment(
      day[0],
      day[1] ?? 1,
      day[2] ?? 1,
      [Number(hour), Number(minute), Number(second), millisOf(fraction)],
      offset,
    );
  }
  const reader = new Reader(iso && !iso[3] ? rest.replace(/^-/, "") : rest, day);
  if (!reader.read()) return NaN;
  const { time, hourShift, zone } = reader;
  if (hourShift !== undefined) time[0] = time[0] > 12 ? NaN : (time[0] % 12) + hourShift;
  const [year, month, date] = reader.yearMonthDay();
  const century = year < 0 || year > 99 ? 0 : year < 50 ? 2000 : 1900;
  return moment(year + century, month, date, time, zone ? zone.sign * (zone.hours * 60 + (zone.minutes ?? 0)) : 0);
};
