#include <kinet/apps/download/remote.h>
#include <kinet/apps/progress.h>
#include <kinet/core/base/environment.h>
#include <kinet/data/files/output.h>
#include <kinet/data/formats/tensors/tensor_file.h>
#include <sha2.h>

#include <array>
#include <thread>

namespace kinet::apps {
namespace {

std::string sha256_of(std::string_view bytes) {
  std::array<char, SHA256_DIGEST_STRING_LENGTH> digits{};
  return SHA256Data(reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size(), digits.data());
}

// A file that is not what was asked for is deleted, so that the next try starts afresh.
std::string checked_digest(const Remote& remote, const Path& part, const std::string& told) try {
  const MappedFile file(part);
  std::string digest = sha256_of(file.bytes());
  for (const std::string& expected : {remote.sha256, told}) {
    if (!digest.starts_with(expected))
      fail("its SHA-256 checksum is ", digest, ", which does not start with ", expected,
           ". Try again, and check the address.");
  }
  decode_tensor_file(file.bytes());
  return digest;
} catch (const Error& error) {
  std::error_code ignored;
  std::filesystem::remove(part, ignored);
  fail("cannot use the download of ", remote.shown, ": ", error.what());
}

}  // namespace

Path download(const std::string& address) {
  const Remote remote = parse_address(address);
  Console().notice(remote.terms);
  if (env::cache_folder().empty()) fail("there is no home folder to download into. Set KINET_CACHE to a folder.");
  const Path folder = Path(env::cache_folder()) / "weights" / sha256_of(remote.url).substr(0, 16);
  Path file = folder / remote.name;
  const Path digest_file = folder / ".sha256";
  make_folder(folder);
  std::optional<Claim> claim;
  if (claim.emplace(folder).held_by_another())
    Console().notice(text("Waiting for another process that is downloading ", remote.shown,
                          ". If it is suspended, resume or end it."));
  while (claim->held_by_another() && claim.emplace(folder).held_by_another())
    std::this_thread::sleep_for(std::chrono::milliseconds(200));

  if (is_file(file) && is_file(digest_file)) {
    const std::string digest = sha256_of(MappedFile(file).bytes());
    if (digest == read_file(digest_file) && digest.starts_with(remote.sha256)) return file;
    Console().notice(text(file.string(), " does not match its checksum."));
  }
  if (remote.on_hub && env::hugging_face().offline) {
    if (is_file(remote.in_hub_cache)) return remote.in_hub_cache;
    fail(remote.shown, " is not in the cache, and HF_HUB_OFFLINE forbids downloading it. Unset that.");
  }
  Console().notice(text("Downloading ", remote.shown, " into ", folder.string(), "."));
  const Path part = folder / ".part";
  const std::string told = transfer(remote, part);
  write_file(digest_file, {checked_digest(remote, part, told)});
  if (told.empty() && remote.sha256.empty())
    Console().notice(text("No checksum was given for ", remote.shown, ", so only its format has been checked."));
  std::error_code error;
  std::filesystem::rename(part, file, error);
  if (error) cannot("write", file, error.value());
  return file;
}

}  // namespace kinet::apps
