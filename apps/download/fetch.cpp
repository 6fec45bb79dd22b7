#include <kinet/apps/download/hub.h>
#include <kinet/apps/fetch_weights.h>
#include <kinet/apps/progress.h>
#include <kinet/core/base/parse.h>

#include <algorithm>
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

std::optional<Remote> published(const std::string& word) {
  for (const auto& [name, digest] : ptlflow_files) {
    const std::string file = text(name, "-", digest, ".ckpt");
    if (lower_case(word) != name) continue;
    return Remote{
        server_of("KINET_WEIGHTS_URL", "https://github.com/hmorimitsu/ptlflow/releases/download/weights1") + file, file,
        digest,
        name.starts_with("rpknet")
            ? "These weights are for academic and research use only."
            : "Their authors state no terms for these weights, and the training sets have their own."};
  }
  return std::nullopt;
}

Remote at_url(const std::string& word) {
  const size_t hash = std::min(word.find('#'), word.size());
  Remote remote{.url = join(split(word.substr(0, hash), ' '), "%20"),
                .terms = "Check the terms for these weights with whoever published them."};
  remote.name = split(split(remote.url, '?').front(), '/').back();
  if (remote.name.find_first_not_of('.') == std::string::npos) remote.name = "weights";
  for (const auto& [name, digest] : ptlflow_files) {
    const Remote known = published(std::string(name)).value();
    if (known.name == remote.name) std::tie(remote.sha256, remote.terms) = std::pair(known.sha256, known.terms);
  }
  if (hash == word.size()) return remote;
  // A server never sees this part, so it can only be meant as a checksum.
  const std::string mark = lower_case(word.substr(hash, 8));
  remote.sha256 = lower_case(word.substr(hash + mark.size()));
  if ((mark != "#sha256=" && mark != "#sha256:") || remote.sha256.empty() || remote.sha256.size() > 64 ||
      remote.sha256.find_first_not_of("0123456789abcdef") != std::string::npos)
    fail<UsageError>("'", word.substr(hash),
                     "' is no checksum. End the address in #sha256= and its hexadecimal digits.");
  return remote;
}

// A word such as rpknet-spring is more likely a wrong name than a missing file.
void refuse_unpublished(const std::string& word) {
  std::vector<std::string_view> alike;
  for (const auto& entry : ptlflow_files) {
    if (entry.first.starts_with(split(word, '-').front() + "-")) alike.push_back(entry.first);
  }
  if (!alike.empty() && word.find_first_of("./") == std::string::npos)
    fail("cannot read ", word,
         ": there is no such file, and no weights are published under that name. Give a path, or one of ", join(alike),
         ".");
}

}  // namespace

std::string server_of(const char* variable, const char* usual) {
  const std::string server = environment(variable).empty() ? usual : environment(variable);
  return server.ends_with('/') ? server : server + "/";
}

std::string Remote::shown() const {
  std::string plain = split(url, '?').front();
  const size_t host = plain.find("//") + 2;
  const size_t at = plain.rfind('@', plain.find('/', host));
  return at == std::string::npos || at < host ? plain : plain.erase(host, at + 1 - host);
}

std::optional<Remote> remote_weights(const std::string& word) {
  if (word.starts_with("hf:")) return on_hub(word);
  if (lower_case(word).starts_with("https://") || lower_case(word).starts_with("http://")) return at_url(word);
  return published(word);
}

Path fetch_weights(const std::string& word) {
  if (is_file(word) || is_folder(word)) return word;
  const std::optional<Remote> remote = remote_weights(word);
  if (!remote) refuse_unpublished(word);
  if (!remote) return word;
  Console().notice(remote->terms);
  return download(*remote);
}

}  // namespace kinet::apps
