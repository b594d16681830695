// `string_decoder`: decodes bytes that arrive in pieces, holding back a character that is cut in two.

const { bytesOf, canonical, decode } = load("encodings");

function unfinishedUtf8(bytes) {
  for (let back = 1; back <= Math.min(3, bytes.length); back++) {
    const byte = bytes[bytes.length - back];
    if ((byte & 0xc0) !== 0x80) return back < (byte >= 0xf0 ? 4 : byte >= 0xe0 ? 3 : byte >= 0xc0 ? 2 : 1) ? back : 0;
  }
  return 0;
}

function unfinishedUtf16(bytes) {
  const odd = bytes.length % 2;
  return odd + ((bytes[bytes.length - odd - 1] & 0xfc) === 0xd8 ? 2 : 0);
}

const unfinishedBase64 = (bytes) => bytes.length % 3;
const UNFINISHED = {
  utf8: unfinishedUtf8,
  utf16le: unfinishedUtf16,
  base64: unfinishedBase64,
  base64url: unfinishedBase64,
};

class StringDecoder {
  #held = new Uint8Array();

  constructor(encoding) {
    this.encoding = canonical(encoding);
  }

  write(chunk) {
    if (typeof chunk === "string") return chunk;
    let bytes = bytesOf(chunk, undefined, "buf");
    if (this.#held.length) bytes = load("buffer").Buffer.concat([this.#held, bytes]);
    const end = bytes.length - (UNFINISHED[this.encoding]?.(bytes) ?? 0);
    this.#held = new Uint8Array(bytes.subarray(end));
    return decode(bytes.subarray(0, end), this.encoding);
  }

  end(chunk) {
    const text = (chunk === undefined ? "" : this.write(chunk)) + decode(this.#held, this.encoding);
    this.#held = new Uint8Array();
    return text;
  }
}

return { StringDecoder };
