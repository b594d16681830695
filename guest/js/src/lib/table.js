// The text of `console.table`.

const inspect = load("inspect");
const { width } = load("layout");

const isObject = (value) => Object(value) === value;

function cell(value) {
  const large = isObject(value) && !Array.isArray(value) && Object.keys(value).length > 2;
  return inspect(value, { depth: large ? -1 : 0, maxArrayLength: 3, breakLength: Infinity });
}

/** Each column is its heading, then a cell for each row. A cell may be missing. */
function draw(columns) {
  const widths = columns.map((column) => column.reduce((most, text) => Math.max(most, width(text)), 0));
  const rule = (left, middle, right) => left + widths.map((each) => "─".repeat(each + 2)).join(middle) + right;
  const [heading, ...rows] = columns[0].map((_, row) => {
    const cells = columns.map((column) => column[row] ?? "");
    return `│ ${cells.map((text, i) => text + " ".repeat(widths[i] - width(text))).join(" │ ")} │`;
  });
  return [rule("┌", "┬", "┐"), heading, rule("├", "┼", "┤"), ...rows, rule("└", "┴", "┘")].join("\n");
}

function collectionColumns(items, pairs) {
  const column = (heading, pick) => [heading, ...items.map((item, i) => cell(pick(item, i)))];
  const index = column("(iteration index)", (_, i) => i);
  if (!pairs) return [index, column("Values", (item) => item)];
  return [index, column("Key", (item) => item[0]), column("Values", (item) => item[1])];
}

return function table(data, chosen) {
  if (chosen !== undefined && !Array.isArray(chosen)) {
    throw load("errors").wrongType("properties", "an instance of Array", chosen);
  }
  const kind = native.classOf(data);
  if (kind === "Map" || kind === "Set") return draw(collectionColumns([...data], kind === "Map"));
  if (kind === "Map Iterator" || kind === "Set Iterator") {
    const { items, pairs } = load("remaining")(data) ?? {};
    if (!items) return inspect(data);
    return draw(collectionColumns(items, pairs && kind === "Map Iterator"));
  }
  const index = Object.keys(data);
  const named = Object.create(null);
  const values = ["Values"];
  index.forEach((rowKey, i) => {
    const row = data[rowKey];
    if (!chosen && !isObject(row)) values[i + 1] = cell(row);
    for (const key of chosen ?? (isObject(row) ? Object.keys(row) : [])) {
      named[key] ??= [String(key)];
      if (isObject(row) && Object.hasOwn(row, key)) named[key][i + 1] = cell(row[key]);
    }
  });
  return draw([["(index)", ...index], ...Object.values(named), ...(values.length > 1 ? [values] : [])]);
};
