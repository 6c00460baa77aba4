#include "core/codegen/libdevice.h"

#ifdef ASSAY_LIBDEVICE
// Embedded, so that the binary needs only the driver where it runs.
asm(".pushsection .rodata\n"
    ".balign 16\n"
    "assay_libdevice_begin:\n"
    ".incbin \"" ASSAY_LIBDEVICE
    "\"\n"
    "assay_libdevice_end:\n"
    ".popsection");
extern "C" const char assay_libdevice_begin;
extern "C" const char assay_libdevice_end;
#endif

namespace assay::codegen {

std::string_view libdevice_bitcode() {
#ifdef ASSAY_LIBDEVICE
  return {&assay_libdevice_begin, &assay_libdevice_end};
#else
  return {};
#endif
}

}  // namespace assay::codegen
