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

/// The least and the greatest value of an integer draw.
using Ends = std::optional<std::pair<int64_t, int64_t>>;

}  // namespace assay::python
