// Arranges the printed entries of an object on lines, as Node does.

const uncoloured = (text) => (text.includes("\x1b") ? text.replace(/\x1b\[[\d;]*[A-Za-z]/g, "") : text);

const NARROW = /[\p{Mn}\p{Me}\p{Cc}\p{Cf}]/u;
const WIDE =
  /[\p{Emoji_Presentation}\u1100-\u115f\u2e80-\u303e\u3041-\ua4cf\uac00-\ud7a3\uf900-\ufaff\ufe30-\ufe6f\uff01-\uff60\uffe0-\uffe6\u{20000}-\u{3fffd}]/u;

/** How many columns of a terminal `text` fills. */
function width(text) {
  if (!/[^ -~]/.test(text)) return text.length;
  let columns = 0;
  for (const char of uncoloured(text).normalize()) columns += NARROW.test(char) ? 0 : WIDE.test(char) ? 2 : 1;
  return columns;
}

/** Many short elements go several to a line, in a block that is roughly square. */
function inColumns(state, entries, array) {
  const count = entries.length > state.maxArrayLength ? entries.length - 1 : entries.length;
  const widths = entries.slice(0, count).map(width);
  const total = widths.reduce((sum, each) => sum + each + 2, 0);
  const widest = widths.reduce((most, each) => Math.max(most, each), 0);
  const cell = widest + 2;
  if (cell * 3 + state.indent >= state.breakLength || !(total / cell > 5 || widest <= 6)) return entries;

  const typical = Math.max(cell - 3 - Math.sqrt(cell - total / entries.length), 1);
  const square = Math.round(Math.sqrt(2.5 * typical * count) / typical);
  const columns = Math.min(square, Math.floor((state.breakLength - state.indent) / cell), state.compact * 4, 15);
  if (columns <= 1) return entries;

  const columnWidths = new Array(columns).fill(0);
  widths.forEach((each, i) => (columnWidths[i % columns] = Math.max(columnWidths[i % columns], each)));
  const numeric = entries.every((_, i) => typeof array[i] === "number" || typeof array[i] === "bigint");
  const lines = [];
  for (let start = 0; start < count; start += columns) {
    const cells = entries.slice(start, Math.min(start + columns, count)).map((entry, column, row) => {
      const padding = " ".repeat(columnWidths[column] - widths[start + column]);
      const comma = column < row.length - 1 ? ", " : "";
      return numeric ? padding + entry + comma : entry + comma + (comma && padding);
    });
    lines.push(cells.join(""));
  }
  return [...lines, ...entries.slice(count)];
}

function fits(state, entries, reserved, base) {
  let length = entries.length + reserved;
  for (const entry of entries) length += state.colors ? uncoloured(entry).length : entry.length;
  return length <= state.breakLength && !base.includes("\n");
}

/** `levelsBelow` is how deep the most recently printed descendant lay: only shallow objects share one line. */
function arrange(state, { base, open, close, array }, entries, levelsBelow) {
  const newline = `\n${" ".repeat(state.indent)}`;
  const start = base ? `${base} ${open}` : open;
  if (state.compact === true) {
    if (fits(state, entries, 0, base)) return `${open}${base && ` ${base}`} ${entries.join(", ")} ${close}`;
    const gap = !base && open.length === 1 ? " " : `${base && ` ${base}`}${newline}  `;
    return `${open}${gap}${entries.join(`,${newline}  `)} ${close}`;
  }
  let lines = entries;
  if (state.compact >= 1) {
    if (array && entries.length > 6) lines = inColumns(state, entries, array);
    const reserved = entries.length + state.indent + open.length + base.length + 10;
    if (levelsBelow < state.compact && lines.length === entries.length && fits(state, lines, reserved, base)) {
      const line = lines.join(", ");
      if (!line.includes("\n")) return `${start} ${line} ${close}`;
    }
  }
  return `${start}${newline}  ${lines.join(`,${newline}  `)}${newline}${close}`;
}

return { arrange, uncoloured, width };
