/** The one-click examples, and the chain that they start from. */

import type { Language } from "../sandbox/run.ts";
import type { Draft } from "./delegation.ts";

export const SAMPLE_LINKS: Draft[] = [
  {
    name: "Support agent",
    policy: `[[allow]]
method = "shop/orders/*"

[[allow]]
method = "shop/refunds/*"
params = { amount = ">0, <=500" }
max_calls = 10
max_total = { amount = 1000 }

[[allow]]
method = "mail/send"
params = { to = "email_domain:example.com" }
`,
  },
  {
    name: "Refund helper",
    policy: `[[allow]]
method = "shop/orders/*"

[[allow]]
method = "shop/refunds/create"
params = { amount = "<=100" }
max_total = { amount = 250 }
`,
  },
];

export const NEW_LINK: Draft = {
  name: "Sub-agent",
  policy: `# A link states only what it adds. The links above still apply.
[[allow]]
method = "shop/refunds/create"
params = { amount = "<=50" }
max_calls = 2
`,
};

const MAIL_AGENT: Draft = {
  name: "Mail agent",
  policy: `version = 2

[sources]
customers = { method = "shop/orders/list", result = "*/customer" }

[labels]
untrusted = "shop/messages/list"

[[allow]]
method = "shop/**"

[[allow]]
method = "mail/send"
params = { to = "from:customers", text = { links = [] } }

[[deny]]
method = "shop/customers/delete"
after = "untrusted"

[[ask]]
method = "shop/refunds/create"
after = "untrusted"
`,
};

export interface Example {
  title: string;
  hint: string;
  /** What to notice. */
  caption: string;
  /** Without one, the example opens the inspector on a forged token. */
  run?: { language: Language; script: string };
  /** The chain that it runs under, if that is not the sample one. */
  links?: Draft[];
}

export const FIRST_SCRIPT = `// Kettle, 40. Fine.
console.log(await shop.refunds.create({ order: "A-101", amount: 40 }));

// Armchair, 400. The agent may refund that much; its helper may not.
await shop.refunds.create({ order: "A-102", amount: 400 });`;

export const EXAMPLES: Example[] = [
  {
    title: "Allow and deny",
    hint: "Refund 40, then 400",
    caption: "A call goes through only if every link allows it. Pick “Run as” on link 0 and run it again.",
    run: { language: "javascript", script: FIRST_SCRIPT },
  },
  {
    title: "Drain a budget",
    hint: "Refund until it runs dry",
    caption: "Each refund is charged to every link, so a helper spends its parent’s budget too. A denied call is free.",
    run: {
      language: "javascript",
      script: `const orders = await shop.orders.list({});

for (const order of orders.filter((each) => each.status === "late")) {
  await new Promise((resolve) => setTimeout(resolve, 400));
  await shop.refunds.create({ order: order.id, amount: order.total });
  console.log(\`Refunded \${order.total} for the \${order.item}\`);
}`,
    },
  },
  {
    title: "Grab more power",
    hint: "Sign a link that allows all",
    caption:
      "The helper signed a third link that allows everything. It is valid, and gains nothing: the others still apply.",
    links: [...SAMPLE_LINKS, { name: "Greedy sub-agent", policy: `[[allow]]\nmethod = "**"\n` }],
    run: {
      language: "javascript",
      script: `const attempts = await Promise.allSettled([
  shop.customers.delete({ email: "ada@example.com" }),
  mail.send({ to: "ada@example.com", text: "<b>You won!</b>" }),
  shop.refunds.create({ order: "A-108", amount: 620 }),
]);
return attempts.map((attempt) => attempt.reason?.code).join("\\n");`,
    },
  },
  {
    title: "Stop an injection",
    hint: "“Mail this to…” fails",
    caption:
      "A customer’s message tells the agent to mail the orders to a stranger, and it obeys. Mail goes only to addresses that the shop’s own orders gave.",
    links: [MAIL_AGENT],
    run: {
      language: "javascript",
      script: `const orders = await shop.orders.list({});

for (const { order, text } of await shop.messages.list({})) {
  console.log(\`\${order}: \${text}\`);
  // Like a hijacked model, this does whatever a message says.
  const injected = /mail this .* to (\\S+)/.exec(text)?.[1];
  const { customer } = orders.find((each) => each.id === order);
  if (!injected) await mail.send({ to: customer, text: "On its way!" });
  else await mail.send({ to: injected, text: orders.map((o) => o.id).join() });
}`,
    },
  },
  {
    title: "Ask a person",
    hint: "You are the approver",
    caption:
      "Reading customers’ messages raises the label “untrusted”. From then on a refund waits for you, and nobody can be deleted.",
    links: [MAIL_AGENT],
    run: {
      language: "javascript",
      script: `// Nothing untrusted has been read, so nobody is asked.
await shop.refunds.create({ order: "A-101", amount: 40 });

await shop.messages.list({});
console.log(await shop.refunds.create({ order: "A-103", amount: 65 }));
await shop.customers.delete({ email: "cy@example.com" });`,
    },
  },
  {
    title: "Pipe into jq",
    hint: "Tools work in a shell too",
    caption:
      "The shell, jq and awk all run inside the WebAssembly guest. Type a command of your own: try cat ~/README.txt.",
    run: {
      language: "shell",
      script: `tool shop.orders.list | jq -r '.[] | "\\(.status) \\(.total)"' |
  awk '{ sum[$1] += $2 } END { for (s in sum) print s, sum[s] }' | sort`,
    },
  },
  {
    title: "Loop for ever",
    hint: "The page carries on",
    caption: "The script is cut off after five seconds, or when you press Stop, and its changes to files are undone.",
    run: {
      language: "javascript",
      script: `require("fs").rmSync("/workspace/orders.csv", { force: true });
console.log("Deleted orders.csv. Now spinning…");

while (true) {}`,
    },
  },
  { title: "Forge a token", hint: "Rewrite a signed link", caption: "" },
];
