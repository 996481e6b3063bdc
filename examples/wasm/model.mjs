// Runs a float32 model that firnc compiled to WebAssembly, in Node or in a browser.

const PAGE_BYTES = 65536;
const ALIGNMENT = 64;

// Gives a function from arrays of numbers to Float32Arrays.
export async function loadModel(bytes, entry) {
  const { exports } = (await WebAssembly.instantiate(bytes)).instance;
  const { memory } = exports;
  const text = new Uint8Array(memory.buffer, exports[`${entry}_description`].value);
  const model = JSON.parse(new TextDecoder().decode(text.subarray(0, text.indexOf(0))));

  let end = exports.__heap_base.value;
  const allocate = (size) => {
    const start = Math.ceil(end / ALIGNMENT) * ALIGNMENT;
    end = start + size;
    return start;
  };
  const place = (ports) => {
    const buffers = ports.map(({ shape }) => {
      const length = shape.reduce((product, size) => product * size, 1);
      return { start: allocate(4 * length), length };
    });
    return { buffers, table: allocate(4 * buffers.length) };
  };
  const [inputs, outputs] = [place(model.arguments), place(model.results)];
  const scratch = allocate(model.scratch_bytes);
  memory.grow(Math.max(0, Math.ceil((end - memory.buffer.byteLength) / PAGE_BYTES)));
  for (const { buffers, table } of [inputs, outputs]) {
    new Uint32Array(memory.buffer, table).set(buffers.map(({ start }) => start));
  }

  const floats = ({ start, length }) => new Float32Array(memory.buffer, start, length);
  return (...values) => {
    inputs.buffers.forEach((buffer, index) => floats(buffer).set(values[index]));
    const status = exports[entry](inputs.table, outputs.table, scratch, 0);
    if (status !== 0) throw new Error(`${entry} failed with status ${status}`);
    return outputs.buffers.map((buffer) => floats(buffer).slice());
  };
}
