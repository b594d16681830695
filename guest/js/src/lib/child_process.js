// `child_process`, over the sandbox's shell. A child runs to its end before its output is seen.

const { expectType, only, refuse, unsupported } = load("errors");
const { bytesOf, deliver } = load("encodings");

// There is one shell, and the sandbox's own limits bound a child's time and output.
const OPTIONS = ["cwd", "env", "input", "encoding", "stdio", "shell", "maxBuffer", "timeout", "windowsHide"];

const quote = (word) => `'${`${word}`.replaceAll("'", "'\\''")}'`;

/** Sorts out `(file, args?, options?, callback?)`. Without `shell`, the words are passed as they are. */
function jobOf(file, rest, viaShell) {
  const callback = rest.find((each) => typeof each === "function");
  const words = [expectType("file", file, "string"), ...(rest.find(Array.isArray) ?? [])];
  const options = only(
    "child_process",
    rest.find((each) => each && typeof each === "object" && !Array.isArray(each)),
    OPTIONS,
  );
  const stdio = [0, 1, 2].map((fd) => (Array.isArray(options.stdio) ? options.stdio[fd] : options.stdio) ?? "pipe");
  if (!stdio.every((each) => ["pipe", "ignore", "inherit"].includes(each))) throw unsupported(`stdio: ${stdio}`);
  const direct = !viaShell && !options.shell;
  let script = (direct ? words.map(quote) : words).join(" ");
  if (options.timeout) script = `timeout ${options.timeout / 1000} bash -c ${quote(script)}`;
  const variables = Object.entries(options.env ?? load("process").env).filter(([, value]) => value !== undefined);
  const settings = {
    cwd: options.cwd ? load("syscall").pathOf(options.cwd) : undefined,
    env: Object.fromEntries(variables.map(([name, value]) => [name, `${value}`])),
    input: options.input === undefined ? undefined : bytesOf(options.input),
  };
  return { file, command: words.join(" "), script, settings, options, stdio, direct, callback };
}

function resultOf(job, encoding, [status, ...streams]) {
  const [stdout, stderr] = streams.map((bytes, i) => {
    if (job.stdio[i + 1] === "inherit") native.write(i + 1, bytes);
    return job.stdio[i + 1] === "pipe" ? deliver(bytes, encoding) : null;
  });
  const result = { status, signal: null, output: [null, stdout, stderr], stdout, stderr };
  const failed = (code) =>
    Object.assign(new Error(`spawn ${job.file} ${code}`), { code, syscall: `spawn ${job.file}`, path: job.file });
  if (job.options.timeout && status === 124)
    return { ...result, status: null, signal: "SIGTERM", error: failed("ETIMEDOUT") };
  const notFound = job.direct && status === 127 && native.decode(streams[1]).includes(`${job.file}: command not found`);
  return notFound ? { ...result, status: null, error: failed("ENOENT") } : result;
}

const runSync = (job) => resultOf(job, job.options.encoding, native.shellSync(job.script, job.settings));

function outputOrThrow(job) {
  const { error, ...result } = runSync(job);
  if (!job.options.stdio) native.write(2, result.stderr);
  if (result.status === 0) return result.stdout;
  throw Object.assign(
    error ?? new Error(`Command failed: ${job.command}${result.stderr?.length ? `\n${result.stderr}` : ""}`),
    result,
  );
}

/** The child starts on the next turn, or when its `stdin` ends if the script has begun to write there. */
function start(job, encoding, done) {
  const { PassThrough, Writable } = load("stream");
  const child = Object.assign(new (load("events"))(), { exitCode: null, signalCode: null, stdin: null });
  const input = [];
  const stream = (fd) =>
    job.stdio[fd] === "pipe" ? new PassThrough({ encoding: encoding === "buffer" ? undefined : encoding }) : null;
  Object.assign(child, { stdout: stream(1), stderr: stream(2) });
  refuse(child, "ChildProcess", ["kill"], "pass the option `timeout`");

  function finish(...outcome) {
    const result = resultOf(job, encoding, outcome);
    Object.assign(child, { exitCode: result.status, signalCode: result.signal });
    child.stdout?.end(outcome[1]);
    child.stderr?.end(outcome[2]);
    load("timers").setImmediate(() => {
      if (done) done(result);
      else if (result.error?.code === "ENOENT") child.emit("error", result.error);
      child.emit("exit", result.status, result.signal);
      child.emit("close", result.status, result.signal);
    });
  }

  const launch = () =>
    native.shell(job.script, { ...job.settings, input: load("buffer").Buffer.concat(input) }, finish);
  let piped = false;
  if (job.stdio[0] === "pipe") {
    child.stdin = new Writable({ write: (chunk, _encoding, next) => void (input.push(chunk) && next()) });
    child.stdin.on("pipe", () => (piped = true));
  }
  load("timers").setImmediate(() => {
    if ((input.length || piped) && !child.stdin.writableFinished) child.stdin.on("finish", launch);
    else launch();
  });
  return child;
}

function execute(job) {
  return start(
    job,
    job.options.encoding === undefined ? "utf8" : job.options.encoding,
    ({ status, signal, stdout, stderr, error }) => {
      let failure = error?.code === "ENOENT" ? error : null;
      if (status !== 0) {
        const facts = { code: status, killed: signal !== null, signal, cmd: job.command };
        failure ??= Object.assign(new Error(`Command failed: ${job.command}\n${stderr}`), facts);
      }
      job.callback?.(failure, stdout, stderr);
    },
  );
}

const childProcess = {
  exec: (command, ...rest) => execute(jobOf(command, rest, true)),
  execFile: (file, ...rest) => execute(jobOf(file, rest, false)),
  execSync: (command, ...rest) => outputOrThrow(jobOf(command, rest, true)),
  execFileSync: (file, ...rest) => outputOrThrow(jobOf(file, rest, false)),
  spawn: (file, ...rest) => start(jobOf(file, rest, false)),
  spawnSync: (file, ...rest) => runSync(jobOf(file, rest, false)),
};

for (const run of [childProcess.exec, childProcess.execFile]) {
  run[Symbol.for("nodejs.util.promisify.custom")] = (...args) =>
    new Promise((resolve, reject) => {
      run(...args, (error, stdout, stderr) =>
        error ? reject(Object.assign(error, { stdout, stderr })) : resolve({ stdout, stderr }),
      );
    });
}

return refuse(childProcess, "child_process", ["fork"], "run `node file.js` with exec");
