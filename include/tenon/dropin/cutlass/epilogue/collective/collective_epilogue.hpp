#pragma once

#include "tenon/dropin/cutlass/epilogue/collective/default_epilogue.hpp"
#include "tenon/dropin/cutlass/epilogue/collective/xe_epilogue.hpp"
