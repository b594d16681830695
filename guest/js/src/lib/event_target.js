// `Event`, `EventTarget` and `AbortController`.

const stopped = new WeakSet();

class Event {
  constructor(type, options) {
    const { bubbles = false, cancelable = false } = options ?? {};
    Object.assign(this, {
      type: `${type}`,
      bubbles,
      cancelable,
      defaultPrevented: false,
      target: null,
      currentTarget: null,
    });
    this.timeStamp = load("performance").now();
  }

  preventDefault() {
    if (this.cancelable) this.defaultPrevented = true;
  }

  // There is no tree to propagate through.
  stopPropagation() {}

  stopImmediatePropagation() {
    stopped.add(this);
  }
}

class CustomEvent extends Event {
  constructor(type, options) {
    super(type, options);
    this.detail = options?.detail ?? null;
  }
}

class EventTarget {
  /** For each type, its listeners and whether each is for one event only. */
  #types = new Map();

  addEventListener(type, listener, options) {
    if (!listener || options?.signal?.aborted) return;
    if (!this.#types.has(type)) this.#types.set(type, new Map());
    if (!this.#types.get(type).has(listener)) this.#types.get(type).set(listener, Boolean(options?.once));
    options?.signal?.addEventListener("abort", () => this.removeEventListener(type, listener));
  }

  removeEventListener(type, listener) {
    this.#types.get(type)?.delete(listener);
  }

  dispatchEvent(event) {
    if (!(event instanceof Event)) throw load("errors").wrongType("event", "an instance of Event", event);
    event.target = event.currentTarget = this;
    const listeners = this.#types.get(event.type) ?? new Map();
    for (const [listener, once] of [...listeners]) {
      if (stopped.has(event) || !listeners.has(listener)) continue;
      if (once) listeners.delete(listener);
      if (typeof listener === "function") listener.call(this, event);
      else listener.handleEvent(event);
    }
    event.currentTarget = null;
    return !event.defaultPrevented;
  }
}

let abort;

class AbortSignal extends EventTarget {
  #reason;
  onabort = null;

  static {
    abort = (signal, reason = new DOMException("This operation was aborted", "AbortError")) => {
      if (signal.aborted) return signal;
      signal.#reason = reason;
      if (signal.onabort) signal.addEventListener("abort", signal.onabort);
      signal.dispatchEvent(new Event("abort"));
      return signal;
    };
  }

  static abort(reason) {
    return abort(new AbortSignal(), reason);
  }

  static timeout(delay) {
    const signal = new AbortSignal();
    const expire = () => abort(signal, new DOMException("The operation was aborted due to timeout", "TimeoutError"));
    load("timers").setTimeout(expire, delay).unref();
    return signal;
  }

  static any(sources) {
    const signal = new AbortSignal();
    for (const source of sources) {
      if (source.aborted) return abort(signal, source.reason);
      source.addEventListener("abort", () => abort(signal, source.reason));
    }
    return signal;
  }

  get aborted() {
    return this.#reason !== undefined;
  }

  get reason() {
    return this.#reason;
  }

  throwIfAborted() {
    if (this.aborted) throw this.#reason;
  }

  [Symbol.for("nodejs.util.inspect.custom")]() {
    return `AbortSignal { aborted: ${this.aborted} }`;
  }
}

class AbortController {
  signal = new AbortSignal();

  abort(reason) {
    abort(this.signal, reason);
  }
}

return { Event, CustomEvent, EventTarget, AbortSignal, AbortController };
