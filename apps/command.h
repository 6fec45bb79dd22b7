#pragma once

#include <kinet/core/base/error.h>
#include <kinet/core/base/parse.h>
#include <kinet/core/base/shape.h>
#include <kinet/core/stream.h>
#include <kinet/data/sets/source.h>

#include <functional>
#include <map>

// What the commands share: flags, help, errors and exit statuses.
namespace kinet::apps {

/// `--help` lists the common flags, and `--help-all` the rare ones too.
enum Frequency : uint8_t { common, rare };

struct Flag {
  const char* name;   ///< "output", or with a letter "o,output".
  const char* value;  ///< As the help shows it. Null for a switch.
  std::string help;
  Frequency frequency = common;
};

struct FlagGroup {
  const char* title;
  std::vector<Flag> flags;
};

/// Which of the models' settings a command has flags for.
enum class ModelFlags : uint8_t { none, stored, inference, training };

struct Command {
  const char* name;
  const char* purpose;
  const char* usage;
  const char* examples;
  std::vector<FlagGroup> groups;  ///< --help, --version, --device, --threads, --precision and --quiet are added.
  ModelFlags model_flags = ModelFlags::none;
  bool takes_files = false;
};

// These read a flag's value, or throw `UsageError`.
void parse_value(const std::string& flag, const std::string& word, std::string& value);
void parse_value(const std::string& flag, const std::string& word, bool& value);
void parse_value(const std::string& flag, const std::string& word, Size& value);

template <class Number>
void parse_value(const std::string& flag, const std::string& word, Number& value) {
  const std::optional<Number> number = parse_number<Number>(word);
  const char* kind = std::is_floating_point_v<Number> ? "a number"
                     : std::is_signed_v<Number>       ? "a whole number"
                                                      : "a whole number from 0";
  if (!number) fail<UsageError>("--", flag, " takes ", kind, ", not '", word, "'.");
  value = *number;
}

template <class Inner>
void parse_value(const std::string& flag, const std::string& word, std::optional<Inner>& value) {
  parse_value(flag, word, value.emplace());
}

struct Arguments {
  std::vector<std::string> words;  ///< The whole call, the program first.
  std::map<std::string, std::vector<std::string>> flags;
  std::vector<std::string> files;

  bool has(const std::string& flag) const { return flags.contains(flag); }
  std::vector<std::string> all(const std::string& flag) const { return has(flag) ? flags.at(flag) : decltype(files)(); }

  /// The last value given.
  template <class Value>
  Value get(const std::string& flag, Value otherwise) const {
    if (has(flag)) parse_value(flag, flags.at(flag).back(), otherwise);
    return otherwise;
  }

  /// `what` completes "--flag is missing: give ...".
  std::string required(const std::string& flag, const char* what) const;
};

/// The sets of all the mixes that a flag such as --data was given.
std::vector<DataSource> data_sources(const Arguments& arguments, const std::string& flag, const Roots& roots);

/// What --device, --threads and --precision select.
struct DeviceChoice {
  Device device;
  StreamOptions options;
  std::string description;  ///< With the precision, and with the reason if the choice of device was left open.
  std::vector<Device> all;  ///< With --gpus, the others follow `device`.
};

/// `on_gpu` and `on_cpu` are what --precision auto means. Says so if the device ignores the precision.
DeviceChoice choose_device(const Arguments& arguments, Precision on_gpu, Precision on_cpu = Precision::fp32);

/// --no-graphs, for the commands that replay CUDA graphs.
inline Flag no_graphs_flag() {
  return {"no-graphs", nullptr, "On a GPU, launch kernels one by one instead of replaying CUDA graphs", rare};
}

/// The program as it was called, if the command is one of its subcommands.
std::string& program_with_subcommands();

/// Prints the error, and returns the exit status for it.
int report(const char* command, const std::exception& error);

/// The whole of a command's `main`.
int run_command(int argc, char** argv, const Command& command, const std::function<int(const Arguments&)>& body);

}  // namespace kinet::apps
