#include "systolic/matmul/panel_cache.h"

#include "gtest/gtest.h"

namespace systola {
namespace {

class PanelCacheTest : public testing::Test {
 protected:
  static void Write(Buffer& buffer, int value) { *buffer.mutable_data() = std::byte(value); }

  const std::byte* Get(PanelCache& cache, Buffer& source, const std::string& key = "plain") {
    return cache.Get(source, key, 1, [&](std::byte* out) {
      *out = *source.data();
      ++packings_;
    });
  }

  Buffer a_{1};
  Buffer b_{1};
  PanelCache first_;
  PanelCache second_;
  int packings_ = 0;
};

TEST_F(PanelCacheTest, KernelsShareACopyUntilTheSourceIsWritten) {
  Write(a_, 1);
  EXPECT_EQ(Get(first_, a_), Get(second_, a_));
  EXPECT_EQ(packings_, 1);
  Write(a_, 2);
  EXPECT_EQ(*Get(second_, a_), std::byte(2));
  EXPECT_EQ(*Get(first_, a_), std::byte(2));
  EXPECT_EQ(packings_, 2);
}

TEST_F(PanelCacheTest, ReusesItsStorageForNewValues) {
  Write(a_, 1);
  const std::byte* const before = Get(first_, a_);
  Write(a_, 2);
  EXPECT_EQ(Get(first_, a_), before);
}

TEST_F(PanelCacheTest, AnEarlierSourceNeverFindsALaterOnesValues) {
  Write(a_, 1);
  Write(b_, 2);
  for (Buffer* source : {&a_, &b_, &a_, &b_}) {
    EXPECT_EQ(*Get(first_, *source, "plain"), *source->data());
    EXPECT_EQ(*Get(second_, *source, "transposed"), *source->data());
  }
}

}  // namespace
}  // namespace systola
