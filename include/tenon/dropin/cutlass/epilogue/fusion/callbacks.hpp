#pragma once

#include "tenon/dropin/cutlass/epilogue/fusion/operations.hpp"
