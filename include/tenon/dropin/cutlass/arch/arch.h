#pragma once

#include "tenon/dropin/cutlass/cutlass.h"
