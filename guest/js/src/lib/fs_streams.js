// `fs.createReadStream` and `fs.createWriteStream`.

const { Readable, Writable } = load("stream");
const { deliver, writable } = load("encodings");
const { optionsOf } = load("syscall");
const { closeSync, openSync, put, take } = load("fs_descriptors");
const { nextTick } = load("ticks");

const GATHERED_WRITES = 1024;
const SHARED = ["flags", "encoding", "fd", "mode", "autoClose", "start", "highWaterMark", "signal"];

/** Opens the stream's file now, and reports how that went once listeners have had their chance to be added. */
function attach(stream, path, { fd, flags, mode, autoClose = true }, usualFlags) {
  stream.path = path;
  stream.close = (done) => {
    if (done) stream.once("close", done);
    if (stream instanceof Readable) stream.destroy();
    else stream.end();
  };
  try {
    stream.fd = fd?.fd ?? fd ?? openSync(path, flags ?? usualFlags, mode);
  } catch (error) {
    if (error instanceof TypeError) throw error;
    stream.destroy(error);
    return;
  }
  stream._destroy = (error, done) => {
    if (autoClose) closeSync(stream.fd);
    done(error);
  };
  nextTick(() => {
    stream.emit("open", stream.fd);
    stream.emit("ready");
  });
}

class ReadStream extends Readable {
  #start;
  #length;
  bytesRead = 0;

  constructor(path, options) {
    const given = optionsOf("fs.createReadStream", options, [...SHARED, "end"]);
    super({ encoding: given.encoding, highWaterMark: given.highWaterMark, signal: given.signal });
    this.#start = given.start;
    this.#length = (given.end ?? Infinity) - (given.start ?? 0) + 1;
    attach(this, path, given, "r");
  }

  _read(size) {
    const position = this.#start === undefined ? null : this.#start + this.bytesRead;
    const bytes = take(this.fd, Math.min(size, this.#length - this.bytesRead), position);
    this.bytesRead += bytes.length;
    this.push(bytes.length ? deliver(bytes) : null);
  }
}

class WriteStream extends Writable {
  #start;
  #gathered = [];
  bytesWritten = 0;

  constructor(path, options) {
    const given = optionsOf("fs.createWriteStream", options, [...SHARED, "flush"]);
    super({
      decodeStrings: false,
      defaultEncoding: given.encoding,
      highWaterMark: given.highWaterMark,
      signal: given.signal,
    });
    this.#start = given.start;
    attach(this, path, given, "w");
  }

  // Scripts write a line at a time, and each write to a file walks its path, so text is gathered until the next tick.
  _write(chunk, encoding, done) {
    if (typeof chunk === "string" && encoding === "utf8" && this.#gathered.length < GATHERED_WRITES) {
      if (this.#gathered.push(chunk) === 1) nextTick(() => this.#flush((error) => error && this.destroy(error)));
      done();
    } else this.#flush(done, writable(chunk, encoding));
  }

  _final(done) {
    this.#flush(done);
  }

  #flush(done, more = "") {
    try {
      for (const data of [this.#gathered.splice(0).join(""), more]) {
        const position = this.#start === undefined ? null : this.#start + this.bytesWritten;
        if (data.length && !this.destroyed) this.bytesWritten += put(this.fd, data, position);
      }
    } catch (error) {
      return done(error);
    }
    return done();
  }
}

return { ReadStream, WriteStream };
