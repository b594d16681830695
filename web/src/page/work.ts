/** Guards what the visitor has made. The page stores nothing, so this is the only copy. */

import { byId, onClick } from "./dom.ts";

function askFirst(event: BeforeUnloadEvent): void {
  event.preventDefault();
}

/** From now on, the browser asks before it reloads, leaves or closes the page. */
export function askBeforeLeaving(): void {
  addEventListener("beforeunload", askFirst);
}

/** Keeps each version of the visitor's work that the page writes over, and has a button that brings them back. */
export class Shelf<Version> {
  /** The newest comes last. */
  private readonly versions: Version[] = [];
  /** Whether the page shows work that is not on the shelf. */
  private isEdited = false;
  private readonly button: HTMLElement;
  private readonly label: string;
  private readonly read: () => Version;

  /** `read` gives the version that the page shows, and `show` puts one there. */
  constructor(buttonId: string, read: () => Version, show: (version: Version) => void) {
    this.button = byId(buttonId);
    this.label = this.button.textContent.trim();
    this.read = read;
    onClick(buttonId, () => {
      const version = this.versions.pop();
      if (version === undefined) return;
      // What makes way goes to the far end, so that repeated presses reach every version.
      if (this.isEdited) this.versions.unshift(read());
      this.isEdited = true;
      this.draw();
      show(version);
    });
  }

  noteEdit(): void {
    this.isEdited = true;
    askBeforeLeaving();
  }

  /** Must be called before the page writes over what it shows. */
  setAside(): void {
    if (this.isEdited) this.versions.push(this.read());
    this.isEdited = false;
    this.draw();
  }

  private draw(): void {
    const { length } = this.versions;
    this.button.hidden = length === 0;
    this.button.textContent = length > 1 ? `${this.label} (${length} versions)` : this.label;
  }
}
