// Which rows each step sees: the same as in `fit(steps=...)`, whose order is in batches.py.

// NumPy's PCG64, carried on from the state that Python gave. Its 128-bit numbers are kept as four
// 32-bit words, lowest first, because BigInt would take longer than a small network's step.
const WORD = 2 ** 32;
const lowWord = (a, b) => Math.imul(a, b) >>> 0;
const highWord = (a, b) => Math.floor((a * b - lowWord(a, b)) / WORD + 0.5); // a * b is nearly exact

class Pcg64 {
  constructor({ state, increment }) {
    const wordsOf = (whole) =>
      Uint32Array.from([0n, 32n, 64n, 96n], (shift) =>
        Number(BigInt.asUintN(32, BigInt(whole) >> shift)),
      );
    this.state = wordsOf(state);
    this.increment = wordsOf(increment);
  }

  // A number from 0 up to 1.
  next() {
    // The state is multiplied by a constant, by long multiplication, and the increment is added.
    const M0 = 0x9fccf645,
      M1 = 0x4385df64,
      M2 = 0x1fc65da4,
      M3 = 0x2360ed05;
    const { state, increment } = this,
      s0 = state[0],
      s1 = state[1],
      s2 = state[2],
      s3 = state[3];
    const t0 = increment[0] + lowWord(s0, M0);
    const t1 =
      increment[1] + Math.floor(t0 / WORD) + highWord(s0, M0) + lowWord(s0, M1) + lowWord(s1, M0);
    const t2 =
      increment[2] +
      Math.floor(t1 / WORD) +
      highWord(s0, M1) +
      highWord(s1, M0) +
      lowWord(s0, M2) +
      lowWord(s1, M1) +
      lowWord(s2, M0);
    state[3] =
      increment[3] +
      Math.floor(t2 / WORD) +
      highWord(s0, M2) +
      highWord(s1, M1) +
      highWord(s2, M0) +
      lowWord(s0, M3) +
      lowWord(s1, M2) +
      lowWord(s2, M1) +
      lowWord(s3, M0);
    state[2] = t2;
    state[1] = t1;
    state[0] = t0;

    // The two halves are mixed, and rotated by as many places as the top six bits say.
    const lower = state[0] ^ state[2],
      upper = state[1] ^ state[3];
    const turn = state[3] >>> 26,
      places = turn & 31;
    const a = turn < 32 ? lower : upper,
      b = turn < 32 ? upper : lower;
    const low = places ? (a >>> places) | (b << (32 - places)) : a;
    const high = places ? (b >>> places) | (a << (32 - places)) : b;
    return ((high >>> 0) * 2 ** 21 + (low >>> 11)) / 2 ** 53;
  }
}

class Batches {
  constructor({ size, position, generator }, examples) {
    this.rows = new Int32Array(size);
    this.position = position;
    this.examples = examples;
    this.random = generator && new Pcg64(generator);
  }

  next() {
    const { rows, random, examples } = this;
    for (let k = 0; k < rows.length; k++) {
      rows[k] = random ? random.next() * examples : (this.position + k) % examples;
    }
    this.position = (this.position + rows.length) % examples;
    return rows;
  }
}
