/** Asks the visitor to approve one call. */

import { byId, inline } from "./dom.ts";
import type { Ask } from "./gate.ts";

/** Stopping the run is a refusal. The call is shown whole, since its end may be what matters. */
export async function askVisitor({ call, reason }: Parameters<Ask>[0], stopped: AbortSignal): Promise<boolean> {
  const { promise, resolve } = Promise.withResolvers<boolean>();
  const listening = new AbortController();
  const answers = [
    [byId("ask-approve"), "click", true],
    [byId("ask-refuse"), "click", false],
    [stopped, "abort", false],
  ] as const;
  for (const [target, event, answer] of answers) {
    target.addEventListener(event, resolve.bind(null, answer), { signal: listening.signal });
  }
  byId("ask-call").textContent = inline(call, Infinity);
  byId("ask-reason").textContent = inline(reason, Infinity);
  byId("ask").hidden = false;
  // The box takes the focus, and neither button does, so that a key meant for the editor approves nothing.
  byId("ask").focus();
  try {
    return await promise;
  } finally {
    listening.abort();
    byId("ask").hidden = true;
  }
}
