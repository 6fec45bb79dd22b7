#pragma once

#include <kinet/kernels/maths/views.h>

// A row kernel is written once for both backends. It has
//
//   int64_t rows() const;
//   template <class Lanes> KINET_HOST_DEVICE void row(int64_t index, Lanes lanes) const;
//
// and on a GPU each row gets a warp or another group of threads, on the CPU a thread with its vectors. All lanes run
// `row`, and meet in these:
//
//   lanes.each(n, body)                 calls body(i) for each i below n. The calls are independent.
//   lanes.share(n, body)                the same, but a lane's calls may add to its own variables
//   lanes.share_square(n, body)         the same with body(i, j), for each i and j below n
//   lanes.total(value)                  the sum of such a variable over the lanes
//   lanes.sum(n, term), lanes.max(...)  of term(i), known to every lane
//   lanes.view(activations)             gives them the accessors of `Pixels`, whatever their type
//   lanes.leads()                       true in one lane
//   lanes.add(p, v), lanes.raise(p, v)  *p += v, and *p = max(*p, v), where other rows of the same image may write
//
// kernels/cpu/support/rows-inl.h and kernels/cuda/rows.cuh run them. Where a GPU does better with 128-bit accesses, it
// has a kernel of its own, and `row` is the CPU's alone.
