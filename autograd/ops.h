#pragma once

#include <kinet/autograd/ops/arithmetic.h>
#include <kinet/autograd/ops/conv.h>
#include <kinet/autograd/ops/copy.h>
#include <kinet/autograd/ops/losses.h>
#include <kinet/autograd/ops/matmul.h>
#include <kinet/autograd/ops/sampling.h>
#include <kinet/autograd/tape.h>
