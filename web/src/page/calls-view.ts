/** The list of a run's calls. Choosing one shows on the chain what decided it. */

import type { ChainView } from "./chain-view.ts";
import { button, byId, element, inline } from "./dom.ts";
import type { Call } from "./gate.ts";

const VERDICTS = { allowed: "Allowed", denied: "Denied", refused: "Mistake", stopped: "Stopped" };

export class CallsView {
  private readonly list = byId("calls");
  private readonly chain: ChainView;
  private chosen: HTMLElement | undefined;
  private scrolling = 0;

  constructor(chain: ChainView) {
    this.chain = chain;
  }

  clear(): void {
    this.list.replaceChildren();
    this.chain.highlight([]);
  }

  add(call: Call): void {
    const choose = () => {
      this.chosen?.removeAttribute("aria-current");
      (this.chosen = row).ariaCurrent = "true";
      this.chain.highlight(call.marks, call.verdict === "allowed" ? "allowed" : "denied");
    };
    const row = button(
      `button.call.${call.verdict}`,
      choose,
      element("span.verdict", VERDICTS[call.verdict]),
      element("code", element("strong", inline(call.request.name)), " ", element("span", inline(call.shown))),
      element("span.reason", inline(call.reason)),
    );
    this.list.append(element("li", row));
    this.chain.showBalances(call.balances);
    choose();
    // Scrolling lays the page out, so a burst of calls does it once a frame.
    cancelAnimationFrame(this.scrolling);
    this.scrolling = requestAnimationFrame(() => (this.list.scrollTop = this.list.scrollHeight));
  }
}
