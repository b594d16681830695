// `util.parseArgs`.

const { coded, only } = load("errors");

const mistake = (kind, message) => coded(TypeError, `ERR_PARSE_ARGS_${kind}`, message);

return function parseArgs(config) {
  const given = only("util.parseArgs", config, ["args", "options", "strict", "allowPositionals"]);
  const { argv } = load("process");
  const {
    args = argv.slice(argv[1]?.startsWith("/") ? 2 : 1),
    options = {},
    strict = true,
    allowPositionals = !strict,
  } = given;
  const values = Object.create(null);
  const positionals = [];
  const rest = [...args];

  function store(name, spelling, inline) {
    const option = Object.hasOwn(options, name) ? options[name] : undefined;
    if (strict && !option) throw mistake("UNKNOWN_OPTION", `Unknown option '${spelling}'`);
    const wantsText = option?.type === "string";
    const value = inline ?? (wantsText && !(strict && /^-./.test(rest[0])) ? rest.shift() : undefined);
    if (strict && wantsText !== (value !== undefined)) {
      throw mistake(
        "INVALID_OPTION_VALUE",
        `Option '${spelling}' ${wantsText ? "argument missing" : "does not take an argument"}`,
      );
    }
    values[name] = option?.multiple ? [...(values[name] ?? []), value ?? true] : (value ?? true);
  }

  function storeShort(letters) {
    const name = Object.keys(options).find((key) => options[key].short === letters[0]) ?? letters[0];
    const tail = letters.slice(1) || undefined;
    const takesTail = options[name]?.type === "string";
    store(name, `-${letters[0]}`, takesTail ? tail : undefined);
    if (tail && !takesTail) storeShort(tail);
  }

  while (rest.length) {
    const arg = rest.shift();
    const long = /^--([^=]+)(?:=(.*))?$/s.exec(arg);
    if (arg === "--") positionals.push(...rest.splice(0));
    else if (long) store(long[1], `--${long[1]}`, long[2]);
    else if (/^-./.test(arg)) storeShort(arg.slice(1));
    else positionals.push(arg);
  }
  if (positionals.length && !allowPositionals) {
    throw mistake(
      "UNEXPECTED_POSITIONAL",
      `Unexpected argument '${positionals[0]}'. This command does not take positional arguments`,
    );
  }
  for (const [name, option] of Object.entries(options))
    if (option.default !== undefined) values[name] ??= option.default;
  return { values, positionals };
};
