#pragma once

#include <optional>
#include <string>
#include <vector>

// Every environment variable that kinet reads. Each call reads it anew, and an empty one counts as unset. A value that
// cannot be parsed throws `UsageError`.
namespace kinet::env {

/// The value of any variable, or `fallback`.
std::string word(const char* name, const std::string& fallback = "");
int integer(const char* name, int fallback);
/// Reads 0, 1, off, on, false or true, in any letter case.
std::optional<bool> flag(const char* name);

// kinet's own variables.
inline bool graphs() { return flag("KINET_GRAPHS").value_or(true); }
inline bool pool() { return flag("KINET_POOL").value_or(true); }
inline bool sync() { return flag("KINET_SYNC").value_or(false); }
inline bool fusion() { return flag("KINET_FUSION").value_or(true); }
inline bool tune() { return flag("KINET_TUNE").value_or(true); }
inline bool winograd() { return flag("KINET_WINOGRAD").value_or(true); }
inline std::optional<bool> cpu_bf16() { return flag("KINET_CPU_BF16"); }
inline std::string cuda_libs() { return word("KINET_CUDA_LIBS"); }
inline std::string weights_dir() { return word("KINET_WEIGHTS_DIR"); }
/// The server of PTLFlow's files, with a slash at its end.
std::string weights_url();
/// KINET_CACHE, or else kinet's folder in the user's cache. Empty if there is no home folder.
std::string cache_folder();

// The system's variables.
inline std::string home() { return word("HOME"); }
inline bool is_dumb_terminal() { return word("TERM") == "dumb"; }
inline std::string ca_bundle() { return word("CURL_CA_BUNDLE"); }
/// The active Python environment, and the folder above each one in PATH. Some may be empty.
std::vector<std::string> python_prefixes();
/// An empty CUDA_VISIBLE_DEVICES hides every GPU, so here it differs from an unset one.
std::optional<std::string> cuda_visible_devices();

// The variables that launchers and schedulers set.
/// The processes that mpirun or srun started, or 1.
int mpi_processes();
inline int torch_world_size() { return integer("WORLD_SIZE", 1); }
inline bool under_torchrun() { return !word("TORCHELASTIC_RUN_ID").empty(); }
inline int slurm_cpus_per_task() { return integer("SLURM_CPUS_PER_TASK", 0); }
inline std::string slurm_gpus_per_task() { return word("SLURM_GPUS_PER_TASK"); }

/// The variables of Hugging Face's client, with its defaults.
struct HuggingFace {
  std::string endpoint;  ///< With a slash at its end.
  std::string cache, token, token_file;
  bool offline;
  int timeout;  ///< In seconds.
};
HuggingFace hugging_face();

}  // namespace kinet::env
