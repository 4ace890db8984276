use num_bigint::BigUint;
use programs::{Sum, program, rng};

program!(calculate);

fn calculate(sum: &mut Sum) {
    let mut rng = rng();
    let mut number = |words| BigUint::new((0..words).map(|_| rng.u32(..) | 1).collect());
    for _ in 0..6 {
        sum.bytes(number(64).modpow(&number(64), &number(64)).to_bytes_le());
    }
    let factorial: BigUint = (1..20_000_u32).product();
    let root = factorial.sqrt();
    sum.bytes((&factorial / (&root + number(9))).to_string());
    sum.bytes(factorial.pow(5).to_bytes_le());
}
