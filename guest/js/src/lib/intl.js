// The global `Intl`, for en-US.

const { isBuiltIn, notBuiltIn } = load("intl_options");

/** These classes may be called without `new`. */
const callable = (type) => new Proxy(type, { apply: (_type, _this, args) => new type(...args) });

const classOf = (module, name) => () => {
  const type = load(module)[name];
  type.supportedLocalesOf = (locales = []) => [locales].flat().filter(isBuiltIn);
  Object.defineProperty(type.prototype, Symbol.toStringTag, { value: `Intl.${name}` });
  return callable(type);
};

const Intl = load("lazy")(
  {},
  {
    Collator: classOf("intl_collator", "Collator"),
    DateTimeFormat: classOf("intl_date", "DateTimeFormat"),
    ListFormat: classOf("intl_words", "ListFormat"),
    NumberFormat: classOf("intl_number", "NumberFormat"),
    PluralRules: classOf("intl_words", "PluralRules"),
    RelativeTimeFormat: classOf("intl_words", "RelativeTimeFormat"),
  },
);

for (const name of ["DisplayNames", "Locale", "Segmenter", "getCanonicalLocales", "supportedValuesOf"]) {
  Intl[name] = function () {
    throw notBuiltIn(`Intl.${name}`, "Intl formats numbers, dates and lists, and compares text");
  };
}

return Object.defineProperty(Intl, Symbol.toStringTag, { value: "Intl" });
