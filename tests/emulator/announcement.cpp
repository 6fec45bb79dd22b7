// Linked into the emulated commands, which say what they are when they start.
#include <kinet/tests/emulator/emulator.h>

#include <cstdio>

namespace {

[[maybe_unused]] const int announced =
    std::fprintf(stderr, "This build is for testing: its GPUs are emulated on the CPU (KINET_EMULATED_GPUS=%d).\n",
                 kinet::emulator::settings().gpus);

}  // namespace
