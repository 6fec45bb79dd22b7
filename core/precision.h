#pragma once

#include <kinet/core/stream.h>

#include <string>

// Choosing a precision for a device.
namespace kinet {

/// What `device` computes in when it is asked for `wanted`: the CPU has fp32 and perhaps bf16, and tf32 needs sm_80.
Precision usable_precision(Precision wanted, Device device);

/// Reads a precision's name, or "auto", which is `on_gpu` or `on_cpu` where the device has that.
Precision choose_precision(std::string_view name, Device device, Precision on_gpu, Precision on_cpu = Precision::fp32);

/// A sentence for people if `device` ignores `precision`, and otherwise nothing.
std::string precision_notice(Precision precision, Device device);

}  // namespace kinet
