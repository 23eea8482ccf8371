/* Registers each function of a Python file under its own name, with tensors as NumPy arrays:
 *     relaxd --plugin python.so=functions.py
 *
 * Tensors are copied both ways, as Python code may keep an array after its call has ended. */
#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <dlfcn.h>
#include <relax/external.h>
#include <relax/limits.h>
#include <stdbool.h>

static PyObject *numpy;

static const struct {
    const char *name;
    DLDataType dtype;
} dtypes[] = {
    {"bool", {RX_DL_BOOL, 8, 1}},
    {"int8", {kDLInt, 8, 1}},
    {"int16", {kDLInt, 16, 1}},
    {"int32", {kDLInt, 32, 1}},
    {"int64", {kDLInt, 64, 1}},
    {"uint8", {kDLUInt, 8, 1}},
    {"uint16", {kDLUInt, 16, 1}},
    {"uint32", {kDLUInt, 32, 1}},
    {"uint64", {kDLUInt, 64, 1}},
    {"float16", {kDLFloat, 16, 1}},
    {"float32", {kDLFloat, 32, 1}},
    {"float64", {kDLFloat, 64, 1}},
    {"bfloat16", {kDLBfloat, 16, 1}}, /* NumPy knows it once ml_dtypes is imported */
    {NULL},
};

static size_t bytes_of(const DLTensor *tensor) {
    size_t size = tensor->dtype.bits / 8;
    for (int axis = 0; axis < tensor->ndim; axis++)
        size *= (size_t)tensor->shape[axis];
    return size;
}

/* ---- To Python. Each gives a new reference, or NULL with an exception set. ---- */

static PyObject *to_python(const rx_any *value);

static PyObject *to_tuple(const rx_any *value) {
    PyObject *tuple = PyTuple_New((Py_ssize_t)value->count);
    for (size_t i = 0; tuple && i < value->count; i++) {
        PyObject *field = value->kind == RX_ANY_SHAPE ? PyLong_FromLongLong(value->shape[i])
                                                      : to_python(&value->fields[i]);
        if (!field || PyTuple_SetItem(tuple, (Py_ssize_t)i, field) != 0)
            Py_CLEAR(tuple);
    }
    return tuple;
}

static PyObject *to_array(const DLTensor *tensor) {
    size_t i = 0;
    while (dtypes[i].name && memcmp(&dtypes[i].dtype, &tensor->dtype, sizeof(DLDataType)) != 0)
        i++;
    if (!dtypes[i].name)
        return PyErr_Format(PyExc_TypeError, "NumPy lacks the dtype of an argument");
    PyObject *shape =
        to_tuple(&(rx_any){RX_ANY_SHAPE, (size_t)tensor->ndim, .shape = tensor->shape});
    PyObject *data = PyByteArray_FromStringAndSize(tensor->data, (Py_ssize_t)bytes_of(tensor));
    PyObject *array =
        shape && data ? PyObject_CallMethod(numpy, "ndarray", "OsO", shape, dtypes[i].name, data)
                      : NULL;
    Py_XDECREF(shape);
    Py_XDECREF(data);
    return array;
}

static PyObject *to_python(const rx_any *value) {
    switch (value->kind) {
    case RX_ANY_TENSOR:
        return to_array(value->tensor);
    case RX_ANY_INT:
        return PyLong_FromLongLong(value->integer);
    case RX_ANY_FLOAT:
        return PyFloat_FromDouble(value->real);
    case RX_ANY_STRING:
        return PyUnicode_FromString(value->string);
    case RX_ANY_SHAPE:
    case RX_ANY_TUPLE:
        return to_tuple(value);
    default:
        Py_RETURN_NONE;
    }
}

/* ---- From Python. False means that an exception is set, or that the context knows why. ---- */

static bool refuse(const char *reason) {
    PyErr_SetString(PyExc_TypeError, reason);
    return false;
}

static bool dtype_of(PyObject *array, DLDataType *out) {
    PyObject *dtype = PyObject_GetAttrString(array, "dtype");
    /* Another byte order prints as ">f4", and so has no name here. */
    PyObject *name = dtype ? PyObject_Str(dtype) : NULL;
    size_t i = 0;
    while (name && dtypes[i].name && PyUnicode_CompareWithASCIIString(name, dtypes[i].name) != 0)
        i++;
    bool known = name && dtypes[i].name;
    if (name && !known)
        PyErr_Format(PyExc_TypeError, "a result cannot have the dtype %U", name);
    *out = dtypes[i].dtype;
    Py_XDECREF(name);
    Py_XDECREF(dtype);
    return known;
}

