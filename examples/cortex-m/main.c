#include "board.h"
#include "keywords.h"

// Two clips stand in for a microphone. Each is a second at 8 kHz, after 44 bytes of WAV header.
__asm__(
    ".pushsection .rodata\n.balign 2\n"
    "clips: .incbin \"yes.wav\", 44\n.incbin \"stop.wav\", 44\n"
    ".popsection");
extern const int16_t clips[2][keywords_ARG0_BYTES / sizeof(int16_t)];

static const char *const words[] = {"yes", "no", "stop", "go", "something else"};
static _Alignas(keywords_SCRATCH_ALIGNMENT) char scratch[keywords_SCRATCH_BYTES];

int main(void) {
  for (int clip = 0; clip < 2; ++clip) {
    float scores[keywords_RESULT0_BYTES / sizeof(float)];
    const void *arguments[] = {clips[clip]};
    void *results[] = {scores};
    if (keywords(arguments, results, scratch, NULL) != FIRNC_STATUS_OK) return 1;

    size_t best = 0;
    for (size_t word = 1; word < sizeof scores / sizeof *scores; ++word) {
      if (scores[word] > scores[best]) best = word;
    }
    board_print("I heard: ");
    board_print(words[best]);
    board_print("\n");
  }
  return 0;
}
