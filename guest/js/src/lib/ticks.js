// The queue of `process.nextTick`, which runs ahead of promise jobs: whoever calls into a script drains it afterwards.

const { beforeNextRun } = load("lifecycle");
const { queueMicrotask } = globalThis;

const queue = [];
let next = 0;

function clear() {
  next = queue.length = 0;
}

function drain() {
  if (!queue.length) return;
  try {
    while (next < queue.length) {
      const [callback, args] = queue[next];
      queue[next++] = undefined;
      callback(...args);
    }
  } finally {
    if (next < queue.length) queueMicrotask(drain);
    else clear();
  }
}

function nextTick(callback, ...args) {
  if (typeof callback !== "function") throw load("errors").wrongType("callback", "of type function", callback);
  if (queue.push([callback, args]) > 1) return;
  beforeNextRun(clear);
  // A tick may be added inside a promise job, after which the engine does not drain the queue by itself.
  queueMicrotask(drain);
}

return { drain, nextTick };
