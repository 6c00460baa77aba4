#include "core/device/cpu/library_function.h"

#include <dlfcn.h>
#include <ffi.h>

#include "core/base/error.h"

namespace assay {
namespace {

ffi_type* c_type_of(const ir::Parameter& parameter) {
  if (parameter.is_buffer) return &ffi_type_pointer;
  switch (parameter.dtype) {
    case DType::f32: return &ffi_type_float;
    case DType::f64: return &ffi_type_double;
    case DType::i32: return &ffi_type_sint32;
    default: return &ffi_type_sint64;
  }
}

class LibraryFunction final : public LoadedKernel {
 public:
  // The library stays open: few that start threads or hold GPU handles survive being closed.
  explicit LibraryFunction(const Artifact& artifact) : LoadedKernel(artifact) {
    void* library = dlopen(artifact.payload.c_str(), RTLD_NOW);
    if (!library) throw BuildError("{}", dlerror());
    function_ = reinterpret_cast<void (*)()>(dlsym(library, artifact.entry_name.c_str()));
    if (!function_) {
      throw BuildError("{} has no function {:?}; in C++ it must be extern \"C\"", artifact.payload,
                       artifact.entry_name);
    }
    for (const ir::Parameter& parameter : artifact.parameters)
      types_.push_back(c_type_of(parameter));
    if (ffi_prep_cif(&call_, FFI_DEFAULT_ABI, types_.size(), &ffi_type_void, types_.data()) !=
        FFI_OK) {
      throw BuildError("cannot call {} with these arguments", artifact.entry_name);
    }
  }

 private:
  void run(const Launch& /*launch*/, Arguments arguments) const override {
    std::vector<void*> addresses = addresses_of(arguments);
    ffi_call(&call_, function_, nullptr, addresses.data());
  }

  void (*function_)() = nullptr;
  std::vector<ffi_type*> types_;
  mutable ffi_cif call_{};
};

}  // namespace

std::unique_ptr<LoadedKernel> load_library_function(const Artifact& artifact) {
  return std::make_unique<LibraryFunction>(artifact);
}

}  // namespace assay
