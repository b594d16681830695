// `Blob` and `File`.

const { bytesOf } = load("encodings");
const { only, refuse } = load("errors");

class Blob {
  #bytes;
  #type;

  constructor(parts = [], options) {
    const binary = (part) => part instanceof ArrayBuffer || ArrayBuffer.isView(part);
    const pieces = Array.from(parts, (part) =>
      part instanceof Blob ? part.#bytes : bytesOf(binary(part) ? part : `${part}`),
    );
    this.#bytes = new Uint8Array(load("buffer").Buffer.concat(pieces).buffer);
    this.#type = `${only("Blob", options, ["type", "lastModified"]).type ?? ""}`.toLowerCase();
  }

  get size() {
    return this.#bytes.length;
  }

  get type() {
    return this.#type;
  }

  slice(start, end, type) {
    return new Blob([this.#bytes.subarray(start, end)], { type });
  }

  async text() {
    return native.decode(this.#bytes);
  }

  async bytes() {
    return this.#bytes.slice();
  }

  async arrayBuffer() {
    return this.#bytes.slice().buffer;
  }

  [Symbol.for("nodejs.util.inspect.custom")](_depth, options, inspect) {
    return `${this.constructor.name} ${inspect({ size: this.size, type: this.type, ...this }, options)}`;
  }
}
refuse(Blob.prototype, "Blob", ["stream"], "use text() or bytes()");

class File extends Blob {
  constructor(parts, name, options) {
    super(parts, options);
    this.name = `${name}`;
    this.lastModified = options?.lastModified ?? Date.now();
  }
}

return { Blob, File };
