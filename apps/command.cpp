#define CXXOPTS_NO_REGEX
#include <kinet/apps/command.h>
#include <kinet/apps/foreign_flags.h>
#include <kinet/apps/model_flags.h>
#include <kinet/apps/progress.h>
#include <kinet/apps/signals.h>
#include <kinet/core/base/option.h>
#include <kinet/core/precision.h>
#include <kinet/train/run/placement.h>

#include <kinet/apps/fetch_weights.h>
#include <kinet/data/files/flag_file.h>
#include <kinet/data/files/ownership.h>
#include <algorithm>
#include <csignal>
#include <cxxopts.hpp>
#include <iostream>
#include <set>

namespace kinet::apps {
namespace {

FlagGroup general_flags() {
  return {"General",
          {{"device", "NAME", "Where to compute: cpu, cuda or cuda:N (default: auto, a GPU if there is one)"},
           {"precision", "NAME",
            "On a GPU: fp32, tf32, fp16 or bf16 (default: auto, which is fp16 for inference, and tf32 for training "
            "and evaluation). On the CPU: fp32, or bf16 if the processor has it (default: fp32)"},
           {"threads", "N", "CPU threads (default: one for each CPU that the process may use)", rare},
           {"quiet", nullptr, "Print no progress and no notices, only results and errors", rare},
           {"h,help", nullptr, "Print the common flags and exit"},
           {"help-all", nullptr, "Print every flag and exit"},
           {"version", nullptr, "Print the version and exit", rare}}};
}

struct Flags {
  cxxopts::Options options;
  std::vector<std::string> titles;
  std::map<std::string, std::string> values;  // By the long name, as the help shows them. Empty for a switch.

  Flags(const Command& command, Frequency down_to)
      : options(std::string(trim(text(Path(program_with_subcommands()).filename().string(), " ", command.name))),
                text(command.purpose, "\n\nExamples:\n", command.examples)) {
    options.custom_help(command.usage).set_width(110);
    std::vector<FlagGroup> groups = command.groups;
    for (const FlagGroup& group : model_flag_groups(command.model_flags)) groups.push_back(group);
    groups.push_back(general_flags());
    for (const FlagGroup& group : groups) {
      for (const Flag& flag : group.flags) {
        if (flag.frequency > down_to) continue;
        if (!values.emplace(split(flag.name, ',').back(), flag.value != nullptr ? flag.value : "").second)
          fail("a model or a loss has a setting '", split(flag.name, ',').back(), "', but that is a flag of ",
               command.name, ". Give the setting another name.");
        if (titles.empty() || titles.back() != group.title) titles.emplace_back(group.title);
        if (flag.value == nullptr) {
          options.add_options(group.title)(flag.name, flag.help);
        } else {
          options.add_options(group.title)(flag.name, flag.help, cxxopts::value<std::string>(), flag.value);
        }
      }
    }
  }

