/** The playground's chain, and the ways to change it. */

import { Refusal } from "../caps/index.ts";
import { ChainView } from "./chain-view.ts";
import { Delegation, type Draft } from "./delegation.ts";
import { button, byId, element, inline, onClick } from "./dom.ts";
import { NEW_LINK, SAMPLE_LINKS } from "./examples.ts";

export class ChainPanel {
  readonly view = new ChainView(byId("chain"), true);
  delegation = new Delegation().rewritten(0, SAMPLE_LINKS);
  /** The link whose holder runs the scripts. */
  acting = 0;
  /** The link that the dialog is writing. */
  private editing = 0;
  private readonly dialog = byId("link-dialog", HTMLDialogElement);
  private readonly name = byId("link-name", HTMLInputElement);
  private readonly policy = byId("link-policy", HTMLTextAreaElement);
  private readonly onChange: (isEdit: boolean) => void;

  constructor(onChange: (isEdit: boolean) => void) {
    this.onChange = onChange;
    onClick("delegate", () => {
      this.open(this.delegation.holders.length, NEW_LINK);
    });
    onClick("link-cancel", () => {
      this.dialog.close();
    });
    onClick("link-remove", () => {
      this.commit([]);
    });
    this.dialog.addEventListener("submit", (event) => {
      event.preventDefault();
      const draft = { name: this.name.value, policy: this.policy.value };
      this.commit([draft, ...this.delegation.holders.slice(this.editing + 1)]);
    });
    this.draw();
  }

  show(delegation: Delegation, isEdit = false): void {
    this.delegation = delegation;
    this.draw();
    this.onChange(isEdit);
  }

  private draw(): void {
    const { delegation, view } = this;
    view.draw(delegation.chain, (_, index) => ({
      title: delegation.holder(index).name,
      controls: this.controls(index),
    }));
    view.showBalances(delegation.balances());
    this.actAs(delegation.holders.length - 1);
  }

  private actAs(index: number): void {
    this.acting = index;
    this.view.showActing(index);
    byId(`run-as-${index}`, HTMLInputElement).checked = true;
    byId("acting").textContent = this.delegation.holder(index).name;
  }

  private controls(index: number): HTMLElement {
    const holder = this.delegation.holder(index);
    const radio = Object.assign(element("input"), { type: "radio", name: "acting", id: `run-as-${index}` });
    radio.ariaLabel = `Run as ${holder.name}`;
    radio.addEventListener("change", () => {
      this.actAs(index);
    });
    const open = () => {
      this.open(index, holder);
    };
    const edit = Object.assign(button("button.small", open, "Edit"), { id: `edit-${index}` });
    edit.ariaLabel = `Edit link ${index}`;
    return element("div.controls", element("label.run-as", radio, "Run as"), edit);
  }

  private open(index: number, { name, policy }: Draft): void {
    const isNew = index === this.delegation.holders.length;
    const signer = index === 0 ? "The root key" : this.delegation.holder(index - 1).name;
    this.editing = index;
    this.name.value = name;
    this.policy.value = policy;
    byId("link-title").textContent = isNew ? `Delegate: a new link ${index}` : `Edit link ${index}`;
    byId("link-note").textContent = isNew
      ? `${signer} signs this link for a new key. No server is asked.`
      : `${signer} signs a new link in its place. That link and those after it count their budgets from zero.`;
    byId("link-remove").hidden = isNew || index === 0 || index < this.delegation.holders.length - 1;
    byId("link-error").textContent = "";
    this.dialog.showModal();
  }

  private commit(drafts: Draft[]): void {
    try {
      this.show(this.delegation.rewritten(this.editing, drafts), true);
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      byId("link-error").textContent = inline(error.message);
      return;
    }
    this.dialog.close();
    // The button that opened the dialog has been drawn anew.
    byId(`edit-${Math.min(this.editing, this.acting)}`).focus();
  }
}