static bool from_array(rx_context *context, PyObject *array, rx_any *out) {
    DLDataType dtype;
    Py_buffer view;
    if (!dtype_of(array, &dtype) || PyObject_GetBuffer(array, &view, PyBUF_STRIDES) != 0)
        return false;
    int64_t shape[PyBUF_MAX_NDIM];
    for (int axis = 0; axis < view.ndim && axis < PyBUF_MAX_NDIM; axis++)
        shape[axis] = view.shape[axis];
    const DLTensor *tensor = rx_new_tensor(context, dtype, view.ndim, shape);
    bool copied = tensor && PyBuffer_ToContiguous(tensor->data, &view, (Py_ssize_t)bytes_of(tensor),
                                                  'C') == 0;
    PyBuffer_Release(&view);
    *out = (rx_any){RX_ANY_TENSOR, .tensor = tensor};
    return copied;
}

static bool from_string(rx_context *context, PyObject *object, rx_any *out) {
    Py_ssize_t length;
    const char *text = PyUnicode_AsUTF8AndSize(object, &length);
    char *copy = text ? rx_allocate(context, (size_t)length + 1) : NULL;
    if (copy)
        *out = (rx_any){RX_ANY_STRING, .string = memcpy(copy, text, (size_t)length + 1)};
    return copy != NULL;
}

static bool from_python(rx_context *context, PyObject *object, int depth, rx_any *out);

static bool from_sequence(rx_context *context, PyObject *object, int depth, rx_any *out) {
    if (depth == RX_MAX_NESTING)
        return refuse("a result is nested too deeply");
    PyObject *tuple = PySequence_Tuple(object);
    size_t count = tuple ? (size_t)PyTuple_Size(tuple) : 0;
    rx_any *fields = tuple ? rx_allocate(context, count * sizeof *fields) : NULL;
    bool converted = fields != NULL;
    for (size_t i = 0; converted && i < count; i++)
        converted =
            from_python(context, PyTuple_GetItem(tuple, (Py_ssize_t)i), depth + 1, &fields[i]);
    Py_XDECREF(tuple);
    *out = (rx_any){RX_ANY_TUPLE, count, .fields = fields};
    return converted;
}

static bool from_python(rx_context *context, PyObject *object, int depth, rx_any *out) {
    /* This comes first, as a NumPy scalar may be a float too. */
    if (PyObject_HasAttrString(object, "__array__")) {
        PyObject *array = PyObject_CallMethod(numpy, "asarray", "(O)", object);
        bool converted = array && from_array(context, array, out);
        Py_XDECREF(array);
        return converted;
    }
    if (PyTuple_Check(object) || PyList_Check(object))
        return from_sequence(context, object, depth, out);
    if (PyUnicode_Check(object))
        return from_string(context, object, out);
    if (PyLong_Check(object))
        *out = (rx_any){RX_ANY_INT, .integer = PyLong_AsLongLong(object)};
    else if (PyFloat_Check(object))
        *out = (rx_any){RX_ANY_FLOAT, .real = PyFloat_AsDouble(object)};
    else if (object != Py_None)
        return refuse("a result must be an array, a number, a string, a tuple or None");
    return !PyErr_Occurred();
}

/* Copies back the arrays that the call lets the function write to. */
static bool write_back(rx_context *context, PyObject *arguments) {
    for (Py_ssize_t i = 0; i < PyTuple_Size(arguments); i++) {
        if (!rx_is_writable(context, (size_t)i))
            continue;
        const DLTensor *tensor = rx_writable(context, (size_t)i);
        Py_buffer view;
        if (PyObject_GetBuffer(PyTuple_GetItem(arguments, i), &view, PyBUF_STRIDES) != 0)
            return false;
        bool copied = (size_t)view.len == bytes_of(tensor)
                          ? PyBuffer_ToContiguous(tensor->data, &view, view.len, 'C') == 0
                          : refuse("an array that is written in place must keep its size");
        PyBuffer_Release(&view);
        if (!copied)
            return false;
    }
    return true;
}

