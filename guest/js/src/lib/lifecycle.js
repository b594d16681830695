// What belongs to one run. The main engine lasts, so whatever a run leaves in a module must be forgotten.

const cleanups = new Set();

const lifecycle = {
  /** What `process.exitCode` sets. */
  exitCode: undefined,
  /** The global of that name, once the script listens to it. */
  process: undefined,
  /** A module registers here only once it holds state of this run, so unused modules cost nothing. */
  beforeNextRun(cleanup) {
    if (!cleanups.size) native.markState();
    cleanups.add(cleanup);
  },
  forget() {
    const due = [...cleanups];
    cleanups.clear();
    for (const cleanup of due) cleanup();
  },
};

return lifecycle;
