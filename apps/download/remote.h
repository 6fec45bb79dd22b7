#pragma once

#include <kinet/data/files/file.h>

#include <optional>

namespace kinet::apps {

/// A weights file on a server.
struct Remote {
  std::string url;
  std::string name;        ///< Of the file.
  std::string sha256;      ///< The start of its digest in hexadecimal, if that is known.
  std::string terms;       ///< A sentence about its licence.
  bool on_hub = false;     ///< Hugging Face's, which takes a token and tells the digest.
  Path in_hub_cache = {};  ///< Where the hub's own client would have put it.

  /// The URL without a password or a query.
  std::string shown() const;
};

/// The address in that environment variable or else the usual one, with a slash at its end.
std::string server_of(const char* variable, const char* usual);

/// Nothing if the word is no published name, URL or hf: address.
std::optional<Remote> remote_weights(const std::string& word);

/// The path of a whole and checked copy in the cache. Only this needs libcurl.
Path download(const Remote& remote);

}  // namespace kinet::apps
