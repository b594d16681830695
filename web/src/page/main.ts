/** Wires the page together. */

import { ChainPanel } from "./chain-panel.ts";
import { Delegation } from "./delegation.ts";
import { button, byId, element, ignoreDoubleClicks, onClick, tabs } from "./dom.ts";
import { type Example, EXAMPLES, FIRST_SCRIPT, SAMPLE_LINKS } from "./examples.ts";
import { Editor, Prompt } from "./inputs.ts";
import { Inspector } from "./inspector.ts";
import { askBeforeLeaving, Shelf } from "./work.ts";
import { Workbench } from "./workbench.ts";

const showView = tabs("views");
const showPane = tabs("panes", (pane) => {
  byId("sandbox").dataset.pane = pane;
});
const inspector = new Inspector();
const panel = new ChainPanel((isEdit) => {
  if (isEdit) shelf.noteEdit();
  workbench.chainChanged();
});
const editor = new Editor(() => {
  shelf.noteEdit();
}, runScript);
const workbench = new Workbench(panel, editor, (pane) => {
  showView("playground");
  showPane(pane);
});
const prompt = new Prompt(runCommand, () => void workbench.stop());
const shelf = new Shelf(
  "restore",
  () => ({ script: editor.text, delegation: panel.delegation, acting: panel.acting }),
  ({ script, delegation, acting }) => {
    panel.show(delegation, acting);
    editor.text = script;
    workbench.clearOutput();
    introduce("This is your own script and chain again.");
    showPane("javascript");
    byId("script").focus();
  },
);

function runScript(): void {
  // Starting again would cancel a run whose calls have been charged. That is for Stop alone to do.
  if (!workbench.isRunning) void workbench.execute("javascript", editor.text);
}

function runCommand(): void {
  if (workbench.isRunning) return;
  const command = prompt.take();
  if (command.trim() === "") return;
  prompt.remember(command);
  void workbench.execute("shell", command);
}

function inspectOwnToken(): void {
  inspector.load(panel.delegation.holder(panel.acting).authority.chain, panel.delegation.root.publicKey);
  showView("inspector");
}

function introduce(caption: string, chosen?: HTMLElement): void {
  for (const each of byId("examples").querySelectorAll("button")) each.ariaCurrent = String(each === chosen);
  byId("caption").textContent = caption;
}

function play({ run, caption, links = SAMPLE_LINKS }: Example, chosen: HTMLElement): void {
  if (!run) {
    inspectOwnToken();
    inspector.tamper();
    byId("tamper").focus();
    return;
  }
  introduce(caption, chosen);
  shelf.setAside();
  panel.show(new Delegation(panel.delegation.root).rewritten(0, links));
  if (run.language === "shell") prompt.remember(run.script);
  else editor.text = run.script;
  showPane(run.language);
  // On a narrow screen the examples fill the view, and what they do would happen out of sight.
  if (byId("sandbox").getBoundingClientRect().top > innerHeight / 2) byId("caption").scrollIntoView();
  void workbench.execute(run.language, run.script, { inNewShell: true });
}

for (const example of EXAMPLES) {
  const start = () => {
    play(example, choice);
  };
  const choice = button("button", start, element("strong", example.title), element("span", example.hint));
  byId("examples").append(element("li", choice));
}

onClick("run", () => {
  if (workbench.isRunning) void workbench.stop();
  else if (byId("shell").hidden) runScript();
  else runCommand();
});
onClick("inspect-own", () => {
  inspectOwnToken();
  byId("token").focus();
});
onClick("take-own", inspectOwnToken);
document.addEventListener("input", ({ target }) => {
  if (target instanceof HTMLTextAreaElement || target === byId("link-name")) askBeforeLeaving();
});
ignoreDoubleClicks(byId("replay-next"));
editor.text = FIRST_SCRIPT;
