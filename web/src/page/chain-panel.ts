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
  /** What the dialog held when it was opened. Undefined once the visitor has signed or cancelled. */
  private opened: Draft | undefined;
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
      this.close();
    });
    // A page cannot always keep Esc or a phone's Back from closing a dialog, but it can open the dialog again.
    this.dialog.addEventListener("close", () => {
      const { opened, name, policy } = this;
      if (!opened || (opened.name === name.value && opened.policy === policy.value)) return;
      if (!confirm("Discard the changes that you have not signed?")) this.dialog.showModal();
    });
    onClick("link-remove", () => {
      this.commit([]);
    });
    this.dialog.addEventListener("submit", (event) => {
      event.preventDefault();
      const draft = { name: this.name.value, policy: this.policy.value };
      this.commit([draft, ...this.delegation.holders.slice(this.editing + 1)]);
    });
    this.draw(Infinity);
  }

  /** The holder of link `acting` runs the scripts, or the last holder if there is no such link. */
  show(delegation: Delegation, acting = Infinity, isEdit = false): void {
    this.delegation = delegation;
    this.draw(acting);
    this.onChange(isEdit);
  }

  private draw(acting: number): void {
    const { delegation, view } = this;
    view.draw(delegation.chain, (_, index) => ({
      title: delegation.holder(index).name,
      controls: this.controls(index),
    }));
    view.showBalances(delegation.balances());
    this.actAs(Math.min(acting, delegation.holders.length - 1));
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
    radio.autocomplete = "off";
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
    this.opened = { name, policy };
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

  private close(): void {
    this.opened = undefined;
    this.dialog.close();
  }

  private commit(drafts: Draft[]): void {
    // Whoever delegates wants to try the new holder. Any other change leaves the choice of holder alone.
    const acting = this.editing === this.delegation.holders.length ? this.editing : this.acting;
    try {
      this.show(this.delegation.rewritten(this.editing, drafts), acting, true);
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      byId("link-error").textContent = inline(error.message);
      return;
    }
    this.close();
    // The button that opened the dialog has been drawn anew.
    byId(`edit-${Math.min(this.editing, this.delegation.holders.length - 1)}`).focus();
  }
}
