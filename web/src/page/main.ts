/** Wires the page together. */

import { ChainPanel } from "./chain-panel.ts";
import { Delegation } from "./delegation.ts";
import { button, byId, element, onClick, tabs } from "./dom.ts";
import { type Example, EXAMPLES, FIRST_SCRIPT, SAMPLE_LINKS } from "./examples.ts";
import { Editor, Prompt } from "./inputs.ts";
import { Inspector } from "./inspector.ts";
import { Workbench } from "./workbench.ts";

/** What the visitor last wrote. An example takes its place on the page, and this brings it back. */
const own: { delegation?: Delegation; script?: string } = {};

const showView = tabs("views");
const showPane = tabs("panes", (pane) => {
  byId("sandbox").dataset.pane = pane;
});
const inspector = new Inspector();
const panel = new ChainPanel((isEdit) => {
  if (isEdit) own.delegation = panel.delegation;
  workbench.chainChanged();
});
const workbench = new Workbench(panel, (pane) => {
  showView("playground");
  showPane(pane);
});
const editor = new Editor(() => {
  own.script = editor.text;
}, runScript);
const prompt = new Prompt(runCommand, () => void workbench.stop());

function runScript(): void {
  void workbench.execute("javascript", editor.text);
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

function play({ run, caption, extraLink }: Example, chosen: HTMLElement): void {
  if (!run) {
    inspectOwnToken();
    inspector.tamper();
    byId("tamper").focus();
    return;
  }
  for (const each of byId("examples").querySelectorAll("button")) each.ariaCurrent = String(each === chosen);
  byId("caption").textContent = caption;
  byId("restore").hidden = Object.keys(own).length === 0;
  panel.show(new Delegation(panel.delegation.root).rewritten(0, [...SAMPLE_LINKS, ...(extraLink ? [extraLink] : [])]));
  if (run.language === "shell") prompt.remember(run.script);
  else editor.text = run.script;
  showPane(run.language);
  // On a narrow screen the examples fill the view, and what they do would happen out of sight.
  if (byId("sandbox").getBoundingClientRect().top > innerHeight / 2) byId("caption").scrollIntoView();
  void workbench.execute(run.language, run.script);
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
onClick("restore", () => {
  if (own.delegation) panel.show(own.delegation);
  editor.text = own.script ?? editor.text;
  showPane("javascript");
  byId("restore").hidden = true;
  byId("script").focus();
});
onClick("inspect-own", () => {
  inspectOwnToken();
  byId("token").focus();
});
onClick("take-own", inspectOwnToken);
editor.text = FIRST_SCRIPT;
