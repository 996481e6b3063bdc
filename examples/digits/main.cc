#include <algorithm>
#include <cstdio>

#include "digits.h"

int main() {
  const char *picture[] = {
      "##+",
      "..#",
      ".#+",
      ".#.",
      ".+.",
  };

  demo::Digits model;
  for (int y = 0; y < 5; ++y) {
    for (int x = 0; x < 3; ++x) {
      const char ink = picture[y][x];
      model.arg_image(0, y, x) = ink == '#' ? 1.0f : ink == '+' ? 0.5f : 0.0f;
    }
    std::puts(picture[y]);
  }

  if (!model.Run()) {
    std::fprintf(stderr, "%s\n", model.error_msg().c_str());
    return 1;
  }

  const float *probabilities = model.result_probabilities_data();
  const float *best = std::max_element(probabilities, probabilities + 10);
  std::printf("That is a %td, with probability %.3f\n", best - probabilities, *best);
}
