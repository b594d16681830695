"""What `sysconfig` reads. The one that CPython's build writes holds the paths of the machine that built it."""

build_time_vars = {"TZPATH": "", "EXT_SUFFIX": ".so", "MACHDEP": "wasi", "Py_DEBUG": 0, "Py_GIL_DISABLED": 0}
