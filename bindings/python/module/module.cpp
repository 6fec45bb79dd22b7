#include <kinet/bindings/python/module/module.h>

namespace kinet::python {
namespace {

// A message may quote a path, whose bytes need not be UTF-8.
void raise(const char* kind, const Error& error) {
  const nb::object message = nb::steal(PyUnicode_DecodeFSDefault(error.what()));
  PyErr_SetObject(nb::module_::import_("kinet._errors").attr(kind).ptr(), message.ptr());
}

void translate(const std::exception_ptr& thrown, void* /*unused*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const UsageError& error) {
    raise("UsageError", error);
  } catch (const OutOfMemory& error) {
    raise("OutOfMemory", error);
  } catch (const NonFinite& error) {
    raise("NonFinite", error);
  } catch (const Error& error) {
    raise("Error", error);
  }
}

}  // namespace
}  // namespace kinet::python

NB_MODULE(_native, module) {  // NOLINT(performance-unnecessary-value-param)
  using namespace kinet::python;
  nb::set_leak_warnings(false);  // A model may live until the interpreter ends.
  nb::register_exception_translator(translate);
  module.attr("version") = KINET_VERSION;
  module.attr("default_scene_threshold") = kinet::default_scene_threshold;
  add_arrays(module);
  add_models(module);
  add_files(module);
}
