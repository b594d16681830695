// `stream` and `stream/promises`.

const { Stream, missing, premature } = load("stream_base");
const { expectType, only } = load("errors");
const { nextTick } = load("ticks");
const Readable = load("stream_readable");
const withWriting = load("stream_writable");

class Writable extends withWriting(Stream) {
  static [Symbol.hasInstance](value) {
    return Object.prototype.isPrototypeOf.call(this.prototype, value) || (this === Writable && value instanceof Duplex);
  }
}

class Duplex extends withWriting(Readable) {}

class Transform extends Duplex {
  #limit;
  /** The callback of a write, held back until the reader has caught up. */
  #held;

  constructor(options) {
    super(options);
    this.#limit = load("stream_base").sideOf(options, "readable").limit;
  }

  _transform() {
    throw missing("_transform");
  }

  _flush(done) {
    done();
  }

  #pushing(done, next) {
    return (error, chunk) => {
      if (error) return done(error);
      if (chunk !== undefined && chunk !== null) this.push(chunk);
      return next();
    };
  }

  _write(chunk, encoding, done) {
    const before = this.readableLength;
    const next = () => {
      const crowded = this.readableLength > before && this.readableLength >= this.#limit;
      if (crowded && !this.writableEnded) this.#held = done;
      else done();
    };
    this._transform(chunk, encoding, this.#pushing(done, next));
  }

  _read() {
    const done = this.#held;
    this.#held = undefined;
    done?.();
  }

  _final(done) {
    const next = () => {
      this.push(null);
      done();
    };
    this._flush(this.#pushing(done, next));
  }
}

class PassThrough extends Transform {
  _transform(chunk, _encoding, done) {
    done(null, chunk);
  }
}

function finished(stream, ...rest) {
  let callback = expectType("callback", rest.pop(), "function");
  const { readable = true, writable = true } = only("stream.finished", rest[0], ["readable", "writable"]);
  const settle = (...outcome) => {
    const call = callback;
    callback = undefined;
    call?.(...outcome);
  };
  const check = () => {
    if (!(readable && stream.readableEnded === false) && !(writable && stream.writableFinished === false)) settle();
    else if (stream.closed) settle(stream.errored ?? premature());
  };
  stream.on("error", settle);
  for (const name of ["end", "finish", "close"]) stream.on(name, check);
  nextTick(check);
  return () => void (callback = undefined);
}

const whenFinished = (stream, options) =>
  new Promise((resolve, reject) => void finished(stream, options, (error) => (error ? reject(error) : resolve())));

/** Joins the stages, and gives the last one with a promise of its result. */
function connect(stages, { end = true, signal }) {
  const streams = [];
  const waits = [];
  let current;
  stages.forEach((stage, i) => {
    const last = i === stages.length - 1;
    if (typeof stage === "function") current = i ? stage(current, { signal }) : stage({ signal });
    else if (i === 0) current = stage;
    else {
      if (!current.pipe) streams.push((current = Readable.from(current)));
      if (!streams.includes(current)) streams.push(current);
      waits.push(whenFinished(current, { writable: false }));
      current = current.pipe(stage, { end: end || !last });
      streams.push(stage);
      if (end || !last) waits.push(whenFinished(stage, { readable: false }));
    }
  });
  const stop = (error) => streams.forEach((stream) => stream.on("error", () => {}).destroy?.(error));
  signal?.addEventListener("abort", () => stop(load("errors").aborted(signal)));
  const result = Promise.all([current instanceof Promise ? current : undefined, ...waits]);
  result.catch(stop);
  return [current, result.then(([value]) => value)];
}

const stagesOf = (args) => (args.length === 1 && Array.isArray(args[0]) ? args[0] : args);

function pipeline(...args) {
  const callback = expectType("callback", args.pop(), "function");
  const [last, result] = connect(stagesOf(args), {});
  result.then((value) => callback(undefined, value), callback);
  return last;
}

const promises = {
  finished: whenFinished,
  async pipeline(...args) {
    const options = Object.getPrototypeOf(args.at(-1)) === Object.prototype ? args.pop() : undefined;
    return connect(stagesOf(args), only("stream.pipeline", options, ["end", "signal"]))[1];
  },
};

return Object.assign(Stream, {
  Stream,
  Readable,
  Writable,
  Duplex,
  Transform,
  PassThrough,
  finished,
  pipeline,
  promises,
});
