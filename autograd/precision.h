#pragma once

#include <kinet/core/base/api.h>
#include <kinet/core/tensor.h>

#include <vector>

// Running a network in 16 bits. An op's result has the type of its inputs, so a network chooses by converting its
// images with `to_activations`, and by asking the convolutions that give flow, offsets or its results for float32.
// Inside every kernel the arithmetic is float32. These stay float32 in memory too, and ops widen them if they are given
// otherwise:
//
//   flow, offsets, masks and other positions      a 4K frame needs more than the 11 bits of float16
//   a norm's statistics; correlations; losses     they are sums of many terms
//   parameters, their gradients and moments       small updates would be rounded away

namespace kinet {

/// float16 or bfloat16 on a GPU's stream of that precision, and otherwise float32.
KINET_API DType activation_type(const Stream& stream);

/// `x` in the activation type of its stream. It is `x` itself if it has that.
KINET_API Tensor to_activations(const Tensor& x);
/// A dense float32 copy of a float16 or bfloat16 tensor. Any other, or an undefined one, is returned as it is.
KINET_API Tensor to_float32(const Tensor& x);
/// Joins the channels of images of any floating types, in the activation type of their stream.
KINET_API Tensor concat_activations(const std::vector<Tensor>& parts, SourceLine where = SourceLine::here());

/// An uninitialised tensor, laid out as ops lay out their results. With 16 bits on a GPU, that is a slice of a storage
/// whose last axis is padded to a multiple of eight, so that kernels can use 128-bit accesses.
KINET_API Tensor empty_padded(const Shape& shape, const Stream& stream, DType dtype);

}  // namespace kinet
