#include "step.h"

void mine(void *out, const void **in) { *(float *)out = *(const float *)in[0] + STEP; }
