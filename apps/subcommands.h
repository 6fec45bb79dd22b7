#pragma once

#include <functional>

namespace kinet {

/// The whole of a `main` whose first argument is train, infer, evaluate, convert, bench or doctor. It first calls
/// `set_up`, which registers the program's own parts. It prints what goes wrong, and returns the exit status.
int run_commands(int argc, char** argv, const std::function<void()>& set_up = {});

}  // namespace kinet