/* ---- Calls ---- */

/* Gives the pending exception as "ValueError: text", and clears it. */
static void describe_exception(char *out, size_t size) {
    PyObject *type, *value, *traceback;
    PyErr_Fetch(&type, &value, &traceback);
    PyErr_NormalizeException(&type, &value, &traceback);
    PyObject *text = value ? PyObject_Str(value) : NULL;
    const char *message = text ? PyUnicode_AsUTF8(text) : NULL;
    (void)snprintf(out, size, "%s: %s", type ? PyExceptionClass_Name(type) : "error",
                   message ? message : "");
    Py_XDECREF(text);
    Py_XDECREF(type);
    Py_XDECREF(value);
    Py_XDECREF(traceback);
    PyErr_Clear();
}

static rx_status call(void *function, rx_context *context, const rx_any *args, size_t count,
                      rx_any *out_result) {
    PyGILState_STATE state = PyGILState_Ensure();
    PyObject *arguments = to_tuple(&(rx_any){RX_ANY_TUPLE, count, .fields = args});
    PyObject *result = arguments ? PyObject_CallObject(function, arguments) : NULL;
    bool succeeded =
        result && write_back(context, arguments) && from_python(context, result, 0, out_result);
    if (PyErr_Occurred()) {
        char message[400];
        describe_exception(message, sizeof message);
        rx_fail_call(context, message);
    }
    Py_XDECREF(result);
    Py_XDECREF(arguments);
    PyGILState_Release(state);
    return succeeded ? RX_OK : RX_INVALID;
}

/* ---- Starting ---- */

/* What the file only imports, such as os.system, must not become callable by a request. */
static bool is_offered(const char *name, PyObject *value, const char *module_name) {
    if (*name == '_' || !PyFunction_Check(value))
        return false;
    PyObject *module = PyFunction_GetModule(value);
    return module && PyUnicode_Check(module) &&
           PyUnicode_CompareWithASCIIString(module, module_name) == 0;
}

/* The file's globals, and so its functions, are kept for the life of the process. */
static bool register_file(const char *path) {
    static const char module_name[] = "relax_functions";
    PyObject *module = PyImport_AddModule(module_name);
    PyObject *globals = module ? PyModule_GetDict(module) : NULL;
    PyObject *location = globals ? PyUnicode_DecodeFSDefault(path) : NULL;
    bool located = location && PyDict_SetItemString(globals, "__file__", location) == 0;
    Py_XDECREF(location);
    FILE *file = located ? fopen(path, "rb") : NULL;
    if (located && !file)
        PyErr_SetFromErrnoWithFilename(PyExc_OSError, path);
    PyObject *outcome = file ? PyRun_FileEx(file, path, Py_file_input, globals, globals, 1) : NULL;
    if (!outcome)
        return false;
    Py_DECREF(outcome);
    PyObject *key, *value;
    for (Py_ssize_t position = 0; PyDict_Next(globals, &position, &key, &value);) {
        const char *name = PyUnicode_AsUTF8(key);
        if (!name)
            return false;
        if (is_offered(name, value, module_name) &&
            rx_register_function(name, call, Py_NewRef(value)) != RX_OK) {
            PyErr_Format(PyExc_NameError, "an external function `%s` is registered already", name);
            return false;
        }
    }
    return true;
}

/* Extension modules expect to find the interpreter's symbols in the program. */
static bool expose_interpreter(void) {
    Dl_info library;
    return dladdr((void *)Py_InitializeEx, &library) &&
           dlopen(library.dli_fname, RTLD_NOW | RTLD_GLOBAL | RTLD_NOLOAD);
}

rx_status rx_plugin_init(const char *argument) {
    if (!*argument) {
        (void)fputs("name the Python file: --plugin python.so=FILE.py\n", stderr);
        return RX_INVALID;
    }
    if (!Py_IsInitialized()) {
        if (!expose_interpreter())
            return RX_INTERNAL;
        Py_InitializeEx(0);
        PyEval_SaveThread();
    }
    PyGILState_STATE state = PyGILState_Ensure();
    numpy = PyImport_ImportModule("numpy");
    bool started = numpy && register_file(argument);
    if (!started)
        PyErr_PrintEx(0);
    PyGILState_Release(state);
    return started ? RX_OK : RX_INVALID;
}
