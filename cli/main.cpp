#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <array>
#include <csignal>
#include <cstdio>
#include <exception>
#include <new>

#include "commands.hpp"
#include "runtime/cpu_quota.hpp"
#include "tenon/core/error.hpp"

namespace {

using tenon::matrix_type;

constexpr int status_failed = 1;
constexpr int status_bad_input = 2;

void add_type_option(CLI::App& command, std::optional<matrix_type>& type, const std::string& help) {
  using enum matrix_type;
  static constexpr std::array allowed{fp64,  fp32,  tf32,     bf16,    fp16,
                                      sint8, uint8, fp8_e4m3, fp8_e5m2};
  std::vector<std::string> names;
  names.reserve(allowed.size());
  for (const matrix_type candidate : allowed) names.emplace_back(name_of(candidate));
  const auto choose = [&type](const std::string& name) {
    for (const matrix_type candidate : allowed) {
      if (name == name_of(candidate)) type = candidate;
    }
  };
  command.add_option_function<std::string>("--type", choose, help)->check(CLI::IsMember(names));
}

void add_threads_option(CLI::App& command, int& threads) {
  command.add_option("--threads", threads, "CPU threads (default: all that this process may use)")
      ->check(CLI::Range(1, tenon::detail::most_threads));
}

int run(int argc, char** argv) {
  CLI::App app("Matrix products and sparse convolutions on any CPU or GPU.", "tenon");
  app.set_version_flag("--version", "tenon " TENON_VERSION);
  app.require_subcommand(0, 1);

  bool info_json = false;
  CLI::App& info = *app.add_subcommand("info", "List the devices and their tile shapes");
  info.add_flag("--json", info_json, "Print JSON");

  tenon::cli::gemm_arguments product;
  CLI::App& gemm = *app.add_subcommand("gemm", "D = alpha A B + beta C, on .npy files");
  gemm.add_option("A", product.a, "An M x K matrix")->required();
  gemm.add_option("B", product.b, "A K x N matrix")->required();
  gemm.add_option("-o,--output", product.output, "Where to write D")->required();
  gemm.add_option("--c", product.c, "An M x N matrix to add");
  gemm.add_option("--alpha", product.alpha, "Scales the product (default: 1)")->check(CLI::Number);
  gemm.add_option("--beta", product.beta, "Scales C (default: 1 with --c, else 0)")
      ->check(CLI::Number);
  add_type_option(gemm, product.type, "Round A and B to this type (default: the files' own)");
  gemm.add_flag("--check", product.check, "Compare D with a slow, precise product");
  gemm.add_option("--device", product.device, "cpu, cuda or cuda:N (default: cpu)");
  add_threads_option(gemm, product.threads);

  tenon::cli::conv_arguments layer;
  CLI::App& conv = *app.add_subcommand("conv", "Convolve the voxels of a point cloud");
  conv.add_option("CLOUD", layer.cloud, "A .ply, .pcd, .bin, .npy, or text such as .xyz or .csv")
      ->required();
  conv.add_option("--voxel", layer.voxel, "A voxel's edge, in the cloud's units")
      ->required()
      ->check(CLI::Number);
  conv.add_option("-o,--output", layer.output, "A .npy for the result, or a .ply to look at")
      ->required();
  conv.add_option("--columns", layer.columns,
                  "The three that are x,y,z, by name or position; or a name for each")
      ->delimiter(',')
      ->allow_extra_args(false);
  CLI::Option* const features =
      conv.add_option("--features", layer.features, "[voxels, Cin] or [voxels] (default: ones)");
  conv.add_option("--fields", layer.fields,
                  "Take each voxel's mean of these as its features, such as z,intensity")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->excludes(features);
  conv.add_option("--weights", layer.weights,
                  "[kd, kh, kw, Cin, Cout] (default: sum each channel over 3 x 3 x 3)");
  conv.add_option("--coords-out", layer.coords_output, "A .npy for the voxels, in the rows' order");
  conv.add_option("--device", layer.device, "cpu, cuda or cuda:N (default: cpu)");
  add_threads_option(conv, layer.threads);

  tenon::cli::bench_arguments timing;
  CLI::App& bench = *app.add_subcommand("bench", "Check and time random products");
  bench.add_flag("--json", timing.json, "Print JSON");
  bench.add_option("--shape", timing.shapes, "MxNxK (default: a suite for each device)");
  add_type_option(bench, timing.type, "The inputs' type (default: f32 on a CPU, bf16 on a GPU)");
  bench.add_option("--device", timing.device, "cpu, cuda or cuda:N (default: every device)");
  add_threads_option(bench, timing.threads);

  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& problem) {
    return app.exit(problem) == 0 ? 0 : status_bad_input;
  }
  if (info.parsed()) {
    tenon::cli::run_info(info_json);
  } else if (gemm.parsed()) {
    tenon::cli::run_gemm(product);
  } else if (conv.parsed()) {
    tenon::cli::run_conv(layer);
  } else if (bench.parsed()) {
    tenon::cli::run_bench(timing);
  } else {
    fmt::print(stderr, "{}", app.help());
    return status_bad_input;
  }
  if (std::fflush(stdout) != 0) throw std::runtime_error("cannot write to standard output.");
  return 0;
}

int fail(std::string_view why, int status) {
  // The library's messages already say whose they are.
  std::fprintf(stderr, "%s%.*s\n",
               why.starts_with("tenon:") ? "" : "tenon: ", static_cast<int>(why.size()),
               why.data());
  return status;
}

}  // namespace

int main(int argc, char** argv) {
  // A file-size limit then fails the write, which cleans up, and does not end the process.
  std::signal(SIGXFSZ, SIG_IGN);
  try {
    return run(argc, argv);
  } catch (const tenon::error& problem) {
    return fail(problem.what(), problem.kind() == tenon::error_kind::device_failure
                                    ? status_failed
                                    : status_bad_input);
  } catch (const std::bad_alloc&) {
    return fail("out of memory.", status_bad_input);
  } catch (const std::exception& problem) {
    return fail(problem.what(), status_failed);
  }
}
