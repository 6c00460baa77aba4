#pragma once

#include <memory>
#include <string>
#include <string_view>
#include "core/device/compiler.h"

namespace assay::codegen {

/// An object file linked into this process, until it is destroyed. Throws BuildError.
class LoadedObject final : public LinkedObject {
 public:
  explicit LoadedObject(std::string_view object);
  LoadedObject(const LoadedObject&) = delete;
  LoadedObject& operator=(const LoadedObject&) = delete;
  ~LoadedObject() override;

  void* symbol(const std::string& name) const override;

 private:
  class Library;
  std::unique_ptr<Library> library_;
};

}  // namespace assay::codegen