  std::string help() const { return options.help(titles); }
};

std::string our_word_for(const std::string& flag, const Flags& known) {
  return equivalent_of(flag, [&](const std::string& name) { return known.values.contains(name); });
}

void refuse_foreign_flags(const Flags& known, const std::vector<std::string>& words) {
  for (const std::string& word : words) {
    const std::string flag = split(word, '=').front();
    if (!flag.starts_with("--") || known.values.contains(flag.substr(2))) continue;
    if (const std::string ours = our_word_for(flag.substr(2), known); !ours.empty())
      fail<UsageError>(flag, " is not a flag of kinet. ", ours);
  }
}

Arguments parse(Flags& known, int argc, char** argv) try {
  const cxxopts::ParseResult result = known.options.parse(argc, argv);
  Arguments arguments{.words = {argv, argv + argc}, .files = result.unmatched()};
  if (!program_with_subcommands().empty()) arguments.words.insert(arguments.words.begin(), program_with_subcommands());
  for (const cxxopts::KeyValue& given : result.arguments()) arguments.flags[given.key()].push_back(given.value());
  return arguments;
} catch (const cxxopts::exceptions::exception& error) {
  refuse_foreign_flags(known, {argv, argv + argc});
  fail<UsageError>(error.what(), ". --help-all lists the flags.");
}

// Flags that say one thing in different ways yield to each other too.
bool is_given(const Arguments& arguments, const std::string& flag) {
  for (const std::vector<std::string>& group :
       {std::vector<std::string>{flag}, {"steps", "epochs"}, {"device", "gpus", "replicas"}}) {
    const auto given = [&](const std::string& other) { return arguments.has(other); };
    if (std::count(group.begin(), group.end(), flag) > 0 && std::any_of(group.begin(), group.end(), given)) return true;
  }
  return false;
}

// By how the help shows a flag's value.
bool may_repeat(const std::string& value) {
  return value == "SETS" || value == "PARTS" || value.find('=') != std::string::npos;
}

// A shell leaves the tilde alone in --out=~/run, and so does a file of flags.
void tidy_values(Arguments& arguments, const Flags& known) {
  for (auto& [name, values] : arguments.flags) {
    const std::string& kind = known.values.at(name);
    if (kind == "FILE" || kind == "DIR" || kind == "PATH")
      std::transform(values.begin(), values.end(), values.begin(), with_home_folder);
    if (!may_repeat(kind) && name != "config" && values.front() != values.back())
      Console().notice(text("--", name, " is given more than once, and only '", values.back(), "' counts."));
  }
}

void add_config(Arguments& arguments, const std::string& file, const Flags& known) {
  static const std::set<std::string> no_settings{"config", "help", "help-all", "version"};
  std::map<std::string, std::vector<std::string>> flags;
  for (const auto& [name, value] : read_flag_file(with_home_folder(file))) {
    if (!known.values.contains(name) || no_settings.contains(name)) {
      const std::string ours = known.values.contains(name) ? "" : our_word_for(name, known);
      fail<UsageError>(file, " has '", name, "', which is not a flag that it can set. ",
                       ours.empty() ? "--help-all lists them." : ours);
    }
    if (name == "root" || !is_given(arguments, name)) flags[name].push_back(value);
  }
  for (auto& [name, values] : flags) {
    if (values.size() > 1 && !may_repeat(known.values.at(name)))
      values = {join(values, known.values.at(name) == "WxH" ? "x" : ",")};
    arguments.flags[name].insert(arguments.flags[name].begin(), values.begin(), values.end());
  }
}

}  // namespace

void parse_value(const std::string& flag, const std::string& word, std::string& value) {
  if (word.empty()) fail<UsageError>("--", flag, " is empty. Give it a value, or leave it out.");
  value = word;
}

void parse_value(const std::string& flag, const std::string& word, bool& value) {
  if (word != "true" && word != "false") fail<UsageError>("--", flag, " takes true or false, not '", word, "'.");
  value = word == "true";
}

void parse_value(const std::string& flag, const std::string& word, Size& value) {
  if (!parse_size(word)) fail<UsageError>("--", flag, " takes WIDTHxHEIGHT, as in 448x256, not '", word, "'.");
  value = *parse_size(word);
}

std::string Arguments::required(const std::string& flag, const char* what) const {
  if (!has(flag)) fail<UsageError>("--", flag, " is missing: give ", what, ".");
  return get(flag, std::string());
}

std::vector<DataSource> data_sources(const Arguments& arguments, const std::string& flag, const Roots& roots) {
  arguments.required(flag, "a folder, a video, a list file or synthetic");
  std::vector<DataSource> sources;
  for (const std::string& mix : arguments.all(flag)) {
    for (DataSource& source : parse_mix(mix, roots)) sources.push_back(std::move(source));
  }
  return sources;
}

DeviceChoice choose_device(const Arguments& arguments, Precision on_gpu, Precision on_cpu) {
  const std::string name = arguments.get<std::string>("device", "auto");
  const int threads = arguments.get("threads", available_cpus());
  if (threads < 1 || threads > 4096) fail<UsageError>("--threads cannot be ", threads, ". Give 1 to 4096.");
  const std::vector<Device> all =
      arguments.has("gpus") ? place_replicas({.device = name, .gpus = arguments.get("gpus", std::string())}, {}).devices
                            : std::vector{parse_device(name)};
  const Device device = all.front();
  const Precision precision = choose_precision(arguments.get<std::string>("precision", "auto"), device, on_gpu, on_cpu);
  DeviceChoice chosen{device, {threads, precision}, "", all};
  chosen.description = chosen.device.is_cuda() ? text(join(all), " (", gpu_info(chosen.device).name, ")")
                                               : text("the CPU, ", threads, threads == 1 ? " thread" : " threads",
                                                      name == "auto" ? " (" + find_gpus().why_none + ")" : "");
  chosen.description += text(", in ", usable_precision(precision, device));
  if (const std::string line = precision_notice(precision, device); !line.empty()) Console().notice(line);
  return chosen;
}

std::string& program_with_subcommands() {
  static std::string program;
  return program;
}

int report(const char* command, const std::exception& error) {
  const bool exhausted = dynamic_cast<const std::bad_alloc*>(&error) != nullptr;
  std::cerr << text(command, ": error: ", exhausted ? "the host is out of memory." : error.what(), "\n");
  return dynamic_cast<const UsageError*>(&error) != nullptr ? 2 : 1;
}

int run_command(int argc, char** argv, const Command& command, const std::function<int(const Arguments&)>& body) try {
  std::signal(SIGXFSZ, SIG_IGN);  // A limit on file sizes is then an error like a full disk.
  obey_signals_as_process_one();
  name_options_as_flags();
  track_inputs();
  Flags flags(command, rare);
  Arguments arguments = parse(flags, argc, argv);
  const std::vector<std::string> configs = arguments.all("config");
  for (auto file = configs.rbegin(); file != configs.rend(); ++file) add_config(arguments, *file, flags);
  if (arguments.get("quiet", false)) Console::silence();
  tidy_values(arguments, flags);
  int status = 0;
  if (arguments.has("help-all")) {
    std::cout << flags.help();
  } else if (arguments.has("help")) {
    std::cout << Flags(command, common).help();
  } else if (arguments.has("version")) {
    std::cout << "kinet " KINET_VERSION "\n";
  } else if (!command.takes_files && !arguments.files.empty()) {
    fail<UsageError>("'", arguments.files.front(), "' belongs to no flag. --help-all lists them.");
  } else {
    if (arguments.has("weights")) arguments.flags["weights"] = {fetch_weights(arguments.required("weights", ""))};
    status = body(arguments);
  }
  if (!std::cout.flush()) fail("cannot write to standard output. Check the disk or the pipe that it goes to.");
  return status;
} catch (const std::exception& error) {
  return report(command.name, error);
}

}  // namespace kinet::apps
