// `timers/promises`.

const timers = load("timers");
const { aborted, only } = load("errors");

function wait(start, value, options) {
  return new Promise((resolve, reject) => {
    const { signal, ref = true } = only("a timer", options, ["signal", "ref"]);
    if (signal?.aborted) throw aborted(signal);
    const abort = () => {
      timer.close();
      reject(aborted(signal));
    };
    const timer = start(() => {
      signal?.removeEventListener("abort", abort);
      resolve(value);
    });
    if (!ref) timer.unref();
    signal?.addEventListener("abort", abort, { once: true });
  });
}

const setTimeout = (delay, value, options) => wait((done) => timers.setTimeout(done, delay), value, options);
const setImmediate = (value, options) => wait(timers.setImmediate, value, options);

async function* setInterval(delay, value, options) {
  for (;;) yield await setTimeout(delay, value, options);
}

const scheduler = { wait: (delay, options) => setTimeout(delay, undefined, options), yield: () => setImmediate() };

return { setTimeout, setImmediate, setInterval, scheduler };
