// What Python's `math` has and JavaScript's Math lacks, or answers differently.
const Real = {
  UNDEFINED: 1,
  OVERFLOW: 2,

  // Python raises where a function makes NaN out of numbers, or inf out of finite ones.
  trouble(result, a, b = 0) {
    if (Number.isNaN(result)) return Number.isNaN(a) || Number.isNaN(b) ? 0 : Real.UNDEFINED;
    if (!Number.isFinite(a) || !Number.isFinite(b)) return 0;
    return a === 0 || Math.abs(a) === 1 ? Real.UNDEFINED : Real.OVERFLOW; // a pole, as in log(0)
  },

  divisionTrouble: (result, a, b) => (b === 0 ? Real.UNDEFINED : 0),

  pow(a, b) {
    if (b === 2) return a * a;
    if (b === 1 || Number.isNaN(a)) return a;
    return Math.abs(a) === 1 && Math.abs(b) === Infinity ? 1 : a ** b;
  },

  // As `c ? a : b`, but with no branch: a processor guesses a ReLU's wrongly half of the time.
  PAIR: new Float64Array(2),
  where(condition, a, b) {
    Real.PAIR[0] = a;
    Real.PAIR[1] = b;
    return Real.PAIR[+!condition];
  },

  hypot: (a, b) => Math.hypot(a, b),

  // The sum, rounded once however much cancels (Shewchuk's method, as in math.fsum).
  total(xs) {
    const plain = xs.reduce((sum, x) => sum + x);
    if (!Number.isFinite(plain)) return plain;
    let parts = 0; // the start of xs is reused for numbers that add up to the exact sum so far
    for (let x of xs) {
      let kept = 0;
      for (let k = 0; k < parts; k++) {
        const part = xs[k],
          sum = x + part;
        const lost = Math.abs(x) < Math.abs(part) ? x - (sum - part) : part - (sum - x);
        if (lost) xs[kept++] = lost;
        x = sum;
      }
      xs[kept] = x;
      parts = kept + 1;
    }
    let sum = xs[--parts],
      lost = 0;
    while (parts && !lost) {
      const before = sum,
        part = xs[--parts];
      sum += part;
      lost = part - (sum - before);
    }
    const pastTie =
      parts && lost * Math.sign(xs[parts - 1]) > 0 && sum + 2 * lost - sum === 2 * lost;
    return (pastTie ? sum + 2 * lost : sum) + 0;
  },

  // Math.tanh takes twice as long, which is most of a small network's time.
  tanh(x) {
    const size = Math.abs(x);
    if (size > 0.55) return Math.sign(x) * (1 - 2 / (Math.exp(2 * size) + 1));
    const s = x * x; // Lambert's continued fraction, cut off after 15 and multiplied out
    const above = 675675 + s * (45045 + s * (594 + s));
    return x * (1 - (s * above) / (2027025 + s * (945945 + s * (51975 + s * (630 + s)))));
  },

  erf(x) {
    if (!(Math.abs(x) < 0.5)) return Math.sign(x) * (1 - Real.erfc(Math.abs(x)));
    let series = 0;
    for (let n = 13; n > 0; n--) series = 1 / (2 * n - 1) - (series * x * x) / n;
    return (2 / Math.sqrt(Math.PI)) * x * series;
  },

  // The trapezoid rule in steps of 1/2, which is right to 17 digits for this integral.
  erfc(x) {
    if (Math.abs(x) < 0.5) return 1 - Real.erf(x);
    if (x < 0) return 2 - Real.erfc(-x);
    if (x > 28) return 0;
    let sum = 0;
    for (let n = 13; n > 0; n--) sum += Real.BELL[n] / ((n * n) / 4 + x * x);
    const head = Math.fround(x); // its square is exact
    const bell = Math.exp(-head * head) * Math.exp((head - x) * (head + x));
    const pole = x < 2 * Math.PI ? 2 / Math.expm1(4 * Math.PI * x) : 0;
    return (x / Math.PI) * (sum + 0.5 / (x * x)) * bell - pole;
  },

  BELL: Float64Array.from({ length: 14 }, (_, n) => Math.exp((-n * n) / 4)),
};
