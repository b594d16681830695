// `stream.Readable`.

const { Stream, asBuffer, closeIfDone, missing, premature, sideOf } = load("stream_base");
const { coded } = load("errors");
const { nextTick } = load("ticks");

class Readable extends Stream {
  #side;
  #chunks = [];
  #decoder;
  #pipes = new Map();
  /** `_read` was called and has not pushed yet. */
  #asked = false;
  /** `null` was pushed. */
  #complete = false;
  #scheduled = false;
  /** Something was pushed since the last "readable" event. */
  #news = false;
  readableFlowing = null;
  readableEnded = false;
  readableLength = 0;

  constructor(options) {
    super(options);
    this.#side = sideOf(options, "readable");
    if (options?.encoding) this.setEncoding(options.encoding);
  }

  static from(source, options) {
    const items = typeof source === "string" || source instanceof Uint8Array ? [source] : source;
    const iterator = (items[Symbol.asyncIterator] ?? items[Symbol.iterator]).call(items);
    async function read() {
      try {
        const { done, value } = await iterator.next();
        this.push(done ? null : await value);
      } catch (error) {
        this.destroy(error);
      }
    }
    async function destroy(error, done) {
      await iterator.return?.();
      done(error);
    }
    return new Readable({ objectMode: true, highWaterMark: 1, ...options, read, destroy });
  }

  get readable() {
    return !this.destroyed && !this.readableEnded;
  }

  _read() {
    throw missing("_read");
  }

  setEncoding(encoding) {
    this.#decoder = new (load("string_decoder").StringDecoder)(encoding);
    this.readableLength = 0;
    for (const chunk of this.#chunks.splice(0)) this.#keep(this.#decoder.write(chunk));
    return this;
  }

  #size(chunk) {
    return this.#side.objectMode ? 1 : chunk.length;
  }

  #keep(chunk) {
    if (this.#size(chunk)) this.#chunks.push(chunk);
    this.readableLength += this.#size(chunk);
  }

  push(chunk, encoding) {
    this.#asked = false;
    this.#news = true;
    if (chunk === null) {
      const rest = this.#decoder?.end();
      if (rest) this.#keep(rest);
      this.#complete = true;
    } else if (this.#complete) this.destroy(coded(Error, "ERR_STREAM_PUSH_AFTER_EOF", "stream.push() after EOF"));
    else if (this.#side.objectMode)
      this.#keep(this.#decoder && chunk instanceof Uint8Array ? this.#decoder.write(chunk) : chunk);
    else if (chunk !== undefined)
      this.#keep(this.#decoder?.write(asBuffer(chunk, encoding)) ?? asBuffer(chunk, encoding));
    this.#schedule();
    return !this.#complete && this.readableLength < this.#side.limit;
  }

  /** Asks the source for more, and says whether it answered at once. */
  #ask() {
    if (this.#asked || this.#complete || this.destroyed) return false;
    this.#asked = true;
    try {
      this._read(this.#side.limit);
    } catch (error) {
      this.destroy(error);
    }
    return !this.#asked;
  }

  #take() {
    const chunk = this.#chunks.shift();
    this.readableLength -= this.#size(chunk);
    this.emit("data", chunk);
    return chunk;
  }

  #endIfDrained() {
    if (!this.#complete || this.#chunks.length || !this.readable) return;
    this.readableEnded = true;
    this.emit("end");
    closeIfDone(this);
  }

  #schedule() {
    if (this.#scheduled) return;
    this.#scheduled = true;
    nextTick(() => {
      while (this.readableFlowing && !this.destroyed && (this.#chunks.length || this.#ask())) {
        if (this.#chunks.length) this.#take();
      }
      const polled = !this.readableFlowing && this.listenerCount("readable");
      if (polled && !this.#chunks.length) this.#ask();
      this.#scheduled = false;
      if (this.readableFlowing) this.#endIfDrained();
      if (polled && this.#news && this.readable) {
        this.#news = false;
        this.emit("readable");
      }
    });
  }

  read(size) {
    const wanted = this.#side.objectMode ? 1 : (size ?? 1);
    while (this.readableLength < wanted && this.#ask());
    if (this.#complete) nextTick(() => this.#endIfDrained());
    if (this.destroyed || !this.#chunks.length || !wanted || (this.readableLength < wanted && !this.#complete))
      return null;
    if (!this.#side.objectMode && (this.#chunks.length > 1 || size < this.readableLength)) {
      const all = this.#decoder ? this.#chunks.join("") : load("buffer").Buffer.concat(this.#chunks);
      this.#chunks = size < all.length ? [all.slice(0, size), all.slice(size)] : [all];
    }
    return this.#take();
  }

  on(name, listener) {
    super.on(name, listener);
    if (name === "data" && this.readableFlowing !== false) this.resume();
    if (name === "readable") this.#schedule();
    return this;
  }

  addListener(name, listener) {
    return this.on(name, listener);
  }

  resume() {
    this.readableFlowing = true;
    this.#schedule();
    return this;
  }

  pause() {
    this.readableFlowing = false;
    return this;
  }

  isPaused() {
    return this.readableFlowing === false;
  }

  pipe(target, options) {
    const link = { full: false };
    link.listeners = [
      [this, "data", (chunk) => (link.full = target.write(chunk) === false) && this.pause()],
      [this, "end", () => options?.end !== false && target.end()],
      [target, "close", () => this.unpipe(target)],
      [target, "drain", () => this.#drained(link)],
    ];
    this.#pipes.set(target, link);
    for (const [source, name, listener] of link.listeners) source.on(name, listener);
    target.emit("pipe", this);
    this.resume();
    return target;
  }

  #drained(link) {
    link.full = false;
    if (!this.#pipes.values().some(({ full }) => full)) this.resume();
  }

  unpipe(target) {
    for (const each of target ? [target] : [...this.#pipes.keys()]) {
      for (const [source, name, listener] of this.#pipes.get(each)?.listeners ?? []) source.off(name, listener);
      this.#pipes.delete(each);
    }
    return this.#pipes.size ? this : this.pause();
  }

  async *[Symbol.asyncIterator]() {
    let wake;
    for (const name of ["readable", "end", "error", "close"]) this.on(name, () => wake?.());
    try {
      for (;;) {
        const chunk = this.read();
        if (chunk !== null) yield chunk;
        else if (this.errored) throw this.errored;
        else if (this.readableEnded) return;
        else if (this.destroyed) throw premature();
        else await new Promise((resolve) => (wake = resolve));
      }
    } finally {
      if (!this.readableEnded) this.destroy();
    }
  }

  toArray() {
    return Array.fromAsync(this);
  }

  async forEach(visit) {
    for await (const chunk of this) await visit(chunk);
  }

  map(change) {
    async function* changed(source) {
      for await (const chunk of source) yield change(chunk);
    }
    return Readable.from(changed(this));
  }

  filter(keep) {
    async function* kept(source) {
      for await (const chunk of source) if (await keep(chunk)) yield chunk;
    }
    return Readable.from(kept(this));
  }
}

return Readable;
