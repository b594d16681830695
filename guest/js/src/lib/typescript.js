// TypeScript's syntax. Its types are stripped only from a script that needs it, so JavaScript never loads sucrase.

function located({ message, loc }, name) {
  const error = new SyntaxError(message.replace(/ \(\d+:\d+\)$/, ""));
  error.stack = `    at ${name}:${loc.line}:${loc.column}\n`;
  return error;
}

/** `compileJavaScript` takes a source, and only compiles it. */
return function compile(source, name, compileJavaScript) {
  let failure;
  if (!native.looksTyped(source)) {
    try {
      return compileJavaScript(source);
    } catch (error) {
      if (error?.name !== "SyntaxError") throw error;
      failure = error;
    }
  }
  const { sawTypes, strip } = load("sucrase");
  let stripped;
  try {
    stripped = strip(source);
  } catch (error) {
    if (!error?.loc) throw failure ?? error;
    // The engine's words are the better ones, unless it has only stumbled over a type.
    if (sawTypes()) throw located(error, name);
    stripped = source;
  }
  return compileJavaScript(stripped);
};
