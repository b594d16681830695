// Turns TypeScript into JavaScript with sucrase, line for line. build.rs bundles this into the library's `sucrase`.
//
// It uses sucrase's parts and not its `transform`, because the tokens show where that would silently change a script.

import { HelperManager } from "sucrase/dist/esm/HelperManager";
import NameManager from "sucrase/dist/esm/NameManager";
import TokenProcessor from "sucrase/dist/esm/TokenProcessor";
import identifyShadowedGlobals from "sucrase/dist/esm/identifyShadowedGlobals";
import { parse } from "sucrase/dist/esm/parser";
import { TokenType } from "sucrase/dist/esm/parser/tokenizer/types";
import { augmentError, state } from "sucrase/dist/esm/parser/traverser/base";
import RootTransformer from "sucrase/dist/esm/transformers/RootTransformer";
import getTSImportedNames from "sucrase/dist/esm/util/getTSImportedNames";

const MARKS = ["_enum", "_private", "_protected", "_public", "_readonly", "nonNullAssertion"].map(
  (name) => TokenType[name],
);
const DECLARATIONS = new Set(["declare", "export", "function", "import", "interface", "type"]);

/** Whether the last script that was read had any of TypeScript's own syntax, before its error if it had one. */
export const sawTypes = () => state.tokens.some((token) => token.isType || MARKS.includes(token.type));

class Tokens extends TokenProcessor {
  // A token that is dropped keeps its line breaks, as a template in a type can have.
  removeToken() {
    const { start, end } = this.currentToken();
    this.replaceTokenTrimmingLeftWhitespace(this.code.slice(start, end).replace(/[^\n]/g, ""));
  }

  // Without a type that ended a statement, a `(` or a `[` on the next line would continue the statement before it.
  previousWhitespaceAndComments() {
    return (this.currentToken()?.needsSemicolon ? ";" : "") + super.previousWhitespaceAndComments();
  }
}

const isFor = (token) => token?.type === TokenType._for;

function refuse(token, message) {
  throw augmentError(Object.assign(new SyntaxError(message), { pos: token.start }));
}

function markStatementEnds(source, tokens) {
  let followers = "";
  for (const [index, token] of tokens.entries()) {
    const followsType = tokens[index - 1]?.isType;
    if (!token.isType) {
      token.needsSemicolon = followsType && followers.includes(source[token.start]);
      continue;
    }
    // One run of types can hold several statements. A word such as `type` begins one only if a name follows it.
    const word = source.slice(token.start, token.end);
    const isDeclaration = DECLARATIONS.has(word) && (!followsType || tokens[index + 1].type === TokenType.name);
    if (isDeclaration) followers = "([`+-/";
    else if (!followsType) followers = word === "as" || word === "satisfies" ? "([`" : "";
  }
}

// sucrase would drop a namespace whole, with any code that it holds.
function refuseNamespaces(source, tokens) {
  let depth = 0;
  for (const [index, token] of tokens.entries()) {
    if (!token.isType) continue;
    if (token.type === TokenType.braceL || token.type === TokenType.dollarBraceL) depth++;
    if (token.type === TokenType.braceR) depth--;
    const [before, word] = [tokens[index - 1], token].map((each) => each && source.slice(each.start, each.end));
    const isOpening = (word === "namespace" || word === "module") && tokens[index + 1].type === TokenType.name;
    if (isOpening && depth === 0 && before !== "declare") {
      refuse(token, "TypeScript's namespaces are not supported: use an object");
    }
  }
}

// sucrase reads `f(amount: 5)` and `[a: 1]` as if they might be parameters, and would drop the colon and what follows.
function refuseStrayAnnotations(source, tokens) {
  const { arrow, braceL, braceR, bracketL, bracketR, colon, dollarBraceL, parenL, parenR, question } = TokenType;
  const stray = (token) => refuse(token, `unexpected '${source[token.start]}': name arguments as in f({ key: value })`);
  const open = [];
  let returnType;
  for (const [index, token] of tokens.entries()) {
    const [before, after] = [tokens[index - 1], tokens[index + 1]];
    if (token.isType) {
      if (before?.isType || (token.type !== colon && token.type !== question)) continue;
      if (before.type === parenR) returnType = token;
      else if (open.length > 0) open.at(-1).annotation ??= token;
      continue;
    }
    if (returnType && token.type !== arrow && token.type !== braceL) stray(returnType);
    returnType = undefined;
    if ([braceL, bracketL, dollarBraceL, parenL].includes(token.type)) {
      open.push({ isLoop: token.type === parenL && [before, tokens[index - 2]].some(isFor) });
    } else if ([braceR, bracketR, parenR].includes(token.type)) {
      const { annotation, isLoop } = open.pop() ?? {};
      const hasBody = after.type === arrow || after.type === braceL || (after.type === colon && after.isType);
      if (annotation && !isLoop && token.type !== braceR && !(token.type === parenR && hasBody)) stray(annotation);
    }
  }
}

/** An error has its place as `loc`. */
export function strip(source) {
  const { tokens, scopes } = parse(source, false, true, false);
  refuseNamespaces(source, tokens);
  refuseStrayAnnotations(source, tokens);
  markStatementEnds(source, tokens);
  const nameManager = new NameManager(source, tokens);
  const helperManager = new HelperManager(nameManager);
  const tokenProcessor = new Tokens(source, tokens, false, true, helperManager);
  identifyShadowedGlobals(tokenProcessor, scopes, getTSImportedNames(tokenProcessor));
  const context = { tokenProcessor, scopes, nameManager, helperManager, importProcessor: null };
  return new RootTransformer(context, ["typescript"], false, { disableESTransforms: true }).transform().code;
}
