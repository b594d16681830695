"""The guest as the host sees it: the step loop, the protocol, wasmtime and the compile cache."""
