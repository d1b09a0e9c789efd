function total(items) {
  let sum = 0;
  for (const { price, quantity } of items) {
    sum += price;
  }
  return sum;
}

module.exports = { total };
