// Does for a WebAssembly module what Runner.c does, with words of 32 bits.
import { readFileSync } from "node:fs";

const module = new WebAssembly.Module(readFileSync(process.argv[2]));
const { memory, tensmith_entry } = new WebAssembly.Instance(module, {}).exports;
const image = readFileSync(0);
const base = memory.grow(Math.ceil(image.length / 65536)) * 65536;
const bytes = new Uint8Array(memory.buffer, base, image.length);
bytes.set(image);
const words = new Int32Array(memory.buffer, base);
for (let index = 0; index < words[1]; ++index) words[2 + index] += base;
words[0] = tensmith_entry(base + 8);
process.stdout.write(bytes);
