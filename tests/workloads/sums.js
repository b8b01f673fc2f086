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
  // Rounds of one length could fall into step with a sampler's clock.
  fibonacci(25) + roundTrip(sortNumbers(500 + Math.floor(3000 * Math.random())));
  if (round == 100) console.log("warm");
}
