// What the quiz asks about a matrix rule: the shape of its share, and then a few entries.

function arrayQuestions(move) {
  const { giver, taker, rule } = move;
  const { factors, product } = rule;
  const share = `the share that ${arrayWords(giver)} passes back to ${arrayWords(taker)}`;
  const count = product.numbers.length;
  const termsAt = (index) => numbersIn(termsOf(rule, index), factors);
  // An entry is asked for only if the numbers on the board give it, and it is no mere copy of one.
  const canBeWorkedOut = (index) => termsAt(index).flat().length > 1 && [product, ...factors].every(showsNumbers) && agrees(sumOfProducts(termsAt(index)), product.numbers[index]);
  const asked = [...new Set([0, Math.floor(count / 2), count - 1])].filter(canBeWorkedOut);
  const entries = asked.map((index, place) => ({
    hint: "the entry",
    ask: () => [
      product.shape.length ? `What is entry ${subscriptText(index, product.shape)} of ${share}?` : `What is ${share}?`,
      ruleWorking(move, { isShown: (each) => asked.slice(0, place).includes(each) }),
    ],
    decorate() {
      if (place) point(panels.at(-1), asked[place - 1]);
      else markEntries([...$("working").querySelectorAll(".grid")].at(-1), product, [index]);
    },
    judge: (typed) => judgeNumber(typed, product.numbers[index], sumOfProducts(termsAt(index).map((term) => term.map((x) => rounded(x, data.digits))))),
  }));
  const shape = {
    hint: "like 2 x 5",
    ask: () => [`What shape is ${share}?`, ruleWorking(move, { hidesShape: true })],
    judge: (typed) => judgeShape(typed, product.shape),
  };
  return product.shape.length ? [shape, ...entries] : entries;
}

// A vector of 3 may be called a column, 3 × 1, and a scalar 1 × 1.
function judgeShape(typed, shape) {
  const sizes = typed.normalize("NFKC").replace(/^\s*[([]|,?\s*[)\]]\s*$/g, "").trim().split(/\s*(?:[x×*,]|by|\s)\s*/i);
  if (!sizes.every((size) => /^\d+$/.test(size))) return "Type a shape, such as 2 x 5.";
  const asMatrix = (each) => String([...each, 1, 1].slice(0, Math.max(2, each.length)));
  return asMatrix(sizes.map(Number)) === asMatrix(shape);
}
