// A program that holds little, but makes twice the memory limit in garbage, is collected and not killed.
require('node:assert').strictEqual(process.constrainedMemory?.() ?? 1 << 28, 1 << 28);
const held = new Array(20);
for (let round = 0; round < 512; round++) {
  held[round % held.length] = new Array(1 << 17).fill(round);
}
console.log('ok');
