// The GPU bundle as one program, so that it holds the library once. Unless the first argument names a command, it runs
// the tests.
#include <kinet/apps/subcommands.h>
#include <kinet/tests/support/support.h>

int main(int argc, char** argv) {
  return argc > 1 && argv[1][0] != '-' ? kinet::run_commands(argc, argv) : kinet::testing::run_tests(argc, argv);
}
