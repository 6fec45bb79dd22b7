#pragma once

#include <kinet/data/files/file.h>

#include <optional>

namespace kinet::apps {

/// A weights file on a server.
struct Remote {
  std::string url;
  std::string shown;       ///< The URL without a password or a query.
  std::string name;        ///< Of the file.
  std::string sha256;      ///< The start of its digest in hexadecimal, if that is known.
  std::string terms;       ///< A sentence about its licence.
  bool on_hub = false;     ///< Hugging Face's, which takes a token and tells the digest.
  Path in_hub_cache = {};  ///< Where the hub's own client would have put it.
};

/// The digest and the terms of one of PTLFlow's files. Nothing for any other name.
std::optional<Remote> published_file(const std::string& name);

// The functions below need libcurl.

/// Reads a URL, or hf:OWNER/REPO/FILE and its longer forms.
Remote parse_address(const std::string& address);

/// Completes the file `part`, from where an earlier call left off if the server can and the file has not changed there.
/// Returns the SHA-256 that the hub gives for it, or nothing.
std::string transfer(const Remote& remote, const Path& part);

/// The path of a whole and checked copy in the cache.
Path download(const std::string& address);

}  // namespace kinet::apps
