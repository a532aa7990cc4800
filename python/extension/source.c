/* Modules of kernels, their functions, and signatures. treadle._kernels gives them classes. */
#include "core.h"

#define MODULE_CAPSULE "treadle.module"
#define FUNCTION_CAPSULE "treadle.function"

tdl_module *module_from_python(PyObject *object) {
    return PyCapsule_GetPointer(object, MODULE_CAPSULE);
}

tdl_function *function_from_python(PyObject *object) {
    return PyCapsule_GetPointer(object, FUNCTION_CAPSULE);
}

static void free_module(PyObject *capsule) {
    tdl_module *module = module_from_python(capsule);
    PyThreadState *released = gil_release(false);
    tdl_module_free(module);
    gil_acquire(released);
}

/* open_module(name, source), or open_module(path, None) to read the file. The first is bytes. */
static PyObject *open_module(PyObject *Py_UNUSED(module), PyObject *arguments) {
    const char *name = NULL;
    const char *source = NULL;
    if (!PyArg_ParseTuple(arguments, "yz", &name, &source)) {
        return NULL;
    }
    PyThreadState *released = gil_release(true);
    tdl_module *opened = source ? tdl_module_parse(name, source) : tdl_module_load(name);
    gil_acquire(released);
    if (!opened) {
        return raise_library_error();
    }
    PyObject *capsule = PyCapsule_New(opened, MODULE_CAPSULE, free_module);
    if (!capsule) {
        tdl_module_free(opened);
    }
    return capsule;
}

static PyObject *member_counts(PyObject *Py_UNUSED(module), PyObject *capsule) {
    const tdl_module *opened = module_from_python(capsule);
    return opened ? Py_BuildValue("ii", tdl_module_kernel_count(opened),
                                  tdl_module_function_count(opened))
                  : NULL;
}

static PyObject *describe_type(const tdl_signature *signature, int index) {
    return PyUnicode_FromString(tdl_signature_type_name(signature, index));
}

static PyObject *describe_extent(const tdl_signature *signature, int index) {
    return PyUnicode_FromString(tdl_signature_extent_name(signature, index));
}

static PyObject *describe_parameter(const tdl_signature *signature, int index) {
    return Py_BuildValue("sNN", tdl_parameter_name(signature, index),
                         PyBool_FromLong(tdl_parameter_has_default(signature, index)),
                         PyBool_FromLong(tdl_parameter_is_writable(signature, index)));
}

static PyObject *describe_each(const tdl_signature *signature, int count,
                               PyObject *(*describe)(const tdl_signature *, int)) {
    PyObject *tuple = PyTuple_New(count);
    for (int index = 0; tuple && index < count; index++) {
        PyObject *item = describe(signature, index);
        if (!item || PyTuple_SetItem(tuple, index, item) != 0) {
            Py_CLEAR(tuple);
        }
    }
    return tuple;
}

PyObject *signature_to_python(const tdl_signature *signature) {
    if (!signature) {
        return raise_library_error();
    }
    return Py_BuildValue(
        "ssNNNN", tdl_signature_name(signature), tdl_signature_text(signature),
        PyBool_FromLong(tdl_signature_is_raw(signature)),
        describe_each(signature, tdl_signature_type_count(signature), describe_type),
        describe_each(signature, tdl_signature_extent_count(signature), describe_extent),
        describe_each(signature, tdl_signature_parameter_count(signature), describe_parameter));
}

static void release_owner(PyObject *capsule) {
    Py_XDECREF((PyObject *)PyCapsule_GetContext(capsule));
}

/* function_at(module, index) gives a capsule, which keeps the module alive, and the signature. */
static PyObject *function_at(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PyObject *owner = NULL;
    int index = 0;
    if (!PyArg_ParseTuple(arguments, "Oi", &owner, &index) || !module_from_python(owner)) {
        return NULL;
    }
    tdl_function *function = tdl_module_function_at(module_from_python(owner), index);
    if (!function) {
        return raise_library_error();
    }
    PyObject *capsule = PyCapsule_New(function, FUNCTION_CAPSULE, release_owner);
    if (!capsule) {
        return NULL;
    }
    PyCapsule_SetContext(capsule, Py_NewRef(owner));
    return Py_BuildValue("NN", capsule, signature_to_python(tdl_function_signature(function)));
}

bool source_register(PyObject *module) {
    static PyMethodDef functions[] = {{"open_module", open_module, METH_VARARGS, NULL},
                                      {"member_counts", member_counts, METH_O, NULL},
                                      {"function_at", function_at, METH_VARARGS, NULL},
                                      {NULL, NULL, 0, NULL}};
    return PyModule_AddFunctions(module, functions) == 0;
}
