#include <gtest/gtest.h>
#include <iconv.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdio>

#include "measure/host_matrix.hpp"
#include "sample_files.hpp"
#include "scratch_folder.hpp"
#include "support/errors.hpp"
#include "tenon/conv/cloud.hpp"

namespace tenon::test {
namespace {

using namespace std::string_literals;
using values = std::vector<double>;

point_cloud read(const std::string& suffix, std::string_view bytes) {
  static const scratch_folder folder;
  return read_cloud(folder.write("cloud" + suffix, bytes));
}

/// Of a cloud or a field.
template <class Holder>
values numbers_of(const Holder& cloud) {
  values result;
  measure::visit_type(cloud.type, [&]<class T>(T) {
    for (std::size_t i = 0; i < cloud.bytes.size(); i += sizeof(T))
      result.push_back(convert<double>(detail::read_as<T>(&cloud.bytes[i])));
  });
  return result;
}

/// So that NaNs compare equal.
values with_nans_marked(values all) {
  for (double& value : all) value = std::isnan(value) ? HUGE_VAL : value;
  return all;
}

template <class... Numbers>
std::string packed(Numbers... numbers) {
  return (std::string(reinterpret_cast<const char*>(&numbers), sizeof numbers) + ...);
}

std::string ply(const std::string& format, const std::string& count, const std::string& more = "") {
  return "ply\nformat " + format + " 1.0\nelement vertex " + count +
         "\nproperty float x\nproperty float y\nproperty float z\n" + more + "end_header\n";
}

std::string pcd(const std::string& format, const std::string& count) {
  return "FIELDS x y z\nSIZE 4 4 4\nTYPE F F F\nPOINTS " + count + "\nDATA " + format + "\n";
}

std::string npy(const std::string& shape) {
  const std::string header = "{'descr':'<f4','fortran_order':False,'shape':" + shape + "}";
  return "\x93NUMPY\1\0"s + packed(static_cast<std::uint16_t>(header.size())) + header;
}

std::string utf16(const std::string& text) {
  std::string bytes = "\xFF\xFE";
  for (const char c : text) bytes += {c, '\0'};
  return bytes;
}

const char* const binary = "binary_little_endian";
const values one_to_six{1, 2, 3, 4, 5, 6};
std::string two_points() { return packed(1.F, 2.F, 3.F, 4.F, 5.F, 6.F); }

TEST(readers, c13_fields_of_unlike_sizes_and_a_crlf_header) {
  constexpr std::uint16_t ring = 7;
  const std::pair<std::string, std::string> files[] = {
      {".pcd",
       "VERSION 0.7\nFIELDS t x y z ring\nSIZE 8 4 4 4 2\nTYPE F F F F U\nCOUNT 1 1 1 1 1\n"
       "WIDTH 2\nHEIGHT 1\nPOINTS 2\nDATA binary\n" +
           packed(0.5, 1.F, 2.F, 3.F, ring, 0.6, 4.F, 5.F, 6.F, ring)},
      {".ply",
       "ply\r\nformat binary_little_endian 1.0\r\nelement vertex 2\r\nproperty float x\r\n"
       "property float y\r\nproperty float z\r\nend_header\r\n" +
           two_points()}};
  for (const auto& file : files) {
    EXPECT_EQ(numbers_of(read(file.first, file.second)), one_to_six);
    EXPECT_TRUE(fails_with(
        "truncated", [&] { read(file.first, file.second.substr(0, file.second.size() - 1)); }));
  }
}

TEST(readers, files_as_people_save_them) {
  const std::pair<std::string, std::string> files[] = {
      {".XYZ", "1 2 3\n4 5 6"},
      {".xyz", "\xEF\xBB\xBF  1\t2  3 \r\n\r\n+4. 5.0 .6E1\r\n\r\n"},
      {".xyz", "1 2 3 red\r4 5 6 dark red\r"},
      {".xyz", "2\n1 2 3\n# half way\n4 5 6\n"},
      {".xyz", "Survey of 2024\n2024-01-31\n\ncolumns: x y z\n1 2 3\n4 5 6\n"},
      {".xyz", "# x y z\n1 2 3 9\n4 5 6 9\n"},
      {".txt", "//X Y Z R\n1 2 3 9\n4 5 6 9\n"},
      {".tsv", "name\tx\ty\tz\nold oak\t1\t2\t3\n\t4\t5\t6\n"},
      {".csv", "east,north,height\n1, 2, 3,\n,,\n4, 5, 6,\n"},
      {".csv", "Site 7,,\n\"x\",\"y\",\"z\"\n\"1\",\"2\",\"3\"\n\"4\",\"5\",\"6\"\n"},
      {".csv", ",Z (m),Y (m),X (m)\n0,3,2,1\n1,6,5,4\n"},
      {".csv", "note,x,y,z\n\"a, b; c\",1,2,3\n,4,5,6\n"},
      {".csv", "id,x,y,z,note\n7,1,2,3,\n8,4,5,6,old oak\n"},
      {".txt", "id x (m) y (m) z (m)\n7 1 2 3\n8 4 5 6\n"},
      {".xyz", "x y z\n1.0 2 3 255\n4 5 6 255\n"},
      {".csv", "note,x,y,z\na &lt; b &gt; c,1,2,3\n,4,5,6\n"},
      {".tsv", "x\ty\tz\tnote\n1\t2\t3\toak, old\n4\t5\t6\t\n"},
      {".Csv", "sep=;\nx;y;z\n1,0;2,0;3,0\n4;5,0;6\n"},
      {".PLY", "\xEF\xBB\xBF" + ply("ascii", "2") + "1 2 3\n\n4 5 6"},
      {".ply", ply(binary, "2") + two_points() + "\r\n"},
      {".pcd", "COLUMNS x y z\nPOINTS 2\nDATA ascii\n1 2 3\n4 5 6\n"},
      {".bin", packed(1.F, 2.F, 3.F, 9.F, 4.F, 5.F, 6.F, 9.F)}};
  for (const auto& [suffix, bytes] : files) {
    SCOPED_TRACE(bytes);
    EXPECT_NO_THROW(EXPECT_EQ(numbers_of(read(suffix, bytes)), one_to_six));
  }
}

// A cross compiler's C library comes without iconv's modules.
TEST(readers, utf16_is_read_wherever_iconv_has_it) {
  const auto read_it = [] { return read(".txt", utf16("x\ty\tz\r\n1\t2\t3\r\n4\t5\t6\r\n")); };
  iconv_t converter = iconv_open("UTF-8", "UTF-16");
  if (reinterpret_cast<std::intptr_t>(converter) == -1) {
    EXPECT_TRUE(fails_with("Save it as UTF-8", read_it));
    return;
  }
  iconv_close(converter);
  EXPECT_EQ(numbers_of(read_it()), one_to_six);
}

TEST(readers, clouds_without_points) {
  EXPECT_EQ(read(".ply", ply(binary, "0")).size(), 0);
  EXPECT_EQ(read(".pcd", pcd("binary_compressed", "0")).size(), 0);
  EXPECT_EQ(read(".npy", npy("(0, 3)")).size(), 0);
  EXPECT_EQ(read(".csv", "x,y,z\n").size(), 0);
}

TEST(readers, bad_files_get_their_cause) {
  const std::string huge = "1000000000000000000";
  const std::array<std::string, 3> files[] = {
      {".las", "LASF", "the suffix \".las\""},
      {".ply", "", "is empty"},
      {".ply", "solid cube\n", "not a PLY file"},
      {".ply", ply("binary", "0"), "the format \"binary\""},
      {".ply", ply("\xFF\x1B", "0"), "the format \"??\""},
      {".ply", ply("ascii", "-1"), "impossible count"},
      {".ply", ply("ascii", huge) + "1 2 3\n", "claims " + huge},
      {".ply", ply(binary, huge) + two_points(), "claims " + huge},
      {".ply", ply(binary, "1") + two_points(), "has the data of 2"},
      {".ply", ply("ascii", "1") + "1 2 3\n4 5 6\n", "line 9: there are more rows"},
      {".ply", ply("ascii", "1") + "1 2,5 3\n", "\"y\" is \"2,5\""},
      {".ply", ply("ascii", "0", "property int x\n"), "two columns are named x"},
      {".ply", ply(binary, "0", "property list float int l\n"), "length cannot be a float"},
      {".ply", ply(binary, "1", "property list int int l\n") + packed(0, 0, 0, -1), "length -1"},
      {".pcd", pcd("ascii", huge) + "1 2 3\n", "claims " + huge},
      {".pcd", pcd("binary", huge) + two_points(), "claims " + huge},
      {".pcd", pcd("ascii", "2") + "1 2 3 4\n5 6\n", "it has 4 values"},
      {".pcd", pcd("zip", "0"), "DATA \"zip\""},
      {".pcd", "WIDTH 3\n" + pcd("binary", "2") + two_points(), "WIDTH and HEIGHT make 3"},
      {".pcd", "COUNT 1 1\n" + pcd("ascii", "0"), "has 2 values, but needs 3"},
      {".pcd", "FIELDS x y\nPOINTS 0\nDATA ascii\n", "and not x, y and z"},
      {".pcd", pcd("binary_compressed", "300000000") + packed(2, 3600000000U, 0), "is damaged"},
      {".pcd", pcd("binary_compressed", "1") + packed(3, 12) + "\xE0\3\0"s, "is damaged"},
      {".pcd", pcd("binary_compressed", "2") + packed(0, 12), "unpacks to 12 bytes"},
      {".bin", two_points(), "a point takes 16"},
      {".bin", ply("ascii", "0"), "another format"},
      {".pcd.bin", two_points() + two_points(), "a point takes 20"},
      {".npy", npy("(3, 2)") + two_points(), "the shape (3, 2)"},
      {".npy", npy("(1000000000000, 3)"), "truncated"},
      {".xyz", "1 2 3\n4 5\n", "line 2: \"4 5\" lacks a value"},
      {".xyz", "1 2\n3 4\n", "line 1: \"1 2\" lacks a value"},
      {".xyz", "1 2 3 9\n4 5 6", "truncated"},
      {".xyz", "3\n1 2 3\n", "gives the count 3"},
      {".xyz", "1,5 2,5 3,5\n", "may be decimal marks"},
      {".xyz", "1 2 3\n\0"s, "not text"},
      {".xyz", "1 two 3\n4 5 6\n", "y is \"two\""},
      {".xyz", "−1 −2 3\n4 5 6\n", "that is not ASCII"},
      {".csv", "1,2,3\n#DIV/0!,5,6\n", "line 2: x is \"#DIV/0!\""},
      {".tsv", "x\ty\tz\tt\n\t2\t3\t9\n", "line 2: x is \"\""},
      {".xyz", "1.5\n4 5 6\n", "line 1: \"1.5\" lacks a value"},
      {".txt", "\"x\" \"y\" \"z\"\n\"1\" 4 5 6\n", "4 columns, but the header has 3"},
      {".tsv", "1\t\t3\t9\n4\t5\t6\t9\n", "line 1: y is \"\""},
      {".tsv", "1\t2\t3\t9\n4\t\t6\t9\n", "line 2"},
      {".csv", "1,2,3\n4,,6\n", "y is \"\""},
      {".csv", "x,y,z\n1,5,2,5,3,5\n", "6 columns, but the header has 3"},
      {".csv", "x,y,z\n1,2,3\n1,000.5,2,3\n", "line 3: it has 4 columns"},
      {".txt", "id x y z t\n1 2 3 4 5\n6 7 8 9\n", "line 3: it has 4 columns"},
      {".csv", "0,1,2\n0.5,1.5,2.5\n", "the column numbers that pandas writes"},
      {".csv", "1.5;2;3\n1,234;2;3\n", "another decimal mark"},
      {".csv", "\"1,234\",2,3\n", "may be a decimal mark"},
      {".csv", "x,y,z\nNA,NA,NA\n1,2,3\n", "line 2: x is \"NA\""},
      {".csv", "NA,NA,NA\n1,2,3\n", "line 1: x is \"NA\""},
      {".csv", "x,y,z,x\n1,2,3,4\n", "two columns are named x"},
      {".csv", "pears,plums,figs\nred,blue,green\n", "no line of three numbers"}};
  for (const auto& file : files)
    EXPECT_TRUE(fails_with(file[2], [&] { read(file[0], file[1]); })) << file[1];
  EXPECT_TRUE(fails_with("cannot open missing.ply", [] { read_cloud("missing.ply"); }));
  EXPECT_TRUE(fails_with("is a directory", [] { read_cloud("."); }));
}

void check_round_trips(const std::string& suffix, sample_file (*write)(dice&)) {
  for (unsigned seed = 0; seed < 300; ++seed) {
    SCOPED_TRACE(seed);
    dice random(seed);
    const sample_file file = write(random);
    const point_cloud cloud = read(suffix, file.bytes);
    ASSERT_EQ(cloud.type, file.type);
    ASSERT_EQ(with_nans_marked(numbers_of(cloud)), with_nans_marked(file.coordinates));
    const auto normals = std::ranges::find(cloud.fields, "normal_x", &cloud_field::name);
    ASSERT_EQ(with_nans_marked(normals == cloud.fields.end() ? values{} : numbers_of(*normals)),
              with_nans_marked(file.normals));
    for (const std::size_t length : {file.shortest - 1, std::size_t(random.below(file.shortest))})
      ASSERT_TRUE(fails_with(suffix, [&] { read(suffix, file.bytes.substr(0, length)); }))
          << length;
  }
}

TEST(readers, ply_round_trips_unless_cut) { check_round_trips(".ply", random_ply); }
TEST(readers, pcd_round_trips_unless_cut) { check_round_trips(".pcd", random_pcd); }
TEST(readers, npy_round_trips_unless_cut) { check_round_trips(".npy", random_npy); }

TEST(readers, files_from_other_programs) {
  const char* const data = std::getenv("TENON_TEST_DATA");
  const std::string folder = (data != nullptr ? data : "") + "/clouds/formats/"s;
  std::ifstream expected(folder + "expected.json");
  if (!expected) GTEST_SKIP() << "TENON_TEST_DATA names no folder with clouds/";
  int files = 0;
  for (std::string line; std::getline(expected, line);) {
    if (line.size() < 3) continue;
    SCOPED_TRACE(line);
    char name[100];
    std::size_t points = 0, finite = 0, bits = 0;
    values ends(6);
    // NOLINTNEXTLINE(bugprone-unchecked-string-to-number-conversion): the count is checked.
    ASSERT_EQ(std::sscanf(line.c_str(),
                          R"( "%99[^"]": {"points": %zu, "finite": %zu, "dtype": "float%zu",)"
                          R"( "first": [%lf, %lf, %lf], "last": [%lf, %lf, %lf])",
                          name, &points, &finite, &bits, &ends[0], &ends[1], &ends[2], &ends[3],
                          &ends[4], &ends[5]),
              10);
    const point_cloud cloud = read_cloud(folder + name);
    // The expected values of text were rounded to the type that it declares.
    const bool is_text = std::string_view(name).starts_with("ascii");
    EXPECT_EQ(name_of(cloud.type), "f" + std::to_string(is_text ? 64 : bits));
    values all = numbers_of(cloud);
    EXPECT_EQ(all.size(), 3 * points);
    std::erase_if(all, [](double value) { return !std::isfinite(value); });
    ASSERT_EQ(all.size(), 3 * finite);
    all.erase(all.begin() + 3, all.end() - 3);
    for (double& value : all) value = bits == 32 ? static_cast<float>(value) : value;
    EXPECT_EQ(all, ends);
    ++files;
  }
  EXPECT_GE(files, 12);
}

}  // namespace
}  // namespace tenon::test
