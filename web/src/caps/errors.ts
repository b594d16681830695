/** Anything that the specification refuses. `code` is the specification's. */
export class Refusal extends Error {
  readonly code: string;
  /** The link at fault, counting from the root as 0. */
  readonly link: number | undefined;

  constructor(code: string, message: string, link?: number) {
    super(message);
    this.code = code;
    this.link = link;
  }
}

export function malformed(message: string): never {
  throw new Refusal("malformed", message);
}

/** Runs `action`, and throws `restate`'s refusal in place of any that it throws. */
export function restating<T>(action: () => T, restate: (refusal: Refusal) => Refusal): T {
  try {
    return action();
  } catch (error) {
    throw error instanceof Refusal ? restate(error) : error;
  }
}
