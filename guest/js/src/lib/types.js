// `util.types`: what an object is to the engine, whatever its prototype claims.

const kind = (value) => (Object(value) === value ? native.classOf(value) : "");
const isAny =
  (...kinds) =>
  (value) =>
    kinds.includes(kind(value));

const types = {
  isAnyArrayBuffer: isAny("ArrayBuffer", "SharedArrayBuffer"),
  isArgumentsObject: isAny("Arguments"),
  isArrayBufferView: ArrayBuffer.isView,
  isAsyncFunction: isAny("AsyncFunction", "AsyncGeneratorFunction"),
  isBoxedPrimitive: isAny("Number", "String", "Boolean", "BigInt", "Symbol"),
  isGeneratorFunction: isAny("GeneratorFunction", "AsyncGeneratorFunction"),
  isGeneratorObject: isAny("Generator", "AsyncGenerator"),
  isMapIterator: isAny("Map Iterator"),
  isNativeError: isAny("Error"),
  isSetIterator: isAny("Set Iterator"),
  isTypedArray: (value) => ArrayBuffer.isView(value) && kind(value) !== "DataView",
};
const plain = "ArrayBuffer SharedArrayBuffer DataView Date Map Set WeakMap WeakSet Promise Proxy RegExp";
for (const name of plain.split(" ")) types[`is${name}`] = isAny(name);
for (const name of "Int8 Uint8 Uint8Clamped Int16 Uint16 Int32 Uint32 Float32 Float64 BigInt64 BigUint64".split(" ")) {
  types[`is${name}Array`] = isAny(`${name}Array`);
}
for (const name of ["Number", "String", "Boolean", "BigInt", "Symbol"]) types[`is${name}Object`] = isAny(name);

return types;
