#pragma once

#include "tenon/dropin/cutlass/coord.h"
