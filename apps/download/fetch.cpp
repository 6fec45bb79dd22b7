#include <kinet/apps/download/remote.h>
#include <kinet/apps/fetch_weights.h>
#include <kinet/core/base/environment.h>
#include <kinet/core/base/parse.h>
#include <kinet/inference/weights/bundled.h>
#include <kinet/models/catalogue.h>

#include <array>

namespace kinet::apps {
namespace {

// PTLFlow's files are called NAME-DIGEST.ckpt.
constexpr std::array<std::pair<std::string_view, const char*>, 9> ptlflow_files{{{"rpknet-chairs", "a705b345"},
                                                                                 {"rpknet-things", "f79b0d81"},
                                                                                 {"rpknet-sintel", "e7cc969e"},
                                                                                 {"rpknet-kitti", "39504eb4"},
                                                                                 {"neuflow-things", "c402aa7a"},
                                                                                 {"neuflow-sintel", "0d969ea2"},
                                                                                 {"neuflow2-things", "6ed47437"},
                                                                                 {"neuflow2-sintel", "15c625f8"},
                                                                                 {"neuflow2-mixed", "acac1a70"}}};

constexpr std::string_view imagenet_dla = "dla34-imagenet";

// A word such as rpknet-spring is more likely a wrong name than a missing file.
void refuse_unpublished(const std::string& word) {
  std::vector<std::string_view> alike;
  for (const auto& entry : ptlflow_files) {
    if (entry.first.starts_with(split(word, '-').front() + "-")) alike.push_back(entry.first);
  }
  if (word.starts_with("dla34") || word.starts_with("dla-")) alike.push_back(imagenet_dla);
  if (!alike.empty() && word.find_first_of("./") == std::string::npos)
    fail("cannot read ", word,
         ": there is no such file, and no weights are published under that name. Give a path, or one of ", join(alike),
         ".");
}

}  // namespace

std::optional<Remote> published_file(const std::string& name) {
  for (const auto& [weights, digest] : ptlflow_files) {
    if (name != text(weights, "-", digest, ".ckpt")) continue;
    return Remote{
        .sha256 = digest,
        .terms = name.starts_with("rpknet")
                     ? "These weights are for academic and research use only."
                     : "Their authors state no terms for these weights, and the training sets have their own."};
  }
  return std::nullopt;
}

Path fetch_weights(const std::string& word) {
  if (is_file(word) || is_folder(word)) return word;
  const std::string lower = lower_case(word);
  if (word.starts_with("hf:") || lower.starts_with("https://") || lower.starts_with("http://")) return download(word);
  for (const auto& [name, digest] : ptlflow_files) {
    if (lower == name) return download(text(env::weights_url(), name, "-", digest, ".ckpt"));
  }
  if (lower == imagenet_dla) return download("hf:timm/dla34.in1k/model.safetensors");
  if (const ModelInfo* model = model_typed_as(word); model != nullptr && model->has_bundled_weights)
    return bundled_weights(word);
  refuse_unpublished(word);
  return word;
}

}  // namespace kinet::apps
