/** The gate. Every call of every script passes here, or does not happen. */

import * as caps from "../caps/index.ts";
import type { CatalogEntry } from "../sandbox/exchange.ts";
import type { Request } from "../sandbox/guest.ts";
import type { Judged } from "../sandbox/run.ts";
import { type Balances, type Delegation, VISITOR } from "./delegation.ts";
import { type Tool, TOOLS } from "./shop.ts";

/** A place in the chain that had a say in a call. */
export interface Mark {
  link: number;
  /** The position of the rule among all those of its link. */
  rule?: number;
  /** The words of the part of that rule which refused. */
  part?: string;
}

/** Puts a question to the visitor, and gives whether they approve. */
export type Ask = (question: { call: string; reason: string }) => Promise<boolean>;

export interface Call extends Judged {
  /** `refused` is a mistake in the call itself, which never reached the chain. */
  verdict: "allowed" | "denied" | "refused" | "stopped";
  /** The arguments, laid out for reading. */
  shown: string;
  reason: string;
  marks: Mark[];
  /** As they were after the call. */
  balances: Balances;
}

const dotted = (method: string) => method.replaceAll("/", ".");
export const TOOL_NAMES = [...TOOLS.keys()].map(dotted);

function permits(chain: caps.Chain, method: string): boolean {
  return chain.links.every((link) => link.capabilities.some(({ patterns }) => caps.matches(patterns, method)));
}

/** What the shell's `tools` and `tool` show. */
export function catalog(chain: caps.Chain): CatalogEntry[] {
  const permitted = [...TOOLS].filter(([method]) => permits(chain, method));
  return permitted.map(([method, { summary, params }]) => {
    const [name, required] = [dotted(method), Object.keys(params)];
    const usage = ["tool", name, ...required.map((key) => `--${key} VALUE`)].join(" ");
    const properties = Object.fromEntries(Object.entries(params).map(([key, type]) => [key, { type }]));
    return { name, summary, help: `${summary}\nShell: ${usage}\n`, schema: { type: "object", properties, required } };
  });
}

/** The arguments as the tool takes them. Nothing is converted, so it gets exactly what the chain judges. */
function typed(tool: Tool, params: caps.Arguments, marker: string | undefined): Record<string, unknown> {
  const typeOf = (value: unknown) => {
    if (value instanceof caps.Decimal) return "number";
    if (marker === undefined || typeof value !== "string" || !value.startsWith(marker)) return typeof value;
    if (value[marker.length] !== "n") return "bytes";
    const advice = "a Number past 2^53 may have been rounded; write it as a BigInt, with n after its digits";
    throw new caps.Refusal("invalid_arguments", advice);
  };
  const wanted = Object.entries(tool.params);
  if (params.size !== wanted.length || wanted.some(([key, type]) => typeOf(params.get(key)) !== type)) {
    const shape = wanted.map(([key, type]) => `${key}: ${type}`).join(", ");
    throw new caps.Refusal("invalid_arguments", `the tool takes exactly {${shape}}`);
  }
  return Object.fromEntries(params);
}

/** A tool's result as JSON. `JSON.stringify` could write a `Decimal` only by rounding it to a double. */
function exactJson(value: unknown): string {
  if (value instanceof caps.Decimal) {
    return value.exponent < 0 ? value.toString() : String(value.mantissa) + "0".repeat(value.exponent);
  }
  if (Array.isArray(value)) return `[${value.map(exactJson).join()}]`;
  if (typeof value !== "object" || value === null) return JSON.stringify(value);
  const members = Object.entries(value).map(([key, member]) => `${JSON.stringify(key)}:${exactJson(member)}`);
  return `{${members.join()}}`;
}

/** Charges the call. If it lacks only an approval that the visitor can give, they are asked for it. */
async function authorize(authority: caps.Authority, method: string, params: caps.Arguments, ask: Ask) {
  try {
    return { ...authority.authorize(method, params), isApproved: false };
  } catch (error) {
    if (!(error instanceof caps.Denial) || error.code !== "approval_required") throw error;
    const { code, link, part, rule } = error;
    const approval = () => [caps.approve(VISITOR, authority.chain, method, params)];
    // The visitor is not troubled if their yes would not be enough.
    authority.check(method, params, approval());
    const call = `${dotted(method)} ${caps.formatJson(params)}`;
    if (!(await ask({ call, reason: `Link ${String(link)} needs ${part}.` }))) {
      throw new caps.Denial(code, link ?? 0, rule, part, `you did not approve this, but the rule is ${part}`);
    }
    return { ...authority.authorize(method, params, approval()), isApproved: true };
  }
}

/** Judges a call by the holder of link `acting`, and runs its tool if it is allowed and the run is not stopped. */
export async function admit(
  delegation: Delegation,
  acting: number,
  request: Request,
  ask: Ask,
  signal: AbortSignal,
): Promise<Call> {
  const { authority } = delegation.holder(acting);
  const rules = authority.chain.links.map(caps.rulesOf);
  const markOf = (link: number, rule: caps.Rule) => ({ link, rule: rules[link]?.indexOf(rule) ?? -1 });
  // A string that begins with the marker stands for what JSON cannot hold (specs/guest-protocol.md).
  const [json = "", marker] = request.params.split("\0");
  let shown = json;
  const call = (verdict: Call["verdict"], reason: string, marks: Mark[], reply: Call["reply"]): Call => ({
    request,
    verdict,
    shown,
    reason,
    marks,
    reply,
    balances: delegation.balances(),
  });

  try {
    const method = caps.canonicalMethod(request.name);
    const params = caps.parseJson(json);
    shown = caps.formatJson(params);
    if (marker) shown = shown.replaceAll(`${marker}b`, "bytes: ").replaceAll(`${marker}n`, "about ");
    if (signal.aborted) throw new caps.Refusal("cancelled", "the run was stopped before this call was made");
    const tool = TOOLS.get(method);
    if (!tool) throw new caps.Refusal("unknown_tool", "there is no such tool; `tools` in the shell lists them");
    if (!(params instanceof Map)) throw new caps.Refusal("invalid_arguments", "a tool takes one object of arguments");
    // A mistake in the arguments costs no budget, and a forbidden tool does not give away what it takes.
    const given = permits(authority.chain, method) ? typed(tool, params, marker) : {};
    const decision = await authorize(authority, method, params, ask);
    const { payers, raised, isApproved } = decision;
    const answer = exactJson(tool.answer(given));
    decision.report(caps.parseJson(answer));
    const reason = [
      ...payers.map(({ name }, link) => `link ${link}: ${name}`),
      ...(isApproved ? ["you approved it"] : []),
      ...raised.map((name) => `raises the label "${name}"`),
    ].join("  ·  ");
    const marks = payers.map((payer, link) => markOf(link, payer));
    return call("allowed", reason, marks, { json: answer });
  } catch (error) {
    if (!(error instanceof caps.Refusal)) throw error;
    const { code, link, message } = error;
    if (link === undefined)
      return call(code === "cancelled" ? "stopped" : "refused", message, [], { code, message, denied: false });
    const mark = error instanceof caps.Denial ? { ...markOf(link, error.rule), part: error.part } : { link };
    const reply = { code, message: `link ${link} refuses: ${message}`, denied: true };
    return call("denied", `link ${link}: ${message}`, [mark], reply);
  }
}
