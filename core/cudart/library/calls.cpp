// A library is linked as a program, with this in place of its main.

#include <dlfcn.h>

#include <cstdio>

#include "core/cudart/library/connection.h"

namespace assay::cudart {

/// Calls whichever of the library's functions assay asks for, until it is killed.
ASSAY_EXPORT int __wrap_main() {
  for (AwaitCall ending;;) {
    std::fflush(nullptr);
    Invocation invocation;
    ask("", ending, &invocation, {});
    const auto thunk =
        reinterpret_cast<Thunk>(dlsym(RTLD_DEFAULT, (kThunkPrefix + invocation.function).c_str()));
    ending = {};
    if (const char* exception = thunk(invocation.words.data(), &ending.result))
      ending.exception = exception;
  }
}

}  // namespace assay::cudart
