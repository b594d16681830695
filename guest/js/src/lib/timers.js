// `setTimeout`, `setInterval` and `setImmediate`.

const ticks = load("ticks");

// This holds only the timers that a script has turned into numbers, since it may later clear them by number.
const numbered = new Map();
const forgetNumbers = () => numbered.clear();
let lastNumber = 0;

class Timer {
  #fire;
  #delay;
  #id;
  #number;
  #cleared = false;
  #keepsAlive = true;

  constructor(callback, args, delay, repeats) {
    if (typeof callback !== "function") throw load("errors").wrongType("callback", "of type function", callback);
    this.#delay = delay;
    this.#fire = () => {
      this.#id = undefined;
      if (repeats) this.refresh();
      else numbered.delete(this.#number);
      callback.apply(this, args);
      ticks.drain();
    };
    this.refresh();
  }

  refresh() {
    if (this.#cleared) return this;
    if (this.#id !== undefined) native.cancel(this.#id);
    this.#id = native.timer(this.#delay, this.#fire);
    return this.#keepsAlive ? this : this.unref();
  }

  close() {
    if (this.#id !== undefined) native.cancel(this.#id);
    numbered.delete(this.#number);
    this.#id = undefined;
    this.#cleared = true;
    return this;
  }

  #keepAlive(wanted) {
    this.#keepsAlive = wanted;
    if (this.#id !== undefined) native.keepAlive(this.#id, wanted);
    return this;
  }

  ref() {
    return this.#keepAlive(true);
  }

  unref() {
    return this.#keepAlive(false);
  }

  hasRef() {
    return this.#keepsAlive;
  }

  [Symbol.toPrimitive]() {
    load("lifecycle").beforeNextRun(forgetNumbers);
    this.#number ??= ++lastNumber;
    if (this.#id !== undefined) numbered.set(this.#number, this);
    return this.#number;
  }
}

class Timeout extends Timer {}
class Immediate extends Timer {}

const clamp = (delay) => (delay >= 1 && delay < 2 ** 31 ? Math.trunc(delay) : 1);

function setTimeout(callback, delay, ...args) {
  return new Timeout(callback, args, clamp(delay), false);
}

function setInterval(callback, delay, ...args) {
  return new Timeout(callback, args, clamp(delay), true);
}

function setImmediate(callback, ...args) {
  return new Immediate(callback, args, 0, false);
}

function clearTimeout(timer) {
  (timer instanceof Timer ? timer : numbered.get(Number(timer)))?.close();
}

for (const start of [setTimeout, setImmediate]) {
  const get = () => load("timers_promises")[start.name];
  Object.defineProperty(start, Symbol.for("nodejs.util.promisify.custom"), { get });
}

const timers = {
  setTimeout,
  setInterval,
  setImmediate,
  clearTimeout,
  clearInterval: clearTimeout,
  clearImmediate: clearTimeout,
};
return load("lazy")(timers, { promises: () => load("timers_promises") });
