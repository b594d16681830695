// Time zones: their offsets, and their names in English.

const { notBuiltIn } = load("intl_options");

// English has short names for North America's zones only. The key is an abbreviation and its offset in hours.
const AMERICAN = {
  EST: -5,
  EDT: -4,
  CST: -6,
  CDT: -5,
  MST: -7,
  MDT: -6,
  PST: -8,
  PDT: -7,
  AKST: -9,
  AKDT: -8,
  HST: -10,
  AST: -4,
  ADT: -3,
};
const REGIONS = {
  E: "Eastern",
  C: "Central",
  M: "Mountain",
  P: "Pacific",
  AK: "Alaska",
  H: "Hawaii-Aleutian",
  A: "Atlantic",
};
const OTHERS = {
  "UTC 0": "Coordinated Universal",
  "GMT 0": "Greenwich Mean",
  "BST 1": "British Summer",
  "CET 1": "Central European Standard",
  "CEST 2": "Central European Summer",
  "EET 2": "Eastern European Standard",
  "EEST 3": "Eastern European Summer",
  "IST 5.5": "India Standard",
  "CST 8": "China Standard",
  "JST 9": "Japan Standard",
  "KST 9": "Korean Standard",
  "AEST 10": "Australian Eastern Standard",
  "AEDT 11": "Australian Eastern Daylight",
};

/** The zone's proper name, its offset in seconds at `time`, and its abbreviation. */
function zoneAt(name, time) {
  if (/^((etc\/)?(utc|gmt))$/i.test(name)) return ["UTC", 0, "UTC"];
  const [, sign, hours, minutes = "00"] = /^([+-])([01]\d|2[0-3])(?::?([0-5]\d))?$/.exec(name) ?? [];
  const zone = sign
    ? [`${sign}${hours}:${minutes}`, Number(`${sign}60`) * (hours * 60 + Number(minutes)), ""]
    : native.zoneAt(name, time);
  if (!zone) throw new RangeError(`Invalid time zone specified: ${name}`);
  return zone;
}

function offsetText(offset, isLong) {
  const size = Math.abs(offset);
  const fields = [Math.floor(size / 3600), Math.floor(size / 60) % 60, size % 60].slice(
    0,
    size % 60 ? 3 : isLong || size % 3600 ? 2 : 1,
  );
  return `GMT${offset < 0 ? "-" : "+"}${fields.map((field, i) => `${field}`.padStart(i || isLong ? 2 : 1, "0")).join(":")}`;
}

function zoneName([name, offset, abbreviation], style) {
  if (style.endsWith("Offset")) return offsetText(offset, style === "longOffset");
  const isAmerican = AMERICAN[abbreviation] === offset / 3600;
  if (style === "short")
    return isAmerican || abbreviation === "UTC" || abbreviation === "GMT" ? abbreviation : offsetText(offset, false);
  if (isAmerican)
    return `${REGIONS[abbreviation.slice(0, -2)]} ${abbreviation.endsWith("DT") ? "Daylight" : "Standard"} Time`;
  const known = name === "Asia/Taipei" ? "Taipei Standard" : OTHERS[`${abbreviation} ${offset / 3600}`];
  if (!known) throw notBuiltIn(`The long name of the time zone ${name}`, "use timeZoneName: 'short' or 'longOffset'");
  return `${known} Time`;
}

return { zoneAt, zoneName };
