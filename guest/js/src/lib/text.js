// `TextEncoder` and `TextDecoder`.

const { coded, only } = load("errors");
const { bytesOf } = load("encodings");

const LABELS = {
  "utf-8": ["utf-8", "utf8"],
  "utf-16le": ["utf-16le", "utf-16"],
  "windows-1252": ["windows-1252", "cp1252", "latin1", "iso-8859-1", "ascii", "us-ascii"],
};
// Where Windows-1252 departs from Latin-1: the bytes from 0x80 to 0x9f.
const WINDOWS = "€\x81‚ƒ„…†‡ˆ‰Š‹Œ\x8dŽ\x8f\x90‘’“”•–—˜™š›œ\x9džŸ";

class TextEncoder {
  get encoding() {
    return "utf-8";
  }

  encode(text = "") {
    return native.encode(`${text}`);
  }

  encodeInto(text, target) {
    const written = load("buffer").Buffer.prototype.write.call(target, text);
    return { read: native.decode(target.subarray(0, written)).length, written };
  }
}

class TextDecoder {
  #decoder;
  #started = false;

  constructor(label = "utf-8", options) {
    this.encoding = Object.keys(LABELS).find((name) => LABELS[name].includes(`${label}`.trim().toLowerCase()));
    if (!this.encoding)
      throw coded(RangeError, "ERR_ENCODING_NOT_SUPPORTED", `The "${label}" encoding is not supported`);
    const { fatal = false, ignoreBOM = false } = only("TextDecoder", options, ["fatal", "ignoreBOM"]);
    Object.assign(this, { fatal, ignoreBOM });
    this.#decoder = new (load("string_decoder").StringDecoder)(
      this.encoding === "windows-1252" ? "latin1" : this.encoding,
    );
  }

  decode(input = new Uint8Array(), options) {
    const { stream = false } = only("TextDecoder.decode", options, ["stream"]);
    const bytes = bytesOf(input, undefined, "input");
    let text = stream ? this.#decoder.write(bytes) : this.#decoder.end(bytes);
    if (this.encoding === "windows-1252")
      return text.replace(/[\x80-\x9f]/g, (char) => WINDOWS[char.charCodeAt(0) - 0x80]);
    if (this.fatal && this.#isDamaged(text, bytes)) {
      throw coded(
        TypeError,
        "ERR_ENCODING_INVALID_ENCODED_DATA",
        `The encoded data was not valid for encoding ${this.encoding}`,
      );
    }
    const first = !this.#started;
    this.#started = stream && (this.#started || text !== "");
    if (first && !this.ignoreBOM && text.startsWith("\ufeff")) text = text.slice(1);
    return this.encoding === "utf-8" ? text : text.toWellFormed();
  }

  /** UTF-8 is damaged if its text holds more replacement characters than the bytes spell out. */
  #isDamaged(text, bytes) {
    if (this.encoding !== "utf-8") return !text.isWellFormed();
    if (!text.includes("\ufffd")) return false;
    return text.split("\ufffd").length > load("encodings").decode(bytes, "latin1").split("\xef\xbf\xbd").length;
  }
}

return { TextEncoder, TextDecoder };
