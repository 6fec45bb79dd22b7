// Linked into the emulated commands, which say what they are when they start, and after a dry run what it counted.
#include <kinet/tests/emulator/emulator.h>

#include <cinttypes>
#include <cstdio>
#include <cstdlib>

namespace {

const struct Announcement {
  Announcement() {
    setenv("KINET_TUNE", "0", 0);  // Tuning runs each layer a dozen times, for times that mean nothing here.
    std::fprintf(stderr, "This build is for testing: its GPUs are emulated on the CPU (KINET_EMULATED_GPUS=%d).\n",
                 kinet::emulator::settings().gpus);
  }
  ~Announcement() {
    if (!kinet::emulator::settings().dry_run) return;
    std::fprintf(stderr, "Nothing was computed. Graphs took %" PRId64 " kernels, copies and library calls.\n",
                 kinet::emulator::statistics().captured);
  }
} announcement;

}  // namespace
