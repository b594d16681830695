// The global `process`.

const EventEmitter = load("events");
const lazy = load("lazy");
const lifecycle = load("lifecycle");

/** Writes reach the host at once, so there is never anything to wait for. */
function output(fd) {
  const stream = Object.assign(new EventEmitter(), { fd, writable: true, cork() {}, uncork() {} });
  stream.write = (data, encoding, done) => {
    if (typeof encoding === "function") [encoding, done] = [undefined, encoding];
    native.write(fd, typeof data === "string" && !encoding ? data : load("encodings").bytesOf(data, encoding, "chunk"));
    if (done) process.nextTick(done);
    return true;
  };
  stream.end = (data, encoding, done) => {
    if (typeof data === "function") process.nextTick(data);
    else stream.write(data ?? "", encoding, done);
    return stream;
  };
  return stream;
}

/** As in Node, whatever is assigned becomes text. */
function environment() {
  return new Proxy(native.env(), { set: (variables, name, value) => Reflect.set(variables, name, `${value}`) });
}

function hrtime([seconds, nanoseconds] = [0, 0]) {
  const elapsed = hrtime.bigint() - BigInt(seconds) * 1000000000n - BigInt(nanoseconds);
  return [Number(elapsed / 1000000000n), Number(elapsed % 1000000000n)];
}
hrtime.bigint = () => BigInt(native.now()) * 1000n;

/** Errors and the end of the run are offered to `process` only once it has listeners. */
const listening = (method) =>
  function (name, listener) {
    lifecycle.process = process;
    lifecycle.beforeNextRun(reset);
    return EventEmitter.prototype[method].call(this, name, listener);
  };

const process = Object.assign(new EventEmitter(), {
  on: listening("on"),
  addListener: listening("on"),
  prependListener: listening("prependListener"),
  title: "node",
  argv0: "node",
  execPath: "node",
  execArgv: [],
  // The release whose behaviour the library follows.
  version: "v22.0.0",
  versions: { node: "22.0.0" },
  platform: "linux",
  arch: "wasm32",
  pid: 1,
  nextTick: load("ticks").nextTick,
  hrtime,
  uptime: () => load("performance").now() / 1000,
  cwd: () => native.cwd(),
  chdir: (path) => void load("syscall").attempt("chdir", path, native.chdir),
  memoryUsage() {
    const [rss, heapUsed] = native.memoryUsage();
    return { rss, heapTotal: rss, heapUsed, external: 0, arrayBuffers: 0 };
  },
  emitWarning: (warning) => native.write(2, `${warning instanceof Error ? warning : `Warning: ${warning}`}\n`),
  exit(code) {
    if (code !== undefined) process.exitCode = code;
    load("run").exit();
  },
});

const ofThisRun = (make) => () => {
  lifecycle.beforeNextRun(reset);
  return make();
};

function reset() {
  lifecycle.process = lifecycle.exitCode = undefined;
  process.removeAllListeners();
  lazy(process, {
    argv: ofThisRun(() => [process.execPath, ...native.argv()]),
    env: ofThisRun(environment),
    stdout: ofThisRun(() => output(1)),
    stderr: ofThisRun(() => output(2)),
    stdin: ofThisRun(() => load("fs").createReadStream("", { fd: 0, autoClose: false })),
  });
}
reset();
load("errors").refuse(process, "process", ["abort", "kill", "cpuUsage"]);

return Object.defineProperties(process, {
  [Symbol.toStringTag]: { value: "process" },
  exitCode: {
    get: () => lifecycle.exitCode,
    set(code) {
      if (!Number.isInteger(Number(code ?? 0))) throw load("errors").wrongType("code", "of type number", code);
      lifecycle.beforeNextRun(reset);
      lifecycle.exitCode = code === undefined || code === null ? undefined : Number(code);
    },
    enumerable: true,
  },
});
