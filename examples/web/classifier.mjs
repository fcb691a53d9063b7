// Turns the bytes of digits.wasm into a function from 64 pixels, each from 0 to 1, to ten probabilities.
export async function classifierFrom(bytes) {
  const { exports } = (await WebAssembly.instantiate(bytes)).instance;
  const image = new Float32Array(exports.memory.buffer, exports.image(), 64);
  const probabilities = new Float32Array(exports.memory.buffer, exports.probabilities(), 10);
  return (pixels) => {
    image.set(pixels);
    const status = exports.run();
    if (status !== 0) throw new Error(`the model stopped with status ${status}`);
    return Array.from(probabilities);
  };
}
