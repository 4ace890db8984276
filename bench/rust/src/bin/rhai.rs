use programs::{Sum, program};

program!(interpret);

const SCRIPT: &str = r#"
fn fib(n) { if n < 2 { n } else { fib(n - 1) + fib(n - 2) } }

let sieve = [];
sieve.pad(60_000, true);
let primes = [];
for i in 2..sieve.len() {
    if !sieve[i] { continue; }
    primes.push(i);
    for j in range(2 * i, sieve.len(), i) { sieve[j] = false; }
}

let endings = #{};
for p in primes {
    let key = `k${p % 1000}`;
    endings[key] = (endings[key] ?? 0) + 1;
}
let squares = primes.map(|p| p * p % 1013).filter(|p| p % 3 != 0);
squares.sort(|a, b| b - a);
fib(25) + endings.len() + squares.reduce(|sum, p| (sum * 31 + p) % 1_000_003, 0)
"#;

fn interpret(sum: &mut Sum) {
    let mut engine = rhai::Engine::new();
    engine.set_max_expr_depths(0, 0);
    sum.number(engine.eval::<i64>(SCRIPT).unwrap() as u64);
}
