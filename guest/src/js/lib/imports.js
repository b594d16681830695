// Lets a script that is a function's body use `import` and `export`, by rewriting them in place, line for line.
const SOURCE = String.raw`(?:"[^"\n]*"|'[^'\n]*')`;
const IMPORT = String.raw`import\s*(?:(?<clause>[\w$\s,*]*(?:\{[^{}]*\})?)\s*from\s*)?(?<source>${SOURCE})(?:\s*(?:with|assert)\s*\{[^{}]*\})?`;
const EXPORT = String.raw`export(?:\s+default\b|\s*\{[^{}]*\}|(?=\s+(?:async|function|class|const|let|var)\b))`;
const STATEMENT = new RegExp(String.raw`(?<![\w$.])(?:${IMPORT}|${EXPORT}|import\.meta\b)`, "g");

function bindings(clause, source) {
  const module = `require(${source})`;
  const [, plain, named] = /^([^{]*)(\{[^}]*\})?/.exec(clause);
  const names = plain.split(",").map((part) => part.replace(/\*\s*as\b/, "").trim());
  const declared = names.filter(Boolean).map((name) => `${name} = ${module}`);
  if (named) declared.push(`${named.replace(/\/\/.*/g, "").replace(/\s+as\s+/g, ": ")} = ${module}`);
  return `const ${declared.join(", ")};`;
}

function rewrite({ 0: text, groups: { clause, source } }) {
  let code = "";
  if (source) code = clause ? bindings(clause, source) : `require(${source});`;
  else if (text === "import.meta") code = "({ url: `file://${__filename}`, filename: __filename, dirname: __dirname })";
  return code.replace(/\n/g, " ") + text.replace(/[^\n]/g, "");
}

// The parser says which look-alikes are code and which are text: only one on the line of its error is rewritten, and
// then it is asked again.
function compileModule(source, evaluate) {
  for (;;) {
    try {
      return evaluate(source);
    } catch (error) {
      const line = Number(/:(\d+):\d+/.exec(error.stack)?.[1]);
      const lineAt = (index) => source.slice(0, index).split("\n").length;
      const onLine = (found) => lineAt(found.index) <= line && line <= lineAt(found.index + found[0].length);
      const found = source.matchAll(STATEMENT).find(onLine);
      if (!found) throw error;
      source = source.slice(0, found.index) + rewrite(found) + source.slice(found.index + found[0].length);
    }
  }
}

return { compileModule };
