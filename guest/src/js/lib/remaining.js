// What an iterator of a Map or a Set has yet to give, found without moving it.

const METHODS = ["keys", "values", "entries"];

return function remaining(iterator) {
  const [collection, kind, place] = native.iteratorState(iterator);
  const pairs = METHODS[kind] === "entries";
  if (!collection) return { pairs, items: [] };
  const twin = (native.classOf(collection) === "Map" ? Map : Set).prototype[METHODS[kind]].call(collection);
  while (native.iteratorState(twin)[2] !== place && !twin.next().done);
  return { pairs, items: [...twin] };
};
