// Stands in for whatever would reach a network, and says what to do instead.

const failure = (what) =>
  load("errors").unsupported(what, "there is no network here, so call a tool (the shell's `tools` lists them)");

const constructorOf = (name) =>
  function () {
    throw failure(name);
  };

async function fetch() {
  throw failure("fetch");
}

return { failure, fetch, WebSocket: constructorOf("WebSocket"), XMLHttpRequest: constructorOf("XMLHttpRequest") };
