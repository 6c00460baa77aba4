#include "core/codegen/loaded_object.h"

#include <llvm/ExecutionEngine/Orc/LLJIT.h>
#include <sleef.h>

#include <mutex>

#include "core/base/error.h"
#include "core/codegen/llvm_setup.h"

namespace assay::codegen {
namespace {

void check(llvm::Error error) {
  if (error) throw BuildError("cannot load compiled code: {}", toString(std::move(error)));
}

template <class T>
T take(llvm::Expected<T> expected) {
  check(expected.takeError());
  return std::forward<T>(*expected);
}

/// Only generated code calls SLEEF, so without this the linker would drop it.
[[gnu::used, gnu::retain]] constexpr auto kKeepsSleef = &Sleef_sin_u10;

/// Finds SLEEF and the C runtime among this process's own symbols.
std::shared_ptr<llvm::orc::LLJIT> shared_jit() {
  static const std::shared_ptr<llvm::orc::LLJIT> jit = [] {
    initialize_llvm();
    return take(
        llvm::orc::LLJITBuilder().setPlatformSetUp(llvm::orc::setUpInactivePlatform).create());
  }();
  return jit;
}

/// Held for each use of it. ORC runs one thread's pending links on whichever thread next looks a
/// symbol up, and that thread may still be at work on an object when its owner removes it.
std::mutex jit_mutex;

std::string unique_name() {
  static uint64_t count = 0;
  return std::to_string(count++);
}

}  // namespace

/// Each object has its own, since many kernels share a name.
class LoadedObject::Library {
 public:
  Library() : jit(shared_jit()) {
    const std::scoped_lock lock(jit_mutex);
    dylib = &take(jit->createJITDylib(unique_name()));
  }
  Library(const Library&) = delete;
  Library& operator=(const Library&) = delete;
  ~Library() {
    const std::scoped_lock lock(jit_mutex);
    consumeError(jit->getExecutionSession().removeJITDylib(*dylib));
  }

  std::shared_ptr<llvm::orc::LLJIT> jit;
  llvm::orc::JITDylib* dylib = nullptr;
};

LoadedObject::LoadedObject(std::string_view object) : library_(std::make_unique<Library>()) {
  const std::scoped_lock lock(jit_mutex);
  check(
      library_->jit->addObjectFile(*library_->dylib, llvm::MemoryBuffer::getMemBufferCopy(object)));
}

LoadedObject::~LoadedObject() = default;

void* LoadedObject::symbol(const std::string& name) const {
  const std::scoped_lock lock(jit_mutex);
  return take(library_->jit->lookup(*library_->dylib, name)).toPtr<void*>();
}

}  // namespace assay::codegen
