#include <kinet/core/base/environment.h>
#include <kinet/core/base/error.h>
#include <kinet/core/base/parse.h>

#include <cstdlib>
#include <filesystem>

namespace kinet::env {
namespace {

std::string with_slash(const std::string& url) { return url.ends_with('/') ? url : url + "/"; }

std::string user_cache() { return word("XDG_CACHE_HOME", home().empty() ? "" : home() + "/.cache"); }

}  // namespace

std::string word(const char* name, const std::string& fallback) {
  const char* value = std::getenv(name);
  return value != nullptr && *value != 0 ? value : fallback;
}

int integer(const char* name, int fallback) {
  if (const auto number = parse_number<int>(word(name, text(fallback)))) return *number;
  fail<UsageError>("the environment variable ", name, " is '", word(name), "'. Set it to a whole number, or unset it.");
}

std::optional<bool> flag(const char* name) {
  const std::string value = lower_case(word(name));
  if (value.empty()) return std::nullopt;
  if (value == "1" || value == "on" || value == "true") return true;
  if (value == "0" || value == "off" || value == "false") return false;
  fail<UsageError>("the environment variable ", name, " is '", word(name),
                   "'. Set it to 0, 1, off, on, false or true, or unset it.");
}

std::string weights_url() {
  return with_slash(word("KINET_WEIGHTS_URL", "https://github.com/hmorimitsu/ptlflow/releases/download/weights1"));
}

std::string cache_folder() { return word("KINET_CACHE", user_cache().empty() ? "" : user_cache() + "/kinet"); }

std::vector<std::string> python_prefixes() {
  std::vector<std::string> prefixes{word("VIRTUAL_ENV"), word("CONDA_PREFIX")};
  for (const std::string& bin : split(word("PATH"), ':')) prefixes.push_back(std::filesystem::path(bin).parent_path());
  return prefixes;
}

std::optional<std::string> cuda_visible_devices() {
  const char* value = std::getenv("CUDA_VISIBLE_DEVICES");
  return value != nullptr ? std::optional<std::string>(value) : std::nullopt;
}

int mpi_processes() {
  // Open MPI, MPICH and srun. A batch script's own shell has SLURM_NTASKS but is no step, so that is not asked.
  for (const char* name : {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"}) {
    if (const int count = integer(name, 0); count > 0) return count;
  }
  return 1;
}

HuggingFace hugging_face() {
  const std::string folder = word("HF_HOME", user_cache() + "/huggingface");
  const std::string offline = lower_case(word("HF_HUB_OFFLINE"));  // The client takes any other word for false.
  return {.endpoint = with_slash(word("HF_ENDPOINT", "https://huggingface.co")),
          .cache = word("HF_HUB_CACHE", folder + "/hub"),
          .token = word("HF_TOKEN"),
          .token_file = word("HF_TOKEN_PATH", folder + "/token"),
          .offline = offline == "1" || offline == "true" || offline == "yes" || offline == "on",
          .timeout = integer("HF_HUB_DOWNLOAD_TIMEOUT", 30)};
}

}  // namespace kinet::env
