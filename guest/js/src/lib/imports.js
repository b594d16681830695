// Lets a script that is a function's body use `import` and `export`, by rewriting them in place, line for line.

// A rewritten script is a function with one parameter of this name, which gets `linkage` from lib/require.js.
const LINK = "__linkage";
const SOURCE = String.raw`(?<source>"[^"\n]*"|'[^'\n]*')`;
const IMPORT = String.raw`import\s*(?:(?<clause>[\w$\s,*]*(?:\{[^{}]*\})?)\s*from\s*)?${SOURCE}(?:\s*(?:with|assert)\s*\{[^{}]*\})?`;
const DECLARATION = String.raw`(?:async\s+function|function|class|const|let|var)\b[\s*]*(?<declared>(?!extends\b)[\w$]+|[{[][^=]*)?`;
const EXPORT_LIST = String.raw`export\s*(?<list>\{[^{}]*\}|\*(?:\s*as\s+[\w$]+)?)(?:\s*from\s*${SOURCE.replace("source", "origin")})?`;
const EXPORT = String.raw`export\s+(?<isDefault>default\b\s*)?(?:(?=${DECLARATION})|(?<=default\s*))`;
const STATEMENT = new RegExp(String.raw`(?<![\w$.])(?:${IMPORT}|${EXPORT_LIST}|${EXPORT}|import\.meta\b)`, "g");

/** `{ a, b as c }` as [["a", "a"], ["b", "c"]]. */
function pairsOf(list) {
  const items = list.replace(/\/\/.*|\/\*[^]*?\*\/|[{}]/g, "").split(",");
  return items
    .map((item) => item.trim().split(/\s+as\s+/))
    .filter(([name]) => name)
    .map(([name, alias = name]) => [name, alias]);
}

function rewriteImport(clause, source) {
  const [, plain, named = ""] = /^([^{]*)(\{[^}]*\})?/.exec(clause);
  const whole = /\*\s*as\s+([\w$]+)/.exec(plain)?.[1];
  const first = /^\s*([\w$]+)/.exec(plain)?.[1];
  const pairs = [...(first ? [["default", first]] : []), ...pairsOf(named)];
  const module = `${LINK}.namespace(${source}, ${JSON.stringify(pairs.map(([name]) => name))})`;
  return `const {${pairs.map((pair) => pair.join(": "))}} = ${module}${whole ? `, ${whole} = ${module}` : ""};`;
}

/** The code that takes a statement's place, and the code that must run at the end of the module. */
function rewrite({ 0: text, groups: { clause = "", source, list, origin, isDefault, declared } }) {
  if (source) return [rewriteImport(clause, source), ""];
  if (text === "import.meta") return [`${LINK}.meta`, ""];
  const exporting = (pairs) => `;${LINK}.export({${pairs.map(([value, name]) => `${name}: ${value}`)}});`;
  if (list === "*") return [`${LINK}.exportAll(${origin});`, ""];
  if (list?.startsWith("*")) return [exporting([[`${LINK}.namespace(${origin})`, /[\w$]+$/.exec(list)[0]]]), ""];
  if (origin)
    return [exporting(pairsOf(list).map(([name, alias]) => [`${LINK}.namespace(${origin}).${name}`, alias])), ""];
  if (list) return ["", exporting(pairsOf(list))];
  if (isDefault) return declared ? ["", exporting([[declared, "default"]])] : [`${LINK}.export({}).default = `, ""];
  return ["", exporting((declared?.match(/[\w$]+(?![\w$]|\s*:)/g) ?? []).map((name) => [name, name]))];
}

// Text in a string or a comment can look like an `import` statement. A real one is a syntax error inside a function, so
// only a statement on the line of the parser's error is rewritten, and then the script is parsed again.
function withoutStatements(source, evaluate) {
  let ending = "";
  for (;;) {
    try {
      return [source + ending, evaluate(source + ending, LINK)];
    } catch (error) {
      const line = Number(/^ +at .*:(\d+):\d+/m.exec(error.stack)?.[1]);
      const lineAt = (index) => source.slice(0, index).split("\n").length;
      const onLine = (found) => lineAt(found.index) <= line && line <= lineAt(found.index + found[0].length);
      const found = source.matchAll(STATEMENT).find(onLine);
      if (!found) throw error;
      const [code, last] = rewrite(found);
      source =
        source.slice(0, found.index) +
        found[0].replace(/[^\n]/g, "") +
        code +
        source.slice(found.index + found[0].length);
      if (last) ending = (ending || "\n") + last;
    }
  }
}

/** `evaluate` takes a function's body and the name of its parameter, and only compiles it. */
function compile(original, evaluate) {
  const [source, compiled] = withoutStatements(original, evaluate);
  // An `import(` is code if a stray sign before it breaks the script, which it does not in a string or a comment.
  const isCall = (at) => {
    try {
      evaluate(`${source.slice(0, at)}@${source.slice(at)}`, LINK);
      return false;
    } catch {
      return true;
    }
  };
  const rewritten = source.replace(/(?<![\w$.])import(?=\s*\()/g, (word, at) => (isCall(at) ? `${LINK}.import` : word));
  return rewritten === source ? compiled : evaluate(rewritten, LINK);
}

return { compile };
