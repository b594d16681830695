// Properties that are made on first use, so that a script compiles only the modules that it needs.

return function lazy(target, makers) {
  for (const [name, make] of Object.entries(makers)) {
    const settle = (value) => {
      Reflect.defineProperty(target, name, { value, writable: true, enumerable: true, configurable: true });
      return value;
    };
    Object.defineProperty(target, name, {
      get: () => settle(make()),
      set: settle,
      enumerable: true,
      configurable: true,
    });
  }
  return target;
};
