// The module's two exports, and `_system`, through which lib/ makes its own requests.
#define Py_BUILD_CORE_MODULE
#include <Python.h>
#include <internal/pycore_frame.h>
#include <locale.h>
#include <marshal.h>

#include "host.h"

// The build makes both: lib/library.py compiled, and the modules that it imports from.
static const unsigned char BOOT[] = {
#embed "boot.bin"
};
static const unsigned char LIBRARY[] = {
#embed "library.bin"
};

static PyObject *serve;

size_t current_place(void) {
    PyThreadState *thread = PyThreadState_GetUnchecked();
    size_t place = 0;
    // The callers count too, since a script may read the clock through one function of its own, or of the library's.
    _PyInterpreterFrame *frame = thread ? thread->current_frame : NULL;
    for (int depth = 0; frame && depth < 4; depth++, frame = frame->previous) place = 31 * place + (size_t)frame->instr_ptr;
    return place;
}

static PyObject *answered(int64_t result) {
    if (result < 0) return PyErr_SetFromErrno(PyExc_OSError);
    return Py_BuildValue("Ly#", result, answer, (Py_ssize_t)answer_size);
}

static PyObject *system_ask(PyObject *module, PyObject *arguments) {
    Request request = {0};
    int64_t *numbers = request.numbers;
    if (!PyArg_ParseTuple(arguments, "s|y#LLL", &request.name, &request.data, &request.size, numbers, numbers + 1,
                          numbers + 2))
        return NULL;
    return answered(ask_for(request));
}

static PyObject *system_set_clock(PyObject *module, PyObject *unused) {
    set_clock();
    Py_RETURN_NONE;
}

static PyObject *system_open_files(PyObject *module, PyObject *unused) { return PyLong_FromLong(open_files); }

static PyObject *system_library(PyObject *module, PyObject *unused) {
    return PyMemoryView_FromMemory((char *)LIBRARY, sizeof LIBRARY, PyBUF_READ);
}

static PyObject *system_immortalise(PyObject *module, PyObject *object) {
    bool is_new = !_Py_IsImmortal(object);
    object->ob_refcnt = _Py_IMMORTAL_REFCNT;
    return PyBool_FromLong(is_new);
}

static PyObject *await_result;

static PyObject *awaited(PyObject *value) { return PyObject_CallOneArg(await_result, value); }

// Only the slot is filled, so that `inspect.isawaitable` and `hasattr` still answer as they do everywhere.
static PyObject *system_make_awaitable(PyObject *module, PyObject *arguments) {
    static PyAsyncMethods methods = {.am_await = awaited};
    PyObject *types;
    if (!PyArg_ParseTuple(arguments, "O!O", &PyTuple_Type, &types, &await_result)) return NULL;
    Py_INCREF(await_result);
    for (Py_ssize_t at = 0; at < PyTuple_GET_SIZE(types); at++)
        ((PyTypeObject *)PyTuple_GET_ITEM(types, at))->tp_as_async = &methods;
    Py_RETURN_NONE;
}

static PyMethodDef FUNCTIONS[] = {
    {"immortalise", system_immortalise, METH_O, "Stops counting an object's references. False if that was so already."},
    {"ask", system_ask, METH_VARARGS, "ask(name, data=b'', *numbers) gives the answer's number and its bytes."},
    {"make_awaitable", system_make_awaitable, METH_VARARGS, "Makes a function the `__await__` of these built-in types."},
    {"set_clock", system_set_clock, METH_NOARGS, "Sets the clock to the time of the last answer."},
    {"open_files", system_open_files, METH_NOARGS, "How many files are open besides the standard three."},
    {"library", system_library, METH_NOARGS, "The packed library."},
    {NULL},
};

static PyObject *system_module(void) {
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "_system", .m_methods = FUNCTIONS};
    return PyModuleDef_Init(&definition);
}

static PyStatus start(void) {
    setlocale(LC_CTYPE, "C.UTF-8");
    PyPreConfig early;
    PyPreConfig_InitIsolatedConfig(&early);
    early.utf8_mode = 1;
    PyStatus status = Py_PreInitialize(&early);
    if (PyStatus_Exception(status)) return status;
    PyImport_AppendInittab("_system", system_module);

    PyConfig config;
    PyConfig_InitIsolatedConfig(&config);
    config.site_import = config.write_bytecode = config.safe_path = config.isolated = 0;
    config.use_hash_seed = config.module_search_paths_set = 1;
    PyConfig_SetString(&config, &config.home, L"/usr");
    PyConfig_SetString(&config, &config.executable, L"/usr/bin/python3");
    // The second half of starting imports `encodings`, so the library's importer is installed between the two.
    config._init_main = 0;
    if (PyStatus_Exception(status = Py_InitializeFromConfig(&config))) return status;
    PyObject *boot = PyMarshal_ReadObjectFromString((const char *)BOOT, sizeof BOOT);
    PyObject *names = PyModule_GetDict(PyImport_AddModule("_library"));
    if (!boot || !PyEval_EvalCode(boot, names, names)) return PyStatus_Error("the importer failed");
    if (PyStatus_Exception(status = _Py_InitializeMain())) return status;

    PyObject *image = PyImport_ImportModule("_amla.image");
    return image && (serve = PyObject_CallMethod(image, "prepare", NULL)) ? status : PyStatus_Error("lib/ failed");
}

// Takes the gaps between the image's small objects, so that an instance's own stand together on few pages. CPython
// gives out a fresh pool's blocks in a row, and only when no pool has a gap left.
static void fill_gaps(void) {
    for (size_t size = 8; size <= 512; size += 8) {
        char *last = NULL;
        for (size_t in_a_row = 0; in_a_row < 3072;) {
            char *block = PyObject_Calloc(1, size);
            in_a_row = block == last + size ? in_a_row + size : 0;
            last = block;
        }
    }
}

// Runs once, at build time. What it leaves in memory is every interpreter's starting image.
__attribute__((export_name("initialise"))) void initialise(void) {
    PyStatus status = start();
    if (!PyStatus_Exception(status)) return fill_gaps();
    fprintf(stderr, "%s\n", status.err_msg);
    if (PyThreadState_GetUnchecked() && PyErr_Occurred()) PyErr_Print();
}

// The first job is in the inbox. This never returns: the host discards the instance while it waits for the next.
__attribute__((export_name("run"))) void run(void) {
    is_live = true;
    PyObject *job = answered(take_answer());
    if (job) PyObject_CallObject(serve, job);
    __builtin_trap();
}
