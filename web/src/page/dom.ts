/** Building the page. Strings become text nodes and nothing else, so no script or token can bring in markup. */

type Child = Node | string | false | undefined;

/** `element("span.chip.hit", "text")` is a span of those classes. */
export function element<Tag extends keyof HTMLElementTagNameMap>(
  selector: Tag | `${Tag}.${string}`,
  ...children: Child[]
): HTMLElementTagNameMap[Tag] {
  const [tag, ...classes] = selector.split(".");
  const made = document.createElement(tag as Tag);
  made.classList.add(...classes);
  made.append(...children.filter((child) => child !== false && child !== undefined));
  return made;
}

export function button(selector: "button" | `button.${string}`, onClick: () => void, ...children: Child[]) {
  const made = element<"button">(selector, ...children);
  made.type = "button";
  made.addEventListener("click", onClick);
  return made;
}

export function byId(id: string): HTMLElement;
export function byId<T extends HTMLElement>(id: string, type: new () => T): T;
export function byId(id: string, type: new () => HTMLElement = HTMLElement): HTMLElement {
  const found = document.getElementById(id);
  if (!(found instanceof type)) throw new Error(`the page has no #${id}`);
  return found;
}

export function onClick(id: string, action: () => unknown): void {
  byId(id).addEventListener("click", () => void action());
}

/**
 * Makes a double click count as one. By its second click, Run has become Stop, or a dialog has put another button under
 * the pointer. `repeatable` is the one button that people press in quick succession on purpose.
 */
export function ignoreDoubleClicks(repeatable: HTMLElement): void {
  const swallow = (event: MouseEvent) => {
    if (event.detail < 2 || event.target === repeatable) return;
    event.preventDefault();
    event.stopPropagation();
  };
  document.addEventListener("click", swallow, { capture: true });
}

/** For what changes with the time. One long timer would be late after the computer has slept. */
export function everySecond(action: () => void): void {
  setInterval(action, 1000);
}

/** Someone else's text for one line: clipped, with whatever is invisible or reorders its neighbours spelt out. */
export function inline(text: string, most = 400): string {
  const clipped = text.length > most ? `${text.slice(0, most).toWellFormed()}…` : text;
  return clipped.replace(/[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu, (each) => `\\u{${each.codePointAt(0)?.toString(16) ?? ""}}`);
}

export function counted(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? "" : "s"}`;
}

export function byteSize(size: number): string {
  return size < 1000 ? `${size} B` : size < 1e6 ? `${(size / 1e3).toFixed(1)} kB` : `${(size / 1e6).toFixed(1)} MB`;
}

/** Makes a list of tabs work by mouse and arrow keys. Gives a function that shows the panel of that id. */
export function tabs(listId: string, onShow?: (panelId: string) => void): (panelId: string) => void {
  const all = [...byId(listId).querySelectorAll("button")];
  const panelOf = (tab: Element) => tab.getAttribute("aria-controls") ?? "";
  const show = (panelId: string) => {
    for (const tab of all) {
      const isShown = panelOf(tab) === panelId;
      tab.ariaSelected = String(isShown);
      tab.tabIndex = isShown ? 0 : -1;
      byId(panelOf(tab)).hidden = !isShown;
    }
    onShow?.(panelId);
  };
  for (const [at, tab] of all.entries()) {
    tab.addEventListener("click", () => {
      show(panelOf(tab));
    });
    tab.addEventListener("keydown", (event) => {
      const wanted = { ArrowLeft: at - 1, ArrowRight: (at + 1) % all.length, Home: 0, End: -1 }[event.key];
      const next = wanted === undefined ? undefined : all.at(wanted);
      if (!next) return;
      event.preventDefault();
      next.focus();
      show(panelOf(next));
    });
  }
  return show;
}
