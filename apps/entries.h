#pragma once

// Each command's `main`. They have names of their own so that one program can hold several.
namespace kinet::apps {

int start_train(int argc, char** argv);
int start_infer(int argc, char** argv);
int start_evaluate(int argc, char** argv);
int start_convert(int argc, char** argv);
int start_doctor(int argc, char** argv);
int start_bench(int argc, char** argv);

}  // namespace kinet::apps
