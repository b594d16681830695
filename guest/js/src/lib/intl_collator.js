// `Intl.Collator` and `localeCompare`: first by letters, then by accents, then by case, as the Unicode default does.

const { readOptions, remembering } = load("intl_options");

const OPTIONS = {
  usage: ["sort", "search"],
  sensitivity: ["base", "accent", "case", "variant"],
  caseFirst: ["upper", "lower", "false"],
  numeric: Boolean,
  ignorePunctuation: Boolean,
};

// These stand in sorting order. Other signs come after the symbols, and other letters after z, both by code point.
const PUNCTUATION = "\t\n\v\f\r _-‐‒–—,;:!¡?¿.·'‘’‚‹›\"“”„«»()[]{}§¶@*/\\&#%‰†‡•";
const SYMBOLS = "`´¨^¯°©®+±÷×<=>¬|¦~";
const CURRENCIES = "¤¢$£¥€₹";
const ALPHABET = "0123456789abcdefghiıjklmnŋopqrstuvwxyzþ";
const ACCENTS = "\u0301\u0300\u0306\u0302\u030c\u030a\u0308\u030b\u0303\u0307\u0338\u0327\u0328\u0304\u0335";
// Letters that sort as others with an accent, although Unicode does not decompose them.
const SPELLINGS = {
  ß: "s\u036fs",
  æ: "a\u036fe",
  œ: "o\u036fe",
  ø: "o\u0338",
  ł: "l\u0335",
  đ: "d\u0335",
  ð: "d\u036f",
  ħ: "h\u0335",
  ς: "σ",
};

const SIGNS = 0x100;
const LETTERS = 0x200000;
const weights = new Map([...(PUNCTUATION + SYMBOLS)].map((char, i) => [char, i + 1]));
[...(CURRENCIES + ALPHABET)].forEach((char, i) => weights.set(char, LETTERS - SIGNS + i));
const ASCII = Array.from({ length: 128 }, (_, code) => weights.get(String.fromCharCode(code).toLowerCase()) ?? 0);

const weightOf = (char) => weights.get(char) ?? char.codePointAt(0) + (/[\p{L}\p{N}]/u.test(char) ? LETTERS : SIGNS);

/** A text's weights at each of the three levels. */
function keyOf(text, { numeric, ignorePunctuation, caseFirst }) {
  const [letters, accents, cases] = [[], [], []];
  const spelled = text.normalize("NFKD").replace(/[ßæœøłđðħς]/gi, (char) => {
    const spelling = SPELLINGS[char.toLowerCase()] ?? char;
    return char === char.toLowerCase() ? spelling : spelling.toUpperCase();
  });
  for (const token of spelled.match(numeric ? /\d+|[^]/gu : /[^]/gu) ?? []) {
    const lower = token.toLowerCase();
    if (!weights.has(lower) && /[\p{Cc}\p{Cf}\ufe0f]/u.test(token)) continue;
    if (ignorePunctuation && /[\s\p{P}]/u.test(token)) continue;
    if (token >= "\u0300" && token <= "\u036f")
      accents.push(ACCENTS.includes(token) ? ACCENTS.indexOf(token) + 1 : token.charCodeAt(0));
    else {
      const number = numeric && /^0*(\d+)/.exec(token)?.[1];
      if (number) letters.push(weightOf("0"), number.length, ...Array.from(number, Number));
      else letters.push(weightOf(lower));
      accents.push(0);
      cases.push(Number((token !== lower) !== (caseFirst === "upper")));
    }
  }
  return { letters, accents, cases };
}

function compareLists(a, b) {
  const shared = Math.min(a.length, b.length);
  for (let i = 0; i < shared; i++) if (a[i] !== b[i]) return a[i] < b[i] ? -1 : 1;
  return Math.sign(a.length - b.length);
}

/** Decides at the first letters that differ, without making keys. It gives up, with undefined, on anything but ASCII. */
function compareAscii(a, b, numeric) {
  const shared = Math.min(a.length, b.length);
  for (let i = 0; i < shared; i++) {
    const x = ASCII[a.charCodeAt(i)];
    const y = ASCII[b.charCodeAt(i)];
    if (!x || !y || (numeric && isDigit(a[i]) && isDigit(b[i]))) return undefined;
    if (x !== y) return x < y ? -1 : 1;
  }
  if (a.length === b.length) return undefined;
  return ASCII[(a.length > shared ? a : b).charCodeAt(shared)] ? Math.sign(a.length - b.length) : undefined;
}

const isDigit = (char) => char >= "0" && char <= "9";

function comparer(options) {
  const { sensitivity, numeric, ignorePunctuation } = options;
  // A sort meets each text many times.
  const keys = new Map();
  const forget = () => keys.clear();
  const key = (text) => {
    if (!keys.has(text)) {
      if (keys.size >= 200000) forget();
      load("lifecycle").beforeNextRun(forget);
      keys.set(text, keyOf(text, options));
    }
    return keys.get(text);
  };
  return (a, b) => {
    if (a === b) return 0;
    const quick = ignorePunctuation ? undefined : compareAscii(a, b, numeric);
    if (quick) return quick;
    const [x, y] = [key(a), key(b)];
    const byAccent = sensitivity === "accent" || sensitivity === "variant" ? compareLists(x.accents, y.accents) : 0;
    const byCase = sensitivity === "case" || sensitivity === "variant" ? compareLists(x.cases, y.cases) : 0;
    return compareLists(x.letters, y.letters) || byAccent || byCase;
  };
}

const DEFAULTS = {
  locale: "en-US",
  usage: "sort",
  sensitivity: "variant",
  ignorePunctuation: false,
  numeric: false,
  caseFirst: "false",
};
const optionsOf = (locales, options) => ({ ...DEFAULTS, ...readOptions("Collator", locales, options, OPTIONS) });

class Collator {
  #options;
  #compare;

  constructor(locales, options) {
    this.#options = optionsOf(locales, options);
    const compare = comparer(this.#options);
    this.#compare = (a, b) => compare(`${a}`, `${b}`);
  }

  get compare() {
    return this.#compare;
  }

  resolvedOptions() {
    return { ...this.#options };
  }
}

const usual = comparer(DEFAULTS);
const remembered = remembering((locales, options) => comparer(optionsOf(locales, options)));

function localeCompare(a, b, locales, options) {
  return (locales === undefined && options === undefined ? usual : remembered(locales, options))(a, b);
}

return { Collator, localeCompare };
