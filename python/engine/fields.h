#pragma once

// Reads the attributes of Python objects.

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/function.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/set.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "core/base/dtype.h"

namespace assay::python {

namespace nb = nanobind;

template <class Value>
Value field(nb::handle object, const char* name) {
  return nb::cast<Value>(object.attr(name));
}

inline DType dtype_named(std::string_view name) { return parse_dtype(name).value(); }

/// A tensor's bytes, as they cross by DLPack.
using Bytes = nb::ndarray<uint8_t, nb::ndim<1>, nb::c_contig, nb::device::cpu>;

inline std::span<std::byte> bytes_in(const Bytes& bytes) {
  return std::as_writable_bytes(std::span(bytes.data(), bytes.size()));
}

/// The least and the greatest value of an integer draw.
using Ends = std::optional<std::pair<int64_t, int64_t>>;

}  // namespace assay::python
