// Prints what a model from one float to one float makes of 7.
#include <cstdio>

#include "scale.h"

int main() {
  Scale model;
  *model.arg0_data() = 7;
  if (!model.Run()) return 1;
  std::printf("%g\n", *model.result0_data());
}
