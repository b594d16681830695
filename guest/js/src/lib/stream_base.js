// What readable and writable streams share: their options, and how they are destroyed.

const EventEmitter = load("events");
const { aborted, coded, only, wrongType } = load("errors");
const { nextTick } = load("ticks");

const HOOKS = ["read", "write", "final", "destroy", "transform", "flush"];
const SETTINGS = `objectMode readableObjectMode writableObjectMode highWaterMark readableHighWaterMark
  writableHighWaterMark encoding defaultEncoding decodeStrings signal`.split(/\s+/);

class Stream extends EventEmitter {
  destroyed = false;
  closed = false;
  errored = null;

  constructor(options) {
    super();
    const given = only("a stream", options, [...HOOKS, ...SETTINGS]);
    for (const name of HOOKS) if (given[name]) this[`_${name}`] = given[name];
    if (given.signal?.aborted) nextTick(() => this.destroy(aborted(given.signal)));
    given.signal?.addEventListener("abort", () => this.destroy(aborted(given.signal)));
  }

  destroy(error) {
    if (this.destroyed) return this;
    this.destroyed = true;
    this.errored = error ?? null;
    this._destroy(this.errored, (failure) =>
      nextTick(() => {
        this.closed = true;
        if (failure) this.emit("error", failure);
        this.emit("close");
      }),
    );
    return this;
  }

  _destroy(error, done) {
    done(error);
  }
}

/** The settings of a stream's "readable" or "writable" side. */
function sideOf(options, side) {
  const objectMode = Boolean(options?.objectMode || options?.[`${side}ObjectMode`]);
  return {
    objectMode,
    limit: options?.highWaterMark ?? options?.[`${side}HighWaterMark`] ?? (objectMode ? 16 : 65536),
  };
}

function asBuffer(chunk, encoding) {
  const { Buffer } = load("buffer");
  if (Buffer.isBuffer(chunk)) return chunk;
  if (typeof chunk === "string" || chunk instanceof Uint8Array) return Buffer.from(chunk, encoding);
  throw wrongType("chunk", "of type string or an instance of Buffer, TypedArray, or DataView", chunk);
}

/** Destroys a stream once its readable and writable sides have both finished. */
function closeIfDone(stream) {
  if (stream.readableEnded !== false && stream.writableFinished !== false) stream.destroy();
}

const missing = (method) => coded(Error, "ERR_METHOD_NOT_IMPLEMENTED", `The ${method}() method is not implemented`);
const premature = () => coded(Error, "ERR_STREAM_PREMATURE_CLOSE", "Premature close");

return { Stream, asBuffer, closeIfDone, missing, premature, sideOf };
