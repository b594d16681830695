// The writing side of a stream, as a mixin, since both `Writable` and `Duplex` have it.

const { asBuffer, closeIfDone, missing, sideOf } = load("stream_base");
const { coded } = load("errors");
const { nextTick } = load("ticks");

return (Base) =>
  class extends Base {
    #side;
    #encoding;
    #keepsStrings;
    /** Writes that have not begun are `#queue` from `#next` on. */
    #queue = [];
    #next = 0;
    #busy = false;
    #looping = false;
    #finishing = false;
    writableCorked = 0;
    writableLength = 0;
    writableNeedDrain = false;
    writableEnded = false;
    writableFinished = false;

    constructor(options) {
      super(options);
      this.#side = sideOf(options, "writable");
      this.#encoding = options?.defaultEncoding ?? "utf8";
      this.#keepsStrings = options?.decodeStrings === false;
    }

    get writable() {
      return !this.destroyed && !this.writableEnded;
    }

    _write() {
      throw missing("_write");
    }

    _final(done) {
      done();
    }

    write(chunk, encoding, done) {
      if (typeof encoding === "function") [encoding, done] = [undefined, encoding];
      if (chunk === null) throw coded(TypeError, "ERR_STREAM_NULL_VALUES", "May not write null values to stream");
      encoding ??= this.#encoding;
      if (!this.#side.objectMode && !(this.#keepsStrings && typeof chunk === "string")) {
        [chunk, encoding] = [asBuffer(chunk, encoding), "buffer"];
      }
      if (!this.writable) {
        const error = this.writableEnded
          ? coded(Error, "ERR_STREAM_WRITE_AFTER_END", "write after end")
          : coded(Error, "ERR_STREAM_DESTROYED", "Cannot call write after a stream was destroyed");
        if (done) nextTick(done, error);
        this.destroy(error);
        return false;
      }
      const size = this.#side.objectMode ? 1 : chunk.length;
      this.writableLength += size;
      this.#queue.push({ chunk, encoding, done, size });
      this.#work();
      const room = this.writableLength < this.#side.limit || !this.writableLength;
      if (!room) this.writableNeedDrain = true;
      return room && !this.destroyed;
    }

    #work() {
      // A `_write` that calls back at once comes here again, and must not deepen the stack.
      if (this.#looping) return;
      this.#looping = true;
      try {
        while (!this.#busy && !this.writableCorked && !this.destroyed && this.#next < this.#queue.length) this.#begin();
      } finally {
        this.#looping = false;
      }
      if (this.writableLength || this.#busy || this.destroyed) return;
      if (this.writableEnded) this.#finish();
      else if (this.writableNeedDrain) {
        this.writableNeedDrain = false;
        nextTick(() => this.emit("drain"));
      }
    }

    #begin() {
      const { chunk, encoding, done, size } = this.#queue[this.#next];
      this.#queue[this.#next++] = undefined;
      if (this.#next === this.#queue.length) this.#next = this.#queue.length = 0;
      this.#busy = true;
      this._write(chunk, encoding, (error) => {
        this.#busy = false;
        this.writableLength -= size;
        if (done) nextTick(done, error ?? null);
        if (error) this.destroy(error);
        else this.#work();
      });
    }

    #finish() {
      if (this.#finishing) return;
      this.#finishing = true;
      const announce = () => {
        if (this.destroyed) return;
        this.writableFinished = true;
        this.emit("finish");
        closeIfDone(this);
      };
      nextTick(() => {
        try {
          this._final((error) => (error ? this.destroy(error) : nextTick(announce)));
        } catch (error) {
          this.destroy(error);
        }
      });
    }

    end(...args) {
      const done = typeof args.at(-1) === "function" ? args.pop() : undefined;
      if (args[0] !== undefined && args[0] !== null) this.write(...args);
      if (done) load("stream").finished(this, { readable: false }, done);
      this.writableEnded = true;
      this.writableCorked = 0;
      this.#work();
      return this;
    }

    cork() {
      this.writableCorked++;
    }

    uncork() {
      if (this.writableCorked) this.writableCorked--;
      this.#work();
    }
  };
