#include <cstdio>

#include "thermometer.h"

int main() {
  Thermometer model;
  model.arg_feed_celsius(0, 0) = 100;
  if (!model.Run()) return 1;
  std::printf("100 C is %.1f F\n", model.result_fetch_output_0(0, 0));
}
