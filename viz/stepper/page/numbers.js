// Numbers as text, in the format of style.py.

function numberText(x, digits = data.digits, signed = false) {
  if (x === 0 || Number.isNaN(x)) return x === 0 ? "0" : "nan";
  const sign = x < 0 ? "-" : signed ? "+" : "";
  if (!Number.isFinite(x)) return `${sign}inf`;
  // JavaScript rounds an exact half up, and Python to the even digit.
  const exact = Math.abs(x).toExponential(60);
  const halfDown = /^[02468]50*e/.test(exact.replace(".", "").slice(digits - 1));
  const size = halfDown ? Number(exact.slice(0, digits + 1) + exact.slice(62)) : Math.abs(x);
  const [leading, power] = size.toExponential(digits - 1).split("e");
  const trimmed = (text) => (text.includes(".") ? text.replace(/\.?0*$/, "") : text);
  if (power >= -4 && power < digits) return sign + trimmed(size.toFixed(digits - 1 - power));
  return `${sign}${trimmed(leading)}e${power[0]}${power.slice(1).padStart(2, "0")}`;
}

const rounded = (x, digits) => (x && Number.isFinite(x) ? Number(numberText(x, digits)) : x);
const signRole = (x) => (x > 0 ? "positive" : x < 0 ? "negative" : "muted");
const sum = (xs) => xs.reduce((a, b) => a + b, 0);
const productOf = (xs) => xs.reduce((a, b) => a * b, 1);
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
const sizeOf = (x) => (Number.isNaN(x) ? Infinity : Math.abs(x)); // NaN is never overlooked

// The rule of enough_digits.py. It gives undefined where no digits would make the line hold.
function enoughDigits(compute, operands, result, digits = data.digits) {
  const shown = rounded(result, digits);
  const power = Number.isFinite(shown) && shown.toExponential().split("e")[1];
  const unit = power && shown ? 10 ** (power - digits + 1) : 0;
  for (let tried = digits; tried <= 17; tried++) {
    const found = compute(operands.map((x) => rounded(x, tried)));
    if (found === undefined) break;
    if (Object.is(found, shown) || Math.abs(found - shown) <= unit) return tried;
  }
}

const spreadText = (numbers) => spread(numbers).map(([text]) => text).join(" … ");

// One number, or the two ends of a range, each with the role of its colour.
function spread(numbers, signed = false) {
  const known = numbers.filter((x) => !Number.isNaN(x));
  const low = known.length ? known.reduce((a, b) => Math.min(a, b)) : NaN;
  const high = known.length === numbers.length ? known.reduce((a, b) => Math.max(a, b)) : NaN;
  if (numberText(low) === numberText(high)) return [[numberText(low, data.digits, signed), signRole(low)]];
  const rough = numberText(low, 2) !== numberText(high, 2);
  const digits = (x) => (rough && !(Math.abs(x) > 99 && Math.abs(x) < 9999) ? 2 : data.digits);
  return [low, high].map((x) => [numberText(x, digits(x), signed), signRole(x)]);
}
