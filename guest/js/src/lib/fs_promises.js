// `fs/promises`.

const fs = load("fs");

class FileHandle {
  constructor(fd) {
    this.fd = fd;
  }

  async read(buffer, ...rest) {
    if (!ArrayBuffer.isView(buffer)) return this.read(buffer?.buffer ?? load("buffer").Buffer.alloc(16384), buffer);
    return { bytesRead: fs.readSync(this.fd, buffer, ...rest), buffer };
  }

  async write(buffer, ...rest) {
    return { bytesWritten: fs.writeSync(this.fd, buffer, ...rest), buffer };
  }

  async close() {
    if (this.fd >= 0) fs.closeSync(this.fd);
    this.fd = -1;
  }

  #stream(create, options) {
    const stream = create("", { ...options, fd: this.fd, autoClose: false });
    return options?.autoClose === false ? stream : stream.once("close", () => this.close());
  }

  createReadStream(options) {
    return this.#stream(fs.createReadStream, options);
  }

  createWriteStream(options) {
    return this.#stream(fs.createWriteStream, options);
  }

  readLines(options) {
    return load("readline").createInterface({ input: this.createReadStream(options) });
  }
}

for (const name of ["readFile", "writeFile", "appendFile", "stat", "truncate", "sync"]) {
  FileHandle.prototype[name] = async function (...args) {
    return fs[name.endsWith("File") ? `${name}Sync` : `f${name}Sync`](this.fd, ...args);
  };
}

const promises = { constants: fs.constants, open: async (...args) => new FileHandle(fs.openSync(...args)) };
const names = `access appendFile chmod chown copyFile cp glob link lstat mkdir mkdtemp opendir readFile readdir readlink
  realpath rename rm rmdir stat symlink truncate unlink utimes writeFile`;
for (const name of names.split(/\s+/)) {
  promises[name] = async (file, ...rest) => fs[`${name}Sync`](file instanceof FileHandle ? file.fd : file, ...rest);
}

return promises;
