/** Shows any token, and verifies it against a root key. */

import { decode, encode, type Item } from "../caps/cbor.ts";
import { chainBytes } from "../caps/chain.ts";
import { Envelope } from "../caps/envelope.ts";
import * as caps from "../caps/index.ts";
import { CHAIN, toText } from "../caps/text.ts";
import { ChainView } from "./chain-view.ts";
import { byId, counted, element, everySecond, inline, onClick } from "./dom.ts";
import { explain } from "./refusals.ts";
import { Shelf } from "./work.ts";

/** The token with its last link rewritten to allow everything for a day longer, under the signature that it had. */
function forged({ links, last }: caps.Chain): string {
  const fields = decode(last.envelope.payload) as Map<number, Item>;
  fields.set(3, last.expiry + 86_400).set(4, [new Map([[1, "**"]])]);
  const envelope = new Envelope({ type: "link" }, encode(fields), last.envelope.signature);
  return toText(CHAIN, chainBytes([...links.slice(0, -1).map((link) => link.envelope), envelope]));
}

export class Inspector {
  private readonly token = byId("token", HTMLTextAreaElement);
  private readonly root = byId("root-key", HTMLTextAreaElement);
  private readonly view = new ChainView(byId("token-chain"), false);
  private chain: caps.Chain | undefined;
  private forgery: string | undefined;
  /** When the verdict was given, in Unix seconds. */
  private judgedAt = 0;
  private readonly shelf = new Shelf(
    "restore-token",
    () => ({ token: this.token.value, root: this.root.value }),
    ({ token, root }) => {
      this.show(token, root);
      this.token.focus();
    },
  );

  constructor() {
    for (const field of [this.token, this.root]) {
      field.addEventListener("input", () => {
        this.shelf.noteEdit();
        this.update();
      });
    }
    onClick("tamper", () => {
      this.tamper();
    });
    everySecond(() => {
      const now = Date.now() / 1000;
      const moments = this.chain?.links.flatMap(({ notBefore = 0, expiry }) => [notBefore, expiry]) ?? [];
      if (moments.some((moment) => now < moment !== this.judgedAt < moment)) this.update();
    });
    this.update();
  }

  load(chain: caps.Chain, root: caps.PublicKey): void {
    this.shelf.setAside();
    this.show(chain.toText(), root);
  }

  tamper(): void {
    if (!this.chain) return;
    this.shelf.setAside();
    this.show((this.forgery = forged(this.chain)), this.root.value);
  }

  private show(token: string, root: string): void {
    this.token.value = token;
    this.root.value = root;
    this.update();
  }

  private say(tone: "allowed" | "denied" | "neutral", headline: string, detail: string, code?: string): void {
    const verdict = byId("verdict");
    verdict.className = tone;
    verdict.replaceChildren(
      element("h3", headline, code !== undefined && element("code", code)),
      element("p", inline(detail)),
    );
  }

  private update(): void {
    this.chain = undefined;
    this.judgedAt = Date.now() / 1000;
    byId("token-chain").replaceChildren();
    try {
      this.examine(this.token.value);
    } catch (error) {
      if (!(error instanceof caps.Refusal)) throw error;
      const { code, link } = error;
      const headline = code === "invalid_key" ? "The root key cannot be used" : "Refused";
      const story =
        "The last link was rewritten to allow everything, but its signature still covers what it said before.";
      const isOurs = code === "bad_signature" && this.token.value === this.forgery;
      this.say("denied", headline, isOurs ? story : explain(this.token.value, error), code);
      if (link !== undefined) this.view.highlight([{ link }]);
    }
    byId("tamper", HTMLButtonElement).disabled = byId("token-chain").childElementCount === 0;
  }

  private examine(token: string): void {
    if (token.trim() === "") {
      this.say("neutral", "No token yet", "Paste one, or take the playground’s.");
      return;
    }
    this.chain = caps.Chain.fromText(token);
    this.view.draw(this.chain, (link) => ({ title: `id ${link.knownAs.slice(0, 12)}…` }));
    if (this.root.value.trim() === "") {
      this.say("neutral", "Not verified", "Anyone could have written this. Paste the root key that you trust.");
      return;
    }
    const verifier = new caps.Verifier({ roots: [caps.parsePublicKey(this.root.value)] });
    verifier.requireInForce(verifier.authenticate(token), this.judgedAt);
    const detail =
      `Every signature is good, from this root key through ${counted(this.chain.links.length, "link")}, and the chain ` +
      "is within its lifetime. A service would also check the holder’s key, the audience, revocations and budgets.";
    this.say("allowed", "Verified", detail);
  }
}
