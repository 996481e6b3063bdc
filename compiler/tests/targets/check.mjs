// What check.c's main does, for WebAssembly.
import { readFileSync, statSync, writeFileSync } from "node:fs";

const { instance } = await WebAssembly.instantiate(readFileSync(process.argv[2]));
const { check, memory, arguments: inputs, results } = instance.exports;
new Uint8Array(memory.buffer).set(readFileSync("arguments.bin"), inputs.value);
process.exitCode = check();
const length = statSync("expected.bin").size;
writeFileSync("results.bin", new Uint8Array(memory.buffer, results.value, length));
