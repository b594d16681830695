// `zlib`: the gzip, zlib and raw deflate formats.

const { expectInteger, expectType, only, refuse } = load("errors");
const { bytesOf, deliver } = load("encodings");

const constants = { Z_NO_COMPRESSION: 0, Z_BEST_SPEED: 1, Z_BEST_COMPRESSION: 9, Z_DEFAULT_COMPRESSION: -1 };

/** A function that takes the next bytes and whether they are the last, and gives what they turn into. */
function codec(name, options) {
  const level = expectInteger("options.level", only(`zlib.${name}`, options, ["level"]).level ?? -1, -1, 9);
  let step;
  return (bytes, last) => {
    step ??= native.codec(name === "unzip" ? (bytes[0] === 0x1f ? "gunzip" : "inflate") : name, level < 0 ? 6 : level);
    const result = step(bytes, last);
    if (typeof result !== "string") return deliver(result);
    const [errno, code] = result === "unexpected end of file" ? [-5, "Z_BUF_ERROR"] : [-3, "Z_DATA_ERROR"];
    throw Object.assign(new Error(result), { errno, code });
  };
}

function outcome(action) {
  try {
    return [null, action()];
  } catch (error) {
    return [error];
  }
}

const zlib = { constants };
for (const name of ["gzip", "gunzip", "deflate", "inflate", "deflateRaw", "inflateRaw", "unzip"]) {
  const whole = (data, options) => codec(name, options)(bytesOf(data, undefined, "buffer"), true);
  zlib[`${name}Sync`] = whole;
  zlib[name] = (...args) => {
    const callback = expectType("callback", args.pop(), "function");
    load("timers").setImmediate(callback, ...outcome(() => whole(...args)));
  };
  zlib[`create${name[0].toUpperCase()}${name.slice(1)}`] = (options) => {
    const step = codec(name, options);
    return new (load("stream").Transform)({
      transform: (chunk, _encoding, done) => done(...outcome(() => step(chunk, false))),
      flush: (done) => done(...outcome(() => step(new Uint8Array(), true))),
    });
  };
}

const brotli = [
  "brotliCompress",
  "brotliCompressSync",
  "brotliDecompress",
  "brotliDecompressSync",
  "createBrotliCompress",
  "createBrotliDecompress",
];

return refuse(zlib, "zlib", brotli, "use gzip or deflate");
