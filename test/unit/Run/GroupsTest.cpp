//===- GroupsTest.cpp - Tests of fp8-run's groups and their check ---------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Groups.h"
#include "Comparison.h"

#include <gmock/gmock.h>

using namespace fp8gemm::run;
using fp8gemm::runtime::Layout;
using testing::ElementsAre;
using testing::FieldsAre;
using testing::HasSubstr;

namespace {

constexpr int64_t kColumns = 8;
constexpr size_t kValues = 3, kResult = 4;

/// Three groups. B is stored by columns, and has a scale for each group.
struct Case {
  Case(GroupKind kind, int64_t m, int64_t k, uint64_t seed = 0)
      : workload{m, kColumns, k, {0, {}}, {1, 2}, kResult} {
    workload.groups = {kind, 3, kValues, {}};
    arguments =
        layOutArguments(workload, {{ElementType::E4M3, {}},
                                   {ElementType::E4M3, {}, Layout::Columns},
                                   {ElementType::F32, {}},
                                   {ElementType::I64, {}},
                                   {ElementType::F32, {}}});
    fillArguments(workload, seed, arguments);
  }

  std::vector<Segment> setValues(const std::vector<int64_t> &values) {
    int64_t index = 0;
    for (int64_t value : values)
      arguments[kValues].setInteger(index++, value);
    return findSegments(workload, arguments);
  }

  Matrix multiply(const std::vector<Segment> &segments) const {
    const Matrix &a = arguments[0], &b = arguments[1], &scale = arguments[2];
    Matrix result = arguments[kResult];
    for (auto [group, firstRow, endRow, firstK, endK] : segments) {
      for (int64_t i = firstRow; i < endRow; ++i) {
        for (int64_t j = 0; j < kColumns; ++j) {
          double sum = 0;
          for (int64_t k = firstK; k < endK; ++k)
            sum += a.get(a.getRow(group, i), k) * b.get(b.getRow(group, j), k);
          result.set(result.getRow(group, i), j,
                     sum * scale.get(scale.getRow(group, 0), 0));
        }
      }
    }
    return result;
  }

  std::string findMismatch(const std::vector<Segment> &computed) const {
    return compare(workload, arguments, {multiply(computed)}, options).mismatch;
  }

  Workload workload;
  std::vector<Matrix> arguments;
  ComparisonOptions options;
};

} // namespace

TEST(Groups, ValuesBecomeSegments) {
  auto ragged = ElementsAre(FieldsAre(0, 0, 2, 0, 8), FieldsAre(2, 2, 5, 0, 8));
  EXPECT_THAT(Case(GroupKind::Counts, 6, 8).setValues({2, 0, 3}), ragged);
  EXPECT_THAT(Case(GroupKind::Ends, 6, 8).setValues({2, 2, 5}), ragged);
  EXPECT_THAT(Case(GroupKind::RowIds, 6, 8).setValues({0, 0, 2, 2, 2, -1}),
              ragged);
  EXPECT_THAT(Case(GroupKind::Masked, 6, 8).setValues({2, 0, 3}),
              ElementsAre(FieldsAre(0, 0, 2, 0, 8), FieldsAre(2, 0, 3, 0, 8)));
  EXPECT_THAT(Case(GroupKind::AlongK, 6, 400).setValues({128, 0, 256}),
              ElementsAre(FieldsAre(0, 0, 6, 0, 128),
                          FieldsAre(1, 0, 6, 128, 128),
                          FieldsAre(2, 0, 6, 128, 384)));
}

TEST(Groups, AStackByColumnsKeepsItsGroupsOutermost) {
  EXPECT_THAT(Case(GroupKind::Counts, 6, 5).arguments[1].shape.strides,
              ElementsAre(5 * kColumns, 1, kColumns, 0, 0));
}

TEST(Groups, DrawnGroupsAreInRangeAndARightResultPasses) {
  for (GroupKind kind : {GroupKind::Counts, GroupKind::Ends, GroupKind::RowIds,
                         GroupKind::Masked, GroupKind::AlongK}) {
    for (int64_t m : {1, 100, 300}) {
      Case c(kind, m, 300, /*seed=*/m);
      std::vector<Segment> segments = findSegments(c.workload, c.arguments);
      ASSERT_FALSE(segments.empty());
      for (const Segment &segment : segments) {
        ASSERT_LE(segment.endRow, m);
        ASSERT_LE(segment.endK, 300);
        int64_t start =
            kind == GroupKind::RowIds ? segment.firstRow : segment.firstK;
        EXPECT_EQ(start % kGroupAlignment, 0);
      }
      EXPECT_EQ(c.findMismatch(segments), "");
    }
  }
}

TEST(Groups, EvenASampleFindsOneMisplacedRow) {
  Case c(GroupKind::Counts, 1000, 16);
  c.options.maxMultiplyAdds = 0;
  std::vector<Segment> wrongGroup = c.setValues({501, 0, 400});
  std::vector<Segment> tooMany = c.setValues({500, 1, 401});
  std::vector<Segment> tooFew = c.setValues({500, 1, 399});
  EXPECT_EQ(c.findMismatch(c.setValues({500, 1, 400})), "");
  EXPECT_THAT(c.findMismatch(wrongGroup), HasSubstr("the first, [500, 0]"));
  EXPECT_THAT(c.findMismatch(tooMany),
              HasSubstr("[901, 0] belongs to no group"));
  EXPECT_THAT(c.findMismatch(tooFew), HasSubstr("[900, 0] is nan"));
}

TEST(Groups, AnEmptyGroupAlongKMustBeZeroed) {
  Case c(GroupKind::AlongK, 4, 256);
  std::vector<Segment> segments = c.setValues({128, 0, 128});
  segments.erase(segments.begin() + 1);
  EXPECT_THAT(c.findMismatch(segments), HasSubstr("[1, 0, 0] is nan"));
}
