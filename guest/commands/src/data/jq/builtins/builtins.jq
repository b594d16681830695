# The builtins that are written in jq. Each starts a line with `def`, and is compiled when a filter first uses it.
# Names that start with `_` are left out of `builtins`.

def select(f): if f then . else empty end;
def map(f): [.[] | f];
def map_values(f): .[] |= f;
def error(message): message | error;
def values: select(. != null);
def nulls: select(. == null);
def booleans: select(type == "boolean");
def numbers: select(type == "number");
def strings: select(type == "string");
def arrays: select(type == "array");
def objects: select(type == "object");
def iterables: select(type | . == "array" or . == "object");
def scalars: select(type | . != "array" and . != "object");
def finites: select(isfinite);
def normals: select(isnormal);
def isfinite: type == "number" and (isinfinite | not);
def abs: if . < 0 then -. else . end;
def in(container): . as $key | container | has($key);
def inside(whole): . as $part | whole | contains($part);

# Generators
def range($end): range(0; $end; 1);
def range($start; $end): range($start; $end; 1);
def recurse: ., (.[]? | recurse);
def recurse(f): ., (f | recurse(f));
def recurse(f; condition): recurse(f | select(condition));
def repeat(f): f, repeat(f);
def while(condition; update): if condition then ., (update | while(condition; update)) else empty end;
def until(condition; update): if condition then . else update | until(condition; update) end;
def limit($count; f):
  if $count > 0 then
    label $enough | foreach f as $item ($count; . - 1; $item, if . <= 0 then break $enough else empty end)
  elif $count == 0 then empty
  else error("limit doesn't support negative count") end;
def skip($count; f):
  if $count < 0 then error("skip doesn't support negative count")
  else foreach f as $item ($count; . - 1; if . < 0 then $item else empty end) end;
def first: .[0];
def last: .[-1];
def last(f): reduce f as $item ([]; [$item]) | .[];
def nth($at): .[$at];
def nth($at; f): if $at < 0 then error("nth doesn't support negative indices") else first(skip($at; f)) end;
def isempty(f): first((f | false), true);
def any(f; condition): isempty(f | select(condition)) | not;
def all(f; condition): isempty(f | select(condition | not));
def any(condition): any(.[]; condition);
def all(condition): all(.[]; condition);
def any: any(.[]; .);
def all: all(.[]; .);
def add(f): reduce f as $item (null; . + $item);
def combinations: if length == 0 then [] else .[0][] as $head | [$head] + (.[1:] | combinations) end;
def combinations(count): . as $set | [range(count) | $set] | combinations;

# Paths
def paths: path(.[]? | ..);
def paths(condition): path(.. | select(condition)) | select(. != []);
def del(f): delpaths([path(f)]);
def pick(f): . as $whole | reduce path(f) as $path (null; setpath($path; $whole | getpath($path)));
def with_entries(f): to_entries | map(f) | from_entries;
def walk(f): if type == "array" then map(walk(f)) elif type == "object" then map_values(walk(f)) end | f;
def tostream: _events([]);
def _events($path):
  if (type | . == "array" or . == "object") and length > 0 then
    keys_unsorted as $keys | ($keys[] as $key | .[$key] | _events($path + [$key])), [$path + $keys[-1:]]
  else [$path, .] end;
def fromstream(events):
  foreach events as $event ([null, false];
    if .[1] then [null, false] end
    | if ($event | length) == 2 then setpath([0] + $event[0]; $event[1]) | .[1] = ($event[0] == [])
      else .[1] = ($event[0] | length == 1) end;
    select(.[1]) | .[0]);
def truncate_stream(events): . as $depth | null | events | select(.[0] | length > $depth) | .[0] |= .[$depth:];

# Arrays
def sort_by(f): _sort_by(map([f]));
def group_by(f): _group_by(map([f]));
def unique_by(f): _unique_by(map([f]));
def min_by(f): _min_by(map([f]));
def max_by(f): _max_by(map([f]));
def flatten: _flatten(-1);
def flatten($depth): if $depth < 0 then error("flatten depth must not be negative") else _flatten($depth) end;
def transpose: . as $rows | [range(map(length) | max // 0) as $column | $rows | map(.[$column])];
def index($part): indices($part) | .[0];
def rindex($part): indices($part) | .[-1];
def INDEX(rows; key): reduce rows as $row ({}; .[$row | key | tostring] = $row);
def INDEX(key): INDEX(.[]; key);
def JOIN($index; rows; key): rows | [., $index[key]];
def JOIN($index; rows; key; combine): JOIN($index; rows; key) | combine;
def JOIN($index; key): [JOIN($index; .[]; key)];
def IN(f): . as $wanted | any(f; . == $wanted);
def IN(source; f): any(source == f; .);

# Strings
def trimstr($edge): ltrimstr($edge) | rtrimstr($edge);
def _with_flags:
  if type == "string" then [., null] elif type == "array" and length > 0 then .
  else error(type + " not a string or array") end;
def test(regex; flags): _test(regex; flags);
def test($regex): ($regex | _with_flags) as [$text, $flags] | _test($text; $flags);
def match(regex; flags): _match(regex; flags)[];
def match($regex): ($regex | _with_flags) as [$text, $flags] | match($text; $flags);
def capture(regex; flags): _edits(regex; flags)[][2];
def capture($regex): ($regex | _with_flags) as [$text, $flags] | capture($text; $flags);
def scan($regex; $flags): match($regex; "g" + $flags) | if .captures == [] then .string else [.captures[].string] end;
def scan($regex): scan($regex; null);
def split($regex; $flags): _split($regex; $flags + "g");
def splits($regex; $flags): split($regex; $flags)[];
def splits($regex): splits($regex; null);
def sub($regex; replacement; $flags): _replace([_edits($regex; $flags)[] | [.[0], .[1], [.[2] | replacement]]])[];
def sub($regex; replacement): sub($regex; replacement; "");
def gsub($regex; replacement; flags): sub($regex; replacement; flags + "g");
def gsub($regex; replacement): sub($regex; replacement; "g");

# Dates
def todateiso8601: strftime("%Y-%m-%dT%H:%M:%SZ");
def fromdateiso8601: strptime("%Y-%m-%dT%H:%M:%SZ") | mktime;
def todate: todateiso8601;
def fromdate: fromdateiso8601;

# Input and output
def input: _input;
def inputs: try repeat(_input) catch if . == "break" then empty else error end;
def stderr: _report(.);
def debug: _report("\(["DEBUG:", .])\n");
def debug(message): (message | debug | empty), .;
def halt: _halt(0);
def halt_error: halt_error(5);
def halt_error($status):
  if $status | type != "number" then _refuse("halt_error/1: number required") end
  | _report(if type == "string" then . elif . == null then "" else "\(.)\n" end) | _halt($status);
def have_decnum: true;
def have_literal_numbers: true;
