#include <fmt/format.h>
#include <kinet/apps/command.h>
#include <kinet/apps/entries.h>
#include <kinet/apps/model_flags.h>
#include <kinet/apps/subcommands.h>

#include <iostream>

namespace kinet {
namespace {

struct Subcommand {
  const char* name;
  int (*start)(int argc, char** argv);
  const char* purpose;
};

constexpr std::array<Subcommand, 6> subcommands{
    {{"train", apps::start_train, "Trains a model, or fine-tunes weights"},
     {"infer", apps::start_infer, "Runs a model on two images, a folder or a video"},
     {"evaluate", apps::start_evaluate, "Scores weights on a data set"},
     {"convert", apps::start_convert, "Lists a checkpoint, or writes it in another format"},
     {"bench", apps::start_bench, "Times and profiles a model"},
     {"doctor", apps::start_doctor, "Reports the build and the devices, and tests them"}}};

std::string overview(const std::string& program) {
  std::string lines = text("Usage: ", program, " COMMAND [FLAGS]\n\n");
  for (const Subcommand& each : subcommands) lines += fmt::format("  {:10}{}\n", each.name, each.purpose);
  return text(lines, "\nThe models are ", apps::model_names(), ".\n", program, " COMMAND --help lists the flags.\n");
}

}  // namespace

int run_commands(int argc, char** argv, const std::function<void()>& set_up) {
  const std::string program = argc > 0 ? Path(argv[0]).filename() : "kinet";
  const std::string word = argc > 1 ? argv[1] : "";
  try {
    if (set_up) set_up();
    for (const Subcommand& each : subcommands) {
      if (word != each.name) continue;
      apps::program_with_subcommands() = argv[0];
      return each.start(argc - 1, argv + 1);
    }
    if (word == "--help" || word == "-h" || word == "--version") {
      std::cout << (word == "--version" ? "kinet " KINET_VERSION "\n" : overview(program));
      return 0;
    }
    fail<UsageError>(word.empty() ? "give a command first." : text("'", word, "' is not a command."), "\n\n",
                     trim(overview(program)));
  } catch (const std::exception& error) {
    return apps::report(program.c_str(), error);
  }
}

}  // namespace kinet
