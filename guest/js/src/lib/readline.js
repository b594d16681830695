// `readline` and `readline/promises`, for input that is not a terminal.

const EventEmitter = load("events");
const { coded, only, unsupported, wrongType } = load("errors");
const { StringDecoder } = load("string_decoder");

class Interface extends EventEmitter {
  #decoder = new StringDecoder();
  #listeners;
  #prompt;
  #partial = "";
  #afterReturn = false;
  #answer;
  closed = false;

  constructor(options, output) {
    super();
    // A CR and an LF always count as one break, which is what `crlfDelay` is set for.
    const known = ["input", "output", "crlfDelay", "terminal", "prompt", "signal", "historySize"];
    const given = options?.on ? { input: options, output } : only("readline.createInterface", options, known);
    if (!given.input?.on) throw wrongType("input", "a readable stream", given.input);
    if (given.terminal) throw unsupported("A terminal");
    this.input = given.input;
    this.output = given.output;
    this.#prompt = given.prompt ?? "> ";
    this.#listeners = Object.entries({
      data: (chunk) => this.write(chunk),
      error: (error) => this.emit("error", error),
      end: () => {
        const rest = this.#partial + this.#decoder.end();
        if (rest) this.#deliver(rest);
        this.close();
      },
    });
    for (const [name, listener] of this.#listeners) this.input.on(name, listener);
    given.signal?.addEventListener("abort", () => this.close());
    this.input.resume();
  }

  #deliver(line) {
    const answer = this.#answer;
    this.#answer = undefined;
    if (answer) answer(line);
    else this.emit("line", line);
  }

  write(chunk) {
    let text = this.#decoder.write(chunk);
    if (!text) return;
    if (this.#afterReturn && text.startsWith("\n")) text = text.slice(1);
    this.#afterReturn = text.endsWith("\r");
    const lines = (text.includes("\r") ? text.replaceAll("\r\n", "\n").replaceAll("\r", "\n") : text).split("\n");
    lines[0] = this.#partial + lines[0];
    this.#partial = lines.pop();
    for (let i = 0; i < lines.length; i++) this.#deliver(lines[i]);
  }

  question(query, answer) {
    if (this.closed) throw coded(Error, "ERR_USE_AFTER_CLOSE", "readline was closed");
    this.output?.write(query);
    if (typeof answer !== "function") return new Promise((resolve) => (this.#answer = resolve));
    this.#answer = answer;
    return undefined;
  }

  setPrompt(prompt) {
    this.#prompt = prompt;
  }

  prompt() {
    this.output?.write(this.#prompt);
  }

  pause() {
    this.input.pause();
    return this;
  }

  resume() {
    this.input.resume();
    return this;
  }

  close() {
    if (this.closed) return;
    this.closed = true;
    for (const [name, listener] of this.#listeners) this.input.off(name, listener);
    this.pause().emit("close");
  }

  // Not a generator, which would cost several promises for each line.
  [Symbol.asyncIterator]() {
    let lines = [];
    let index = 0;
    let failure;
    let wake;
    this.on("line", (line) => {
      // The input waits until the reader has caught up, so a file of any size takes little memory.
      if (lines.push(line) > 1) return;
      this.pause();
      wake?.();
    });
    this.on("close", () => wake?.());
    this.on("error", (error) => {
      failure = error;
      wake?.();
    });
    const next = () => {
      if (index < lines.length) return Promise.resolve({ value: lines[index++], done: false });
      if (failure) return Promise.reject(failure);
      if (this.closed) return Promise.resolve({ value: undefined, done: true });
      lines = [];
      index = 0;
      this.resume();
      return new Promise((resolve) => (wake = resolve)).then(next);
    };
    const stop = async () => {
      this.close();
      return { value: undefined, done: true };
    };
    const iterator = { next, return: stop, [Symbol.asyncIterator]: () => iterator };
    return iterator;
  }
}

const readline = { Interface, createInterface: (options, output) => new Interface(options, output) };
readline.promises = readline;

return readline;
