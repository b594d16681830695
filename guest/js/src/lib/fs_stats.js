// What `stat` and `readdir` give.

const TYPE_BITS = { file: 0o100000, dir: 0o040000, link: 0o120000, device: 0o020000 };

class Entry {
  #kind;

  constructor(kind) {
    this.#kind = kind;
  }

  static {
    const tests = { File: "file", Directory: "dir", SymbolicLink: "link", CharacterDevice: "device" };
    for (const name of [...Object.keys(tests), "BlockDevice", "FIFO", "Socket"]) {
      this.prototype[`is${name}`] = function () {
        return this.#kind === tests[name];
      };
    }
  }
}

class Dirent extends Entry {
  constructor(name, kind, parentPath) {
    super(kind);
    Object.assign(this, { name, parentPath, path: parentPath });
  }
}

class Stats extends Entry {
  constructor({ kind, size, mode, mtime }) {
    super(kind);
    Object.assign(this, { mode: TYPE_BITS[kind] | mode, nlink: 1, size, blksize: 4096, blocks: Math.ceil(size / 512) });
    // A file has one time only.
    const names = ["atime", "mtime", "ctime", "birthtime"];
    for (const name of names) this[`${name}Ms`] = mtime;
    for (const name of names) this[name] = new Date(Math.round(mtime));
  }
}

return { Dirent, Stats };
