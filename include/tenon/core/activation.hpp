#pragma once

#include "tenon/core/version.hpp"

TENON_BEGIN_NAMESPACE

/// `gelu` is x·Φ(x), and `gelu_tanh` its usual approximation, which is cuBLASLt's GELU.
enum class activation : int { none, relu, gelu, gelu_tanh, silu };

TENON_END_NAMESPACE
