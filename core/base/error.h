#pragma once

#include <fmt/format.h>

#include <stdexcept>
#include <utility>

namespace assay {

/// A failure whose message is written for the user. Any other exception is a bug in assay.
class Error : public std::runtime_error {
 public:
  template <class... Args>
  explicit Error(fmt::format_string<Args...> format, Args&&... args)
      : std::runtime_error(fmt::format(format, std::forward<Args>(args)...)) {}
};

/// A flag, file or request is wrong.
class InputError : public Error {
 public:
  using Error::Error;
};

/// A kernel is ill-formed, over a limit, or could not be compiled.
class BuildError : public Error {
 public:
  using Error::Error;
};

/// A launch was refused before anything ran.
class LaunchError : public Error {
 public:
  using Error::Error;
};

/// A device failed while it ran something.
class DeviceError : public Error {
 public:
  using Error::Error;
};

/// An access was not aligned to its width.
class AlignmentError : public DeviceError {
 public:
  using DeviceError::DeviceError;
};

/// A run outlasted its time limit.
class TimeoutError : public DeviceError {
 public:
  using DeviceError::DeviceError;
};

/// The question is sound but cannot be answered here: no such back end, nothing matched.
class Unavailable : public Error {
 public:
  using Error::Error;
};

/// The machine has failed, through no fault of a kernel's, and this process can no longer use the
/// device.
class DeviceLost : public Unavailable {
 public:
  using Unavailable::Unavailable;
};

}  // namespace assay
