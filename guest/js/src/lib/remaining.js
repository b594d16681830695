// What an iterator of a Map or a Set has yet to give, or undefined if that is not known.
//
// The only way to find out is to use the iterator up. So a second iterator of the same collection is moved to where
// the first one stood, and answers in its place from then on.

const { iteratorOrigins } = load("builtins");

return function remaining(iterator) {
  const origin = iteratorOrigins.get(iterator);
  if (!origin) return undefined;
  const { collection, method } = origin;
  const items = [...iterator];
  if (items.length) {
    const twin = method.call(collection);
    for (let passed = [...method.call(collection)].length - items.length; passed > 0; passed--) twin.next();
    Object.defineProperty(iterator, "next", { value: () => twin.next(), writable: true, configurable: true });
  }
  return { pairs: method.name === "entries", items };
};
