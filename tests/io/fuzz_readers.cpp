// A libFuzzer target. An input's first byte chooses a reader and its columns, and the rest is the
// file.
#include <algorithm>
#include <cstdio>

#include "io/cloud_table.hpp"
#include "sample_files.hpp"
#include "scratch_folder.hpp"

namespace {

using namespace tenon;

enum reader : char { ply, pcd, text, npy, kitti, reader_count };

point_cloud read(int choice, std::string_view bytes) {
  static const test::scratch_folder folder;
  static const std::string name = "input";
  const detail::name_list choices[] = {{}, {"x", "y", "z"}, {"1", "2", "0"}, {"id", "z", "y", "x"}};
  const detail::name_list& columns = choices[choice / reader_count % 4];
  // Read in place, the bytes end where ASan's guard begins.
  switch (choice % reader_count) {
    case ply: return detail::to_cloud(detail::parse_ply(bytes, name), columns, name);
    case pcd: return detail::to_cloud(detail::parse_pcd(bytes, name), columns, name);
    case text: return detail::parse_text(bytes, columns, name);
    case npy: return read_cloud(folder.write("input.npy", bytes), columns);
    default: return read_cloud(folder.write("input.bin", bytes), columns);
  }
}

void write_seeds(const test::scratch_folder& folder) {
  int number = 0;
  const auto add = [&](char choice, const std::string& bytes) {
    folder.write(std::to_string(number++), choice + bytes);
  };
  test::dice random(1);
  for (int i = 0; i < 16; ++i) {
    add(ply, test::random_ply(random).bytes);
    add(pcd, test::random_pcd(random).bytes);
    add(npy, test::random_npy(random).bytes);
  }
  for (const char* table :
       {"2\n1 2 3\n-4e1 nan +6 7", "# scan\r\nname,z,\"y\",x (m)\r\na b,1,2,3\r\n",
        "\xEF\xBB\xBFX;Y;Z\n1,5;2;3\n;;\n", "// id x y z\n0\t1\t2\t3\n"})
    add(text, table);
  add(text, {"\xFF\xFE"
             "1\0 \0"
             "2\0 \0"
             "3\0",
             12});
  add(kitti, std::string(32, 'A'));
}

void require(bool holds, const char* rule) {
  if (holds) return;
  std::fprintf(stderr, "broken: %s\n", rule);
  std::abort();
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): libFuzzer chooses these names.

/// Adds a folder of seeds to the arguments, unless there are inputs to replay.
extern "C" int LLVMFuzzerInitialize(int* argc, char*** argv) {
  static std::vector<char*> arguments(*argv, *argv + *argc);
  const auto is_file = [](const char* word) {
    std::error_code absent;
    return std::filesystem::is_regular_file(word, absent);
  };
  if (std::any_of(arguments.begin() + 1, arguments.end(), is_file)) return 0;
  static const test::scratch_folder seeds;
  write_seeds(seeds);
  arguments.insert(arguments.end(), {const_cast<char*>(seeds.path().c_str()), nullptr});
  *argv = arguments.data();
  ++*argc;
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  if (size == 0) return 0;
  try {
    const point_cloud cloud = read(data[0], {reinterpret_cast<const char*>(data) + 1, size - 1});
    require(cloud.bytes.size() % (3 * size_of(cloud.type)) == 0, "a cloud has whole points");
    for (const cloud_field& field : cloud.fields) {
      const std::size_t rows = field.width != 0
                                   ? field.bytes.size() / size_of(field.type) / field.width
                               : field.row_splits.empty() ? field.text.size()
                                                          : field.row_splits.size() - 1;
      require(rows == static_cast<std::size_t>(cloud.size()), "a field has a row for each point");
    }
  } catch (const error& problem) {
    const std::string_view why = problem.what();
    require(problem.kind() == error_kind::invalid_argument, "a bad file is a bad argument");
    const std::size_t name = why.find("input");
    require(name != std::string_view::npos, "a message names the file");
    const auto is_printable = [](char c) { return c == '\t' || (c >= ' ' && c <= '~'); };
    require(why.size() - name < 400 && std::ranges::all_of(why.substr(name), is_printable),
            "a message is short and printable");
  }
  return 0;
}

// NOLINTEND(readability-identifier-naming)
