#include <kinet/tests/support/support.h>

#include <cstdlib>

int main(int argc, char** argv) {
  setenv("KINET_TUNE", "0",
         1);  // Tests count launches, and must leave the user's cache alone. Some tune for themselves.
  return kinet::testing::run_tests(argc, argv);
}
