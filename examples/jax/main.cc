#include <cstdio>

#include "pendulum.h"

int main() {
  Pendulum swing;
  swing.arg0() = 2;  // The length.
  swing.arg1() = 1;  // The angle.
  if (!swing.Run()) return 1;
  std::printf("firnc: angle %.4f, by length %.4f\n", swing.result0(), swing.result1());
}
