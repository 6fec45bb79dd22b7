#include <curl/curl.h>
#include <kinet/apps/download/remote.h>
#include <kinet/apps/progress.h>
#include <kinet/config.h>
#include <kinet/core/base/environment.h>
#include <kinet/core/base/parse.h>
#include <kinet/core/memory/memory_pool.h>
#include <kinet/data/files/limits.h>
#include <kinet/data/files/output.h>

#include <algorithm>
#include <cinttypes>
#include <cstdio>
#include <set>
#include <thread>

namespace kinet::apps {
namespace {

// Empty if the user has none.
std::string hub_token() {
  const env::HuggingFace hub = env::hugging_face();
  std::string token(trim(hub.token));
  if (token.empty() && is_file(hub.token_file)) token = trim(read_file(hub.token_file));
  std::erase_if(token, [](char letter) { return letter == '\r' || letter == '\n'; });
  return token;
}

uint64_t bytes_in(const Path& file) {
  std::error_code absent;
  const uintmax_t size = std::filesystem::file_size(file, absent);
  return absent ? 0 : size;
}

/// One request. Beside the part lies the server's tag for the file, without which it is not continued.
class Request {
 public:
  Request(const Remote& remote, const Path& part, Console& console)
      : remote_(remote), part_(part), tag_file_(part.string() + ".tag"), console_(console) {
    const std::string tag = is_file(tag_file_) ? read_file(tag_file_) : "";
    if (!tag.empty() || !remote.sha256.empty()) received_ = bytes_in(part);
    most_ = std::min<uint64_t>(limits::tensor_bytes,
                               bytes_in(part) + std::filesystem::space(part.parent_path()).available / 10 * 9);
    if (received_ > 0) set(CURLOPT_RANGE, text(received_, "-").c_str());
    if (received_ > 0 && !tag.empty()) headers_.reset(curl_slist_append(nullptr, ("If-Range: " + tag).c_str()));
    set(CURLOPT_HTTPHEADER, headers_.get());
    set(CURLOPT_URL, remote.url.c_str());
    set(CURLOPT_USERAGENT, "kinet/" KINET_VERSION);
    set(CURLOPT_FOLLOWLOCATION, 1L);
    set(CURLOPT_MAXREDIRS, 10L);
    set(CURLOPT_REDIR_PROTOCOLS_STR, lower_case(remote.url).starts_with("http:") ? "http,https" : "https");
    set(CURLOPT_FAILONERROR, 1L);
    set(CURLOPT_NOSIGNAL, 1L);
    const long timeout = remote.on_hub ? env::hugging_face().timeout : 30;
    set(CURLOPT_CONNECTTIMEOUT, timeout);
    set(CURLOPT_LOW_SPEED_TIME, timeout);
    set(CURLOPT_LOW_SPEED_LIMIT, 1L);
    if (const std::string bundle = env::ca_bundle(); !bundle.empty()) set(CURLOPT_CAINFO, bundle.c_str());
    if (const std::string token = remote.on_hub ? hub_token() : "";
        !token.empty()) {  // No redirect takes it to another host.
      set(CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
      set(CURLOPT_XOAUTH2_BEARER, token.c_str());
    }
    set(CURLOPT_WRITEDATA, this);
    set(
        CURLOPT_WRITEFUNCTION, +[](char* bytes, size_t, size_t count, void* self) -> size_t {
          try {
            return static_cast<Request*>(self)->take({bytes, count}) ? count : 0;
          } catch (...) {
            static_cast<Request*>(self)->error_ = std::current_exception();
            return 0;
          }
        });
  }

  CURLcode perform() {
    const CURLcode result = curl_easy_perform(curl_.get());
    if (error_) std::rethrow_exception(error_);
    if (result == CURLE_OK && !file_) take("");
    return misplaced_ || (result == CURLE_OK && received_ < total_) ? CURLE_PARTIAL_FILE : result;
  }

  long status() const {
    long code = 0;
    curl_easy_getinfo(curl_.get(), CURLINFO_RESPONSE_CODE, &code);
    return code;
  }

  /// Whether the server cannot go on from the end of the part.
  bool is_misplaced() const { return misplaced_ || status() == 416; }

  /// The SHA-256 that the hub gives with the redirect to its store. A plain ETag may look like one and be none.
  std::string digest_told() const {
    long redirects = 0;
    curl_easy_getinfo(curl_.get(), CURLINFO_REDIRECT_COUNT, &redirects);
    for (int response = 0; response <= redirects; ++response) {
      std::string tag = lower_case(header("X-Linked-ETag", response));
      tag.erase(0, tag.starts_with("w/") ? 2 : 0);
      std::erase(tag, '"');
      if (tag.size() == 64 && tag.find_first_not_of("0123456789abcdef") == std::string::npos) return tag;
    }
    return "";
  }

  /// The pause that the server asks for, or 0.
  int64_t seconds_asked() const {
    curl_off_t seconds = 0;
    curl_easy_getinfo(curl_.get(), CURLINFO_RETRY_AFTER, &seconds);
    for (const std::string& part : status() == 429 ? split(header("RateLimit"), ';') : std::vector<std::string>()) {
      if (trim(part).starts_with("t="))
        seconds = std::max(seconds, parse_number<curl_off_t>(trim(part).substr(2)).value_or(0));
    }
    return seconds;
  }

  /// Of the last response, or of the one with this number.
  std::string header(const char* name, int response = -1) const {
    curl_header* found = nullptr;
    return curl_easy_header(curl_.get(), name, 0, CURLH_HEADER, response, &found) == CURLHE_OK ? found->value : "";
  }

 private:
  template <class Value>
  void set(CURLoption option, Value value) {
    curl_easy_setopt(curl_.get(), option, value);
  }

  bool take(std::string_view bytes) {
    if (!file_) {
      uint64_t start = 0;
      total_ = parse_number<uint64_t>(header("Content-Length")).value_or(0);
      if (status() == 206) {
        const std::string range = header("Content-Range");
        start = received_;
        if (range.empty()) total_ += start;
        std::sscanf(range.c_str(), "bytes %" SCNu64 "-%*[0-9]/%" SCNu64, &start, &total_);  // NOLINT(cert-err34-c)
      }
      misplaced_ = start > received_;
      if (misplaced_) return false;
      file_.emplace(part_, received_ = start);
      const std::string tag = header("ETag");
      write_file(tag_file_, {tag.empty() || tag.starts_with("W/") ? header("Last-Modified") : tag});
    }
    if (std::max<uint64_t>(total_, received_ + bytes.size()) > most_) {
      std::filesystem::remove(part_);
      fail("cannot download ", remote_.shown, ": it has over ", format_bytes(most_), ", which is more than ",
           most_ == limits::tensor_bytes ? "weights may have. Check the address."
                                         : "the disk has room for. Set KINET_CACHE to another one.");
    }
    file_->write(bytes);
    const auto quarter = [&] { return total_ > 0 ? 4 * received_ / total_ : 0; };
    const uint64_t before = quarter();
    received_ += bytes.size();
    console_.progress(total_ > 0 ? static_cast<double>(received_) / static_cast<double>(total_) : 0,
                      text(remote_.name, " ", format_bytes(received_), total_ > 0 ? " of " + format_bytes(total_) : ""),
                      quarter() != before);
    return true;
  }

  const Remote& remote_;
  Path part_, tag_file_;
  Console& console_;
  std::unique_ptr<curl_slist, void (*)(curl_slist*)> headers_{nullptr, curl_slist_free_all};
  std::unique_ptr<CURL, void (*)(CURL*)> curl_{curl_easy_init(), curl_easy_cleanup};
  std::optional<OutputFile> file_;
  uint64_t received_ = 0, total_ = 0, most_ = 0;
  bool misplaced_ = false;
  std::exception_ptr error_;
};

bool may_pass(CURLcode result, long status, bool was_reached) {
  static const std::set breaks{CURLE_PARTIAL_FILE, CURLE_RECV_ERROR,   CURLE_SEND_ERROR,        CURLE_GOT_NOTHING,
                               CURLE_HTTP2,        CURLE_HTTP2_STREAM, CURLE_OPERATION_TIMEDOUT};
  return status == 408 || status == 416 || status == 429 || status >= 500 || breaks.contains(result) ||
         (was_reached && (result == CURLE_COULDNT_CONNECT || result == CURLE_COULDNT_RESOLVE_HOST));
}

std::string reason_for(const Request& request, CURLcode result) {
  if (request.status() < 400) return curl_easy_strerror(result);
  std::string said = request.header("X-Error-Message").substr(0, 300);
  std::erase_if(said, [](unsigned char c) { return c < ' ' || c == 127; });
  return text("the server answers ", request.status(), said.empty() ? "" : text(" (", said, ")"));
}

std::string cure_for(const Remote& remote, long status) {
  if ((status == 401 || status == 403) && remote.on_hub) {
    return hub_token().empty() ? "Check the name. For a private or gated model, set HF_TOKEN."
                               : "Check the name, and that your token may read it.";
  }
  if (status == 401 || status == 403) return "Check that you may read it.";
  if (status == 429 || status >= 500) return "Try again later: it goes on where it stopped.";
  return status == 404 ? "Check the address."
                       : "Check the network and https_proxy, and try again: it goes on where it stopped.";
}

}  // namespace

// As the hub's own client does, it tries five times in a row, and progress starts the count anew.
std::string transfer(const Remote& remote, const Path& part) {
  constexpr int most_tries = 5;
  constexpr int64_t longest_pause = 600;
  Console console;
  std::string digest;
  uint64_t furthest = bytes_in(part);
  bool was_reached = false;
  for (int failures = 0;;) {
    Request request(remote, part, console);
    const CURLcode result = request.perform();
    console.finish();
    if (!request.digest_told().empty()) digest = request.digest_told();
    if (result == CURLE_OK) return digest;
    if (std::error_code ignored; request.is_misplaced()) std::filesystem::remove(part, ignored);
    was_reached = was_reached || request.status() > 0;
    failures = bytes_in(part) > furthest ? 0 : failures + 1;
    furthest = std::max(furthest, bytes_in(part));
    const int64_t asked = request.seconds_asked();
    if (!may_pass(result, request.status(), was_reached) || failures == most_tries || asked > longest_pause)
      fail("cannot download ", remote.shown, ": ", reason_for(request, result), ". ",
           cure_for(remote, request.status()));
    const int64_t pause = asked > 0 ? asked : (1 << failures) / 4;
    if (pause > 0) console.notice(text("Trying again in ", pause, " s: ", reason_for(request, result), "."));
    std::this_thread::sleep_for(std::chrono::seconds(pause));
  }
}

}  // namespace kinet::apps
