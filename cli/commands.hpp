// The sub-commands of `tenon`. Each throws on failure.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tenon/core/matrix_type.hpp"

namespace tenon::cli {

void run_info(bool json);

struct gemm_arguments {
  std::string a, b, output;
  std::optional<std::string> c;
  double alpha = 1;
  std::optional<double> beta;
  std::optional<matrix_type> type;
  bool check = false;
  std::string device = "cpu";
  int threads = 0;
};

void run_gemm(const gemm_arguments& arguments);

struct conv_arguments {
  std::string cloud, output;
  double voxel = 0;
  std::vector<std::string> columns, fields;
  std::optional<std::string> features, weights, coords_output;
  std::string device = "cpu";
  int threads = 0;
};

void run_conv(const conv_arguments& arguments);

struct bench_arguments {
  std::optional<std::string> device;
  int threads = 0;
  std::optional<matrix_type> type;
  std::vector<std::string> shapes;
  bool json = false;
};

void run_bench(const bench_arguments& arguments);

}  // namespace tenon::cli
