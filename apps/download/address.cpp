#include <curl/curl.h>
#include <kinet/apps/download/remote.h>
#include <kinet/core/base/environment.h>
#include <kinet/core/base/parse.h>

#include <algorithm>
#include <memory>
#include <regex>

namespace kinet::apps {
namespace {

// Frees a string that libcurl has made, and returns a copy.
std::string take_string(char* made) {
  const std::unique_ptr<char, void (*)(void*)> owner(made, curl_free);
  return made != nullptr ? made : "";
}

std::string escape(const std::string& word) { return take_string(curl_easy_escape(nullptr, word.c_str(), 0)); }

std::string escape_path(const std::string& path) {
  std::vector<std::string> parts = split(path, '/');
  std::transform(parts.begin(), parts.end(), parts.begin(), escape);
  return join(parts, "/");
}

// Fills in `url`, `shown` and `name`. The error leaves the URL out, since that may hold a password.
Remote parse_url(const std::string& url) {
  const std::unique_ptr<CURLU, void (*)(CURLU*)> parsed(curl_url(), curl_url_cleanup);
  const CURLUcode status =
      curl_url_set(parsed.get(), CURLUPART_URL, url.c_str(), CURLU_ALLOW_SPACE | CURLU_URLENCODE | CURLU_GUESS_SCHEME);
  if (status != CURLUE_OK)
    fail<UsageError>("the address of the weights is no URL (", curl_url_strerror(status), "). Check it.");
  const auto get = [&](CURLUPart part) {
    char* value = nullptr;
    curl_url_get(parsed.get(), part, &value, 0);
    return take_string(value);
  };
  Remote remote{.url = get(CURLUPART_URL), .name = split(get(CURLUPART_PATH), '/').back()};
  if (remote.name.find_first_not_of('.') == std::string::npos) remote.name = "weights";
  for (const CURLUPart secret : {CURLUPART_USER, CURLUPART_PASSWORD, CURLUPART_QUERY})
    curl_url_set(parsed.get(), secret, nullptr, 0);
  remote.shown = get(CURLUPART_URL);
  return remote;
}

Remote at_url(const std::string& word) {
  const size_t hash = std::min(word.find('#'), word.size());
  Remote remote = parse_url(word.substr(0, hash));
  const Remote known = published_file(remote.name)
                           .value_or(Remote{.terms = "Check the terms for these weights with whoever published them."});
  remote.sha256 = known.sha256;
  remote.terms = known.terms;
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

  const env::HuggingFace hub = env::hugging_face();
  const Path cache = Path(hub.cache) / text(kind, "--", found.str(2), "--", found.str(3));
  const Path reference = cache / "refs" / revision;
  const std::string commit = is_file(reference) ? std::string(trim(read_file(reference))) : revision;
  Remote remote = parse_url(text(hub.endpoint, kind == "models" ? "" : kind + "/", escape_path(repository), "/resolve/",
                                 escape(revision), "/", escape_path(file)));
  remote.name = parts.back();
  remote.terms = text("The terms for these weights are on the page of ", escape_path(repository), " at Hugging Face.");
  remote.on_hub = true;
  remote.in_hub_cache = cache / "snapshots" / commit / file;
  return remote;
}

}  // namespace

Remote parse_address(const std::string& address) {
  return address.starts_with("hf:") ? on_hub(address) : at_url(address);
}

}  // namespace kinet::apps
