// Works without end in a few functions that node compiles.
function fibonacci(n) {
  return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}

function sortNumbers(count) {
  return Array.from({ length: count }, Math.random).sort((a, b) => a - b);
}

function roundTrip(numbers) {
  return JSON.parse(JSON.stringify(numbers)).length;
}

for (let round = 0; ; round++) {
  fibonacci(25) + roundTrip(sortNumbers(2000));
  if (round == 100) console.log("warm");
}
