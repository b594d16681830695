// `querystring`.

const { only } = load("errors");

const escape = (text) => encodeURIComponent(text);

/** Unlike `decodeURIComponent`, never throws: a stray % stays, and bad UTF-8 becomes U+FFFD. */
const unescape = (text) =>
  text.replace(/(?:%[0-9a-f]{2})+/gi, (run) => native.decode(Uint8Array.fromHex(run.replaceAll("%", ""))));

function parse(text, separator, equals, options) {
  const { maxKeys = 1000, decodeURIComponent: decode = unescape } = only("querystring.parse", options, [
    "maxKeys",
    "decodeURIComponent",
  ]);
  const result = Object.create(null);
  const sign = equals || "=";
  for (const pair of typeof text === "string" ? text.split(separator || "&", maxKeys || undefined) : []) {
    if (!pair) continue;
    const [name, ...rest] = pair.replaceAll("+", " ").split(sign);
    const [key, value] = [decode(name), decode(rest.join(sign))];
    result[key] = key in result ? [result[key], value].flat() : value;
  }
  return result;
}

function stringify(object, separator, equals, options) {
  const { encodeURIComponent: encode = escape } = only("querystring.stringify", options, ["encodeURIComponent"]);
  const text = (value) =>
    ["string", "boolean", "bigint"].includes(typeof value) || Number.isFinite(value) ? String(value) : "";
  return Object.entries(object ?? {})
    .flatMap(([key, values]) => [values].flat().map((value) => encode(key) + (equals || "=") + encode(text(value))))
    .join(separator || "&");
}

return { parse, stringify, decode: parse, encode: stringify, escape, unescape };
