#pragma once

#include <memory>
#include <string>
#include <string_view>

namespace assay::codegen {

/// An object file linked into this process, until it is destroyed. Throws BuildError.
class LoadedObject {
 public:
  explicit LoadedObject(std::string_view object);
  LoadedObject(const LoadedObject&) = delete;
  LoadedObject& operator=(const LoadedObject&) = delete;
  ~LoadedObject();

  void* symbol(const std::string& name) const;

 private:
  class Library;
  std::unique_ptr<Library> library_;
};

}  // namespace assay::codegen
