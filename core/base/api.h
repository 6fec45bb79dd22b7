#pragma once

/// Marks what the shared library exports: what the public headers declare for applications.
#define KINET_API __attribute__((visibility("default")))
