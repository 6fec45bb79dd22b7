#pragma once

#include <kinet/autograd/ops/attention.h>
#include <kinet/layers/conv.h>

// Layers for transformers, with the parameters' names of PyTorch's.
namespace kinet {

/// `nn.Embedding`. Its weight starts uniform, with a variance of 1.
class KINET_API Embedding {
 public:
  Embedding(const Scope& scope, int rows, int width);
  Tensor operator()(const Traced& indices) const;

 private:
  LayerName name_;
  Tensor weight_;
};

/// `nn.MultiheadAttention` with `batch_first=True`. Its mask is that of `scaled_dot_product_attention`.
class KINET_API MultiheadAttention {
 public:
  MultiheadAttention(const Scope& scope, int width, int heads);
  Tensor operator()(const Traced& query, const Tensor& key, const Tensor& value,
                    const AttentionOptions& options = {}) const;

 private:
  LayerName name_;
  int heads_;
  Tensor weight_;
  Tensor bias_;
  Linear out_;
};

}  // namespace kinet
