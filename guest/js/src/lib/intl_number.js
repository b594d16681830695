// `Intl.NumberFormat`. It rounds the shortest decimal that stands for a number, as ICU does, so 1.005 becomes 1.01.

const { between, joined, notBuiltIn, part, readOptions, remembering } = load("intl_options");

const words = (text) => text.split(/\s+/);
const table = (text) => Object.fromEntries(words(text).map((entry) => entry.split("=")));

// Any other currency is shown by its code.
const SYMBOLS =
  table(`USD=$ EUR=€ GBP=£ JPY=¥ INR=₹ KRW=₩ ILS=₪ VND=₫ PHP=₱ CNY=CN¥ CAD=CA$ AUD=A$ NZD=NZ$ HKD=HK$ MXN=MX$
  BRL=R$ TWD=NT$ XCD=EC$ XAF=FCFA XPF=CFPF XCG=Cg.`);
SYMBOLS.XOF = "F\u202fCFA";
const NARROW_SYMBOLS = table(
  "USD=$ EUR=€ GBP=£ JPY=¥ INR=₹ KRW=₩ CNY=¥ CAD=$ AUD=$ NZD=$ HKD=$ MXN=$ SGD=$ BRL=R$ CHF=CHF",
);
const CURRENCY_NAMES = {
  USD: ["US dollar", "US dollars"],
  EUR: ["euro", "euros"],
  GBP: ["British pound", "British pounds"],
  JPY: ["Japanese yen", "Japanese yen"],
};
const WITHOUT_CENTS =
  words(`AFN ALL BIF CLP COP DJF GNF HUF IDR IQD IRR ISK JPY KMF KPW KRW LAK LBP MGA MMK PKR PYG RWF SLL SOS SYP
  UGX UYI VND VUV XAF XOF XPF YER`);
const WITH_THOUSANDTHS = words("BHD JOD KWD LYD OMR TND");
// The short forms for one and for many. The long form is the unit's name.
const UNITS =
  table(`byte=byte kilobyte=kB megabyte=MB gigabyte=GB terabyte=TB petabyte=PB millisecond=ms second=sec minute=min hour=hr
  day=day,days week=wk,wks month=mth,mths year=yr,yrs millimeter=mm centimeter=cm meter=m kilometer=km mile=mi gram=g
  kilogram=kg pound=lb ounce=oz liter=L milliliter=mL`);
const MAGNITUDES = { short: ["", "K", "M", "B", "T"], long: ["", "thousand", "million", "billion", "trillion"] };

const OPTIONS = {
  style: ["decimal", "currency", "percent", "unit"],
  currency(code) {
    if (!/^[a-z]{3}$/i.test(code)) throw new RangeError(`Invalid currency code : ${code}`);
    return code.toUpperCase();
  },
  currencyDisplay: ["symbol", "narrowSymbol", "code", "name"],
  currencySign: ["standard", "accounting"],
  unit: Object.keys(UNITS),
  unitDisplay: ["short", "long"],
  notation: ["standard", "compact", "scientific", "engineering"],
  compactDisplay: ["short", "long"],
  useGrouping: [true, false, "always", "auto", "min2"],
  signDisplay: ["auto", "always", "exceptZero", "negative", "never"],
  minimumIntegerDigits: between(1, 21),
  minimumFractionDigits: between(0, 100),
  maximumFractionDigits: between(0, 100),
  minimumSignificantDigits: between(1, 21),
  maximumSignificantDigits: between(1, 21),
  roundingMode: words("ceil floor expand trunc halfCeil halfFloor halfExpand halfTrunc halfEven"),
  trailingZeroDisplay: ["auto", "stripIfInteger"],
  numberingSystem: ["latn"],
};

/** A number is `0.digits` times ten to the `point`, and `digits` has no zeros at either end. */
function decimalOf(value) {
  const exact = typeof value === "bigint" || (typeof value === "string" && /^-?\d+(\.\d+)?$/.test(value));
  const number = Number(value);
  const negative = number < 0 || Object.is(number, -0);
  if (!exact && !Number.isFinite(number))
    return { negative, special: Number.isNaN(number) ? part("nan", "NaN") : part("infinity", "∞") };
  const [, whole, fraction = "", exponent = 0] = /(\d+)(?:\.(\d+))?(?:e(.*))?/.exec(String(exact ? value : number));
  const all = (whole + fraction).replace(/^0+/, "");
  return { negative, digits: all.replace(/0+$/, ""), point: all ? all.length - fraction.length + Number(exponent) : 1 };
}

