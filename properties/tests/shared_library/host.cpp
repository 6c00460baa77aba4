// A program that knows nothing of assay, and so could not serve as its worker.

#include <dlfcn.h>

#include <iostream>

int main(int argc, char** argv) {
  if (argc != 4) {
    std::cerr << "Usage: host LIBRARY MANIFEST WORKER\n";
    return 2;
  }
  void* library = dlopen(argv[1], RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) {
    std::cerr << dlerror() << '\n';
    return 2;
  }
  using PrintVerdict = void (*)(const char*, const char*);
  reinterpret_cast<PrintVerdict>(dlsym(library, "print_verdict"))(argv[2], argv[3]);
}
