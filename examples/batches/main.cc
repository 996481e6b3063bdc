#include <algorithm>
#include <cstdio>
#include <string_view>
#include <vector>

#include "digits.h"

int main() {
  // Seven pictures of five rows by three columns: one batch of four, and three of one.
  const std::string_view pictures[] = {
      "###..####..####", ".#.##..#..#.###", "#.##.####..#..#", ".#.##..#..#.###",
      "####..###..####", "####.####..####", "###..#####..###",
  };
  std::vector<float> images;
  for (std::string_view picture : pictures) {
    for (char pixel : picture) images.push_back(pixel == '#');
  }

  const size_t count = std::size(pictures);
  std::vector<float> probabilities(count * 10);
  Digits digits;
  if (!digits.RunBatch(count, images.data(), probabilities.data())) return 1;

  std::printf("Those are");
  for (auto row = probabilities.begin(); row != probabilities.end(); row += 10) {
    std::printf(" %td", std::max_element(row, row + 10) - row);
  }
  std::printf("\n");
}