function roundsAway(mode, negative, last, dropped) {
  if (mode.startsWith("half") && dropped !== "5") return dropped > "5";
  const way = mode.replace("half", "").toLowerCase();
  return way === "even" ? last % 2 === 1 : way === "expand" || way === (negative ? "floor" : "ceil");
}

/** Keeps the first `count` digits, which may be none or fewer. */
function round(decimal, count, mode) {
  const { negative, digits, point } = decimal;
  if (count >= digits.length || !digits) return decimal;
  let kept = digits.slice(0, Math.max(count, 0));
  if (roundsAway(mode, negative, kept.at(-1), count < 0 ? "0" : digits.slice(count))) kept = String(BigInt(kept) + 1n);
  return { negative, digits: kept.replace(/0+$/, ""), point: kept ? point + kept.length - count : 1 };
}

function settle(given) {
  const defaults = {
    numberingSystem: "latn",
    style: "decimal",
    notation: "standard",
    signDisplay: "auto",
    roundingMode: "halfExpand",
  };
  const options = {
    ...defaults,
    minimumIntegerDigits: 1,
    useGrouping: given.notation === "compact" ? "min2" : "auto",
    ...given,
  };
  const { style, currency, currencyDisplay, minimumFractionDigits: least, maximumFractionDigits: most } = options;
  if (style === "currency" && !currency) throw new TypeError("Currency code is required with currency style.");
  if (style === "unit" && !options.unit) throw new TypeError("Unit is required with unit style.");
  const names = { name: CURRENCY_NAMES, narrowSymbol: NARROW_SYMBOLS }[currencyDisplay];
  if (style === "currency" && names && !names[currency])
    throw notBuiltIn(`The ${currencyDisplay} of ${currency}`, "use its symbol or code");
  if (style === "currency" && currencyDisplay !== "name") options.compactDisplay &&= "short";
  if (options.minimumSignificantDigits || options.maximumSignificantDigits) {
    options.minimumSignificantDigits ??= 1;
    options.maximumSignificantDigits ??= 21;
    between(options.minimumSignificantDigits, 21)(options.maximumSignificantDigits, "maximumSignificantDigits");
  } else if (options.notation !== "compact" || least !== undefined || most !== undefined) {
    const cents = WITHOUT_CENTS.includes(currency) ? 0 : WITH_THOUSANDTHS.includes(currency) ? 3 : 2;
    const usual = { currency: [cents, cents], percent: [0, 0] }[style] ?? [0, 3];
    options.minimumFractionDigits ??= Math.min(usual[0], most ?? Infinity);
    options.maximumFractionDigits ??= Math.max(usual[1], least ?? 0);
    between(options.minimumFractionDigits, 100)(options.maximumFractionDigits, "maximumFractionDigits");
  }
  return options;
}

/** The number as it will be shown, and the power of ten that the notation has taken out of it. */
function scale(decimal, { notation, maximumSignificantDigits, maximumFractionDigits, roundingMode }) {
  const powerFor = (point) => {
    if (notation === "standard" || !decimal.digits) return 0;
    if (notation === "scientific") return point - 1;
    const thousands = Math.floor((point - 1) / 3) * 3;
    return notation === "compact" ? Math.min(Math.max(thousands, 0), 12) : thousands;
  };
  const shift = (power) => {
    const point = decimal.point - power;
    const count =
      maximumSignificantDigits ??
      (maximumFractionDigits === undefined ? Math.max(point, 2) : point + maximumFractionDigits);
    return round({ ...decimal, point }, count, roundingMode);
  };
  // Rounding can carry into the next magnitude: 999,999 is 1M.
  const first = powerFor(decimal.point);
  const shown = shift(first);
  const power = powerFor(shown.point + first);
  return [power === first ? shown : shift(power), power];
}

