// Everything for kernels on sub-group tiles.
#pragma once

#include "tenon/backend/atomics.hpp"
#include "tenon/backend/combinations.hpp"
#include "tenon/backend/launch.hpp"
#include "tenon/core/matrix_view.hpp"
#include "tenon/core/vec.hpp"
#include "tenon/matrix/joint_matrix.hpp"
#include "tenon/matrix/joint_vector.hpp"
#include "tenon/matrix/ldg.hpp"
#include "tenon/matrix/load_store.hpp"
#include "tenon/matrix/mad.hpp"
#include "tenon/matrix/params.hpp"
#include "tenon/matrix/prefetch.hpp"
#include "tenon/matrix/slice.hpp"

#ifdef TENON_SYCL_COMPILER
#include "tenon/matrix/sycl_arguments.hpp"
#endif
