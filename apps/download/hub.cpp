#include <fmt/format.h>
#include <kinet/apps/download/hub.h>
#include <kinet/core/base/parse.h>

#include <algorithm>
#include <regex>

namespace kinet::apps {
namespace {

std::string variable_or(const char* name, const std::string& otherwise) {
  return environment(name).empty() ? otherwise : environment(name);
}

Path hub_home() {
  return variable_or("HF_HOME", variable_or("XDG_CACHE_HOME", environment("HOME") + "/.cache") + "/huggingface");
}

std::string url_part(const std::string& word) {
  std::string part;
  for (const unsigned char c : word) {
    const bool plain = (c < 128 && std::isalnum(c) != 0) || c == '-' || c == '_' || c == '.' || c == '~';
    part += plain ? std::string(1, static_cast<char>(c)) : fmt::format("%{:02X}", c);
  }
  return part;
}

std::string url_path(const std::string& path) {
  std::vector<std::string> parts = split(path, '/');
  std::transform(parts.begin(), parts.end(), parts.begin(), url_part);
  return join(parts, "/");
}

}  // namespace

Remote on_hub(const std::string& word) {
  // The kind, the owner, the repository, the revision and the file. Two kinds of revision have bare slashes.
  static const std::regex form(
      R"(hf:(?://)?(?:(models|datasets|spaces)/)?([^/]+)/([^/@]+)(?:@(refs/pr/\d+|refs/convert/\w+|[^/]+))?/(.+))");
  std::smatch found;
  const bool fits = word.size() < 4096 && std::regex_match(word, found, form);
  const std::string kind = found.str(1).empty() ? "models" : found.str(1);
  const std::string repository = text(found.str(2), "/", found.str(3));
  const std::string revision =
      found.str(4).empty() ? "main" : std::regex_replace(found.str(4), std::regex("%2[Ff]"), "/");
  const std::string file = found.str(5);
  const std::vector<std::string> parts = split(text(repository, "/", revision, "/", file), '/');
  const auto is_no_name = [](const std::string& part) { return part.find_first_not_of('.') == std::string::npos; };
  if (!fits || std::any_of(parts.begin(), parts.end(), is_no_name))
    fail<UsageError>(
        "'", word,
        "' does not name a file. Write hf:OWNER/REPO/FILE, as in hf:timm/resnet18.a1_in1k/model.safetensors.");

  const Path cache =
      Path(variable_or("HF_HUB_CACHE", hub_home() / "hub")) / text(kind, "--", found.str(2), "--", found.str(3));
  const Path reference = cache / "refs" / revision;
  const std::string commit = is_file(reference) ? std::string(trim(read_file(reference))) : revision;
  return {.url = text(server_of("HF_ENDPOINT", "https://huggingface.co"), kind == "models" ? "" : kind + "/",
                      url_path(repository), "/resolve/", url_part(revision), "/", url_path(file)),
          .name = parts.back(),
          .terms = text("The terms for these weights are on the page of ", url_path(repository), " at Hugging Face."),
          .on_hub = true,
          .in_hub_cache = cache / "snapshots" / commit / file};
}

std::string hub_token() {
  const Path file = variable_or("HF_TOKEN_PATH", hub_home() / "token");
  std::string token(trim(environment("HF_TOKEN")));
  if (token.empty() && is_file(file)) token = trim(read_file(file));
  std::erase_if(token, [](char letter) { return letter == '\r' || letter == '\n'; });
  return token;
}

bool hub_is_offline() {
  const std::string word = lower_case(environment("HF_HUB_OFFLINE"));
  return word == "1" || word == "true" || word == "yes" || word == "on";
}

}  // namespace kinet::apps