function digitParts({ digits, point }, options) {
  const whole = digits.slice(0, Math.max(point, 0)).padEnd(point, "0").padStart(options.minimumIntegerDigits, "0");
  let fraction = point < 0 ? "0".repeat(-point) + digits : digits.slice(point);
  if (fraction || options.trailingZeroDisplay !== "stripIfInteger") {
    fraction = fraction.padEnd(
      options.minimumSignificantDigits ? options.minimumSignificantDigits - point : options.minimumFractionDigits,
      "0",
    );
  }
  const grouped = options.useGrouping && whole.length > (options.useGrouping === "min2" ? 4 : 3);
  let end = grouped ? whole.length % 3 || 3 : whole.length;
  const parts = [part("integer", whole.slice(0, end))];
  for (; end < whole.length; end += 3) parts.push(part("group", ","), part("integer", whole.slice(end, end + 3)));
  if (fraction) parts.push(part("decimal", "."), part("fraction", fraction));
  return parts;
}

function notationParts(power, { notation, compactDisplay = "short" }) {
  if (notation === "standard" || (notation === "compact" && !power)) return [];
  if (notation !== "compact") {
    return [
      part("exponentSeparator", "E"),
      ...(power < 0 ? [part("exponentMinusSign", "-")] : []),
      part("exponentInteger", `${Math.abs(power)}`),
    ];
  }
  return [
    ...(compactDisplay === "long" ? [part("literal", " ")] : []),
    part("compact", MAGNITUDES[compactDisplay][power / 3]),
  ];
}

function addLabel(parts, { style, currency, currencyDisplay = "symbol", unit, unitDisplay }) {
  const isOne = /^[0,]*1(E0)?$/.test(joined(parts));
  const after = (type, forms) => parts.push(part("literal", " "), part(type, forms.at(isOne ? 0 : -1)));
  if (style === "percent") parts.push(part("percentSign", "%"));
  else if (style === "unit") after("unit", unitDisplay === "long" ? [unit, `${unit}s`] : UNITS[unit].split(","));
  else if (style === "currency" && currencyDisplay === "name") after("currency", CURRENCY_NAMES[currency]);
  else if (style === "currency") {
    const symbol = { symbol: SYMBOLS, narrowSymbol: NARROW_SYMBOLS }[currencyDisplay]?.[currency] ?? currency;
    const apart = /[A-Z.]$/.test(symbol) && parts[0].type === "integer";
    parts.unshift(part("currency", symbol), ...(apart ? [part("literal", "\u00a0")] : []));
  }
}

function partsOf(value, options) {
  let decimal = decimalOf(value);
  let parts = [decimal.special];
  if (!decimal.special) {
    if (options.style === "percent" && decimal.digits) decimal.point += 2;
    let power;
    [decimal, power] = scale(decimal, options);
    parts = digitParts(decimal, options).concat(notationParts(power, options));
  }
  if (options.style !== "decimal") addLabel(parts, options);
  const { signDisplay } = options;
  const isZero = decimal.digits === "" || decimal.special?.type === "nan";
  if (signDisplay === "never" || (isZero && (signDisplay === "exceptZero" || signDisplay === "negative"))) return parts;
  if (!decimal.negative)
    return signDisplay === "auto" || signDisplay === "negative" ? parts : [part("plusSign", "+"), ...parts];
  const bracketed =
    options.style === "currency" && options.currencySign === "accounting" && options.currencyDisplay !== "name";
  return bracketed ? [part("literal", "("), ...parts, part("literal", ")")] : [part("minusSign", "-"), ...parts];
}

class NumberFormat {
  #options;
  #format = (value) => joined(partsOf(value, this.#options));

  constructor(locales, options) {
    this.#options = settle(readOptions("NumberFormat", locales, options, OPTIONS));
  }

  get format() {
    return this.#format;
  }

  formatToParts(value) {
    return partsOf(value, this.#options);
  }

  resolvedOptions() {
    return { ...this.#options };
  }
}

const formatter = remembering((locales, options) => new NumberFormat(locales, options));

return { NumberFormat, localeText: (value, locales, options) => formatter(locales, options).format(value) };
