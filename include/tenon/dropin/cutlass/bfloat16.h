#pragma once

#include "tenon/dropin/cutlass/numeric_types.h"
