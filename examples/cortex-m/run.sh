#!/bin/sh
# Keyword spotting from raw audio on a bare Cortex-M4, with no heap and the weights in flash.
set -eu
here=$(dirname "$0")
firnc=${FIRNC:-firnc}

"$firnc" --graph="$here/keywords.pb" --fetch=scores --entry_point=keywords \
  --target_triple=thumbv7em-none-eabihf --output_prefix=keywords
arm-none-eabi-gcc -mcpu=cortex-m4 -mfloat-abi=hard -std=c11 -ffreestanding -Os -I. -Wa,-I"$here" \
  -nostartfiles -T "$here/board.ld" -Wl,-z,noexecstack "$here/main.c" "$here/board.c" keywords.o \
  -o keywords.elf
arm-none-eabi-size keywords.elf
qemu-system-arm -M mps2-an386 -semihosting -nic none -display none -kernel keywords.elf 2>&1
