#pragma once

#include "tenon/dropin/detail/not_covered.hpp"
