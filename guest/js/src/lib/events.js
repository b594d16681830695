// `events`. The emitter is a plain function, since older code inherits from it with `EventEmitter.call(this)`.

const tables = new WeakMap();

function EventEmitter(options) {
  if (options?.captureRejections) throw load("errors").unsupported("captureRejections");
}

const listenersOf = (emitter, name) => tables.get(emitter)?.get(name) ?? [];

// A list is replaced, never changed, so that `emit` can walk it while listeners come and go.
function store(emitter, name, listeners) {
  if (!tables.has(emitter)) tables.set(emitter, new Map());
  if (listeners.length) tables.get(emitter).set(name, listeners);
  else tables.get(emitter).delete(name);
  return emitter;
}

function add(emitter, name, listener, first) {
  if (typeof listener !== "function") throw load("errors").wrongType("listener", "of type function", listener);
  if (listenersOf(emitter, "newListener").length) emitter.emit("newListener", name, listener.listener ?? listener);
  const others = listenersOf(emitter, name);
  return store(emitter, name, first ? [listener, ...others] : [...others, listener]);
}

function onlyOnce(emitter, name, listener) {
  if (typeof listener !== "function") return listener;
  let fired = false;
  const wrapper = (...args) => {
    if (fired) return undefined;
    fired = true;
    emitter.removeListener(name, wrapper);
    return listener.apply(emitter, args);
  };
  return Object.assign(wrapper, { listener });
}

const limits = new WeakMap();
const methods = Object.assign(EventEmitter.prototype, {
  on(name, listener) {
    return add(this, name, listener, false);
  },
  prependListener(name, listener) {
    return add(this, name, listener, true);
  },
  once(name, listener) {
    return this.on(name, onlyOnce(this, name, listener));
  },
  prependOnceListener(name, listener) {
    return this.prependListener(name, onlyOnce(this, name, listener));
  },
  removeListener(name, listener) {
    const listeners = listenersOf(this, name);
    const index = listeners.findLastIndex((each) => each === listener || each.listener === listener);
    if (index < 0) return this;
    store(this, name, listeners.toSpliced(index, 1));
    if (listenersOf(this, "removeListener").length) this.emit("removeListener", name, listener.listener ?? listener);
    return this;
  },
  removeAllListeners(name) {
    if (name === undefined) tables.delete(this);
    return name === undefined ? this : store(this, name, []);
  },
  emit(name, ...args) {
    const listeners = listenersOf(this, name);
    if (name === "error" && !listeners.length) {
      if (args[0] instanceof Error) throw args[0];
      throw load("errors").coded(Error, "ERR_UNHANDLED_ERROR", `Unhandled error. (${load("inspect")(args[0])})`);
    }
    for (let i = 0; i < listeners.length; i++) listeners[i].apply(this, args);
    return listeners.length > 0;
  },
  listeners(name) {
    return listenersOf(this, name).map((each) => each.listener ?? each);
  },
  rawListeners(name) {
    return [...listenersOf(this, name)];
  },
  listenerCount(name) {
    return listenersOf(this, name).length;
  },
  eventNames() {
    return [...(tables.get(this)?.keys() ?? [])];
  },
  // In Node this limit only decides when to warn of a leak, so it has no effect here.
  setMaxListeners(limit) {
    limits.set(this, limit);
    return this;
  },
  getMaxListeners() {
    return limits.get(this) ?? EventEmitter.defaultMaxListeners;
  },
});
methods.addListener = methods.on;
methods.off = methods.removeListener;

/** Listens on an emitter or an EventTarget, and gives the function that stops it. */
function listen(source, name, listener) {
  const [start, stop] = source.on ? ["on", "off"] : ["addEventListener", "removeEventListener"];
  source[start](name, listener);
  return () => source[stop](name, listener);
}

function watch(source, name, signal, onEvent, onFailure) {
  const { aborted } = load("errors");
  if (signal?.aborted) throw aborted(signal);
  const stops = [listen(source, name, (...args) => onEvent(args))];
  if (name !== "error" && source.on) stops.push(listen(source, "error", onFailure));
  if (signal) stops.push(listen(signal, "abort", () => onFailure(aborted(signal))));
  return () => stops.forEach((stop) => stop());
}

function once(source, name, options) {
  return new Promise((resolve, reject) => {
    const { signal } = load("errors").only("events.once", options, ["signal"]);
    const settle = (how) => (outcome) => {
      stop();
      how(outcome);
    };
    const stop = watch(source, name, signal, settle(resolve), settle(reject));
  });
}

function on(source, name, options) {
  const { signal, close = [] } = load("errors").only("events.on", options, ["signal", "close"]);
  let steps = [];
  let wake;
  const add = (step) => {
    steps.push(step);
    wake?.();
  };
  const stops = close.map((event) => listen(source, event, () => add({})));
  stops.push(
    watch(
      source,
      name,
      signal,
      (args) => add({ args }),
      (error) => add({ error }),
    ),
  );
  return (async function* () {
    try {
      for (;;) {
        if (!steps.length) await new Promise((resolve) => (wake = resolve));
        const batch = steps;
        steps = [];
        for (const step of batch) {
          if ("error" in step) throw step.error;
          if (!step.args) return;
          yield step.args;
        }
      }
    } finally {
      stops.forEach((stop) => stop());
    }
  })();
}

return Object.assign(EventEmitter, { EventEmitter, defaultMaxListeners: 10, on, once });
