#pragma once

#include "tenon/dropin/cutlass/kernel_hardware_info.h"
